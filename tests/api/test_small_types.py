"""float8 and int4 operands, and sums of bytes that a floating epilogue scales."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import assert_product, random_array
from sweeps import sweep

import tilegemm as tg

NAMES = [name for name in dir(ml_dtypes) if name.startswith("float8") or name.endswith("int4")]
COMMON = ["float8_e4m3fn", "int4"]
SMALL_TYPES = sweep(COMMON, sorted({*NAMES} - {*COMMON}), only_on_gpu=True)


def wide_type(name):
    return {"int4": "i1", "uint4": "u1"}.get(name, "f4")


@pytest.mark.parametrize("name", SMALL_TYPES)
def test_every_value_is_read_exactly(device, name):
    values = np.arange(16 if "int4" in name else 256, dtype="u1").view(name)
    if name == "float8_e8m0fnu" and device != "cpu":
        values = values[1:]  # Some drivers flush float32's subnormals.
    got = tg.gemm(values[:, None], np.ones((1, 1), wide_type(name)), device=device)
    assert_array_equal(got[:, 0], values.astype(got.dtype))


@pytest.mark.sampled_on_gpu("register")
@pytest.mark.operands("f4")
@pytest.mark.parametrize("name", SMALL_TYPES)
def test_products_in_any_layout(backend, name):
    rng = np.random.default_rng(0)
    a, b = (
        rng.uniform(-7 * ("u" not in name), 7, shape).astype(name) for shape in ((40, 72), (72, 50))
    )
    wide = wide_type(name)
    assert_product(backend.gemm(a, b), a.astype(wide), b.astype(wide))
    if backend.device == "cpu":
        for x, y in ((a[:2], b), (a[::-1], b.copy("F")), (a.astype(wide), b[:, ::2])):
            assert_product(backend.gemm(x, y), x.astype(wide), y.astype(wide))
        for other in ("f8", "c8", "i4"):
            x = random_array(rng, (40, 72), other)
            assert_product(backend.gemm(x, b), x, b.astype(wide))
        packed = pickle.loads(pickle.dumps(tg.pack(b)))
        assert_product(backend.gemm(a, packed), a.astype(wide), b.astype(wide))


def test_a_small_type_is_only_for_operands(device):
    x = np.ones((2, 2), ml_dtypes.float8_e5m2)
    assert_array_equal(np.asarray(tg.to_device(x, device).T.copy()), x, strict=True)
    for options in ({"dtype": x.dtype}, {"out": x.copy()}, {"c": x}):
        with pytest.raises(TypeError, match="float8_e5m2 can only be an operand"):
            tg.gemm(x, x, **options, device=device)


@pytest.mark.sampled_on_gpu("coopmat", "gemv")
@pytest.mark.parametrize("k", sweep([20_000], [1000], only_on_gpu=True))
def test_sums_of_bytes_are_exact_until_they_are_scaled(backend, k):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(100, 128, shape, "i1") for shape in ((5, k), (k, 40)))
    scales = 2 ** rng.integers(-9, 9, 40).astype("f4")
    got = backend.gemm(a, b, alpha=scales, dtype="f4")
    assert_array_equal(got, (a.astype("f8") @ b).astype("f4") * scales, strict=True)


@pytest.mark.parametrize("k", [5000, 2**21 + 5000])
def test_sums_of_16_bit_integers_are_exact(cpu, k):
    a = np.full(k, 65535, "u2")
    assert cpu.gemm(a, a.copy()) == k * 65535**2
    assert cpu.gemm(a, np.full(k, -32767, "i2")) == k * 65535 * -32767


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, r"gate has shape \(3,\) but must broadcast", {"gate": np.ones(3)}),
        (ValueError, r"alpha has shape \(3, 2, 2\)", {"alpha": np.ones((3, 2, 2))}),
        (TypeError, "alpha: cannot cast float64 to int32", {"alpha": [0.5, 1]}),
        (TypeError, "gate holds a value that does not fit int32", {"gate": [2**40, 1]}),
        (TypeError, "conj_a must be True or False", {"conj_a": "C"}),
    ],
)
def test_refusals(error, message, options):
    x = np.ones((2, 2), "i1")
    with pytest.raises(error, match=message):
        tg.gemm(x, x, **options)

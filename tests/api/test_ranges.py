"""Values at the ends of their types' ranges: nothing wraps, is cut or is flushed unasked."""

import numpy as np
import pytest
from backends import resident
from blocks import dequantized
from numpy.testing import assert_array_equal
from random_calls import disguise
from reference import BFLOAT16, assert_product, random_array, relative_error
from sweeps import sweep

import tilegemm as tg


@pytest.mark.parametrize(
    ("a", "b", "longest"),
    [
        (np.uint8(255), np.uint8(255), 33025),
        (np.int8(-128), np.int8(-128), 131071),
        (np.uint8(255), np.int8(-128), 65793),
        (np.True_, np.uint8(255), 8421504),
    ],
    ids=str,
)
def test_byte_sums_get_int64_as_soon_as_they_could_need_it(device, a, b, longest):
    for k, dtype in ((longest, "i4"), (longest + 1, "i8")):
        got = tg.gemm(np.full(k, a), np.full(k, b), device=device)
        assert_array_equal(got, np.array(k * int(a) * int(b), dtype), strict=True)


@pytest.mark.parametrize(("m", "n"), sweep([(3, 1100)], [(1, 1), (37, 70)], only_on_gpu=True))
@pytest.mark.sampled_on_gpu("coopmat", "gemv")
def test_long_byte_sums_on_every_kernel(backend, m, n):
    rng = np.random.default_rng(0)
    n = n if backend.device == "cpu" else min(n, 9)
    a, b = (rng.integers(240, 256, shape, "u1") for shape in ((m, 40_000), (40_000, n)))
    exact = (a.astype("f8") @ b).astype("i8")
    bias = np.full(n, 2**40)
    assert_array_equal(backend.gemm(a, b, alpha=3, bias=bias), 3 * exact + bias, strict=True)
    assert_array_equal(backend.gemm(a, b, out=np.empty((m, n))), exact)
    assert_array_equal(backend.gemm(a, b, dtype="i4"), exact.astype("i4"), strict=True)


def test_long_byte_sums_keep_the_byte_kernels(cpu):
    short, long = (np.ones((64, k), "u1") for k in (4000, 40_000))
    assert cpu.explain(long, long.T).kernel == cpu.explain(short, short.T).kernel


@pytest.mark.parametrize(
    ("value", "k", "out_type"),
    [
        (np.uint8(255), 40_000, "f8"),
        (np.uint8(255), 40_000, "c16"),
        (np.uint8(255), 40_000, "f4"),
        (np.int32(2**20), 4, "f8"),
        (np.uint64(2**40), 4, "c16"),
        (np.float16(300), 4, "c8"),
        (np.float32(2**100), 4, "c16"),
    ],
    ids=str,
)
def test_an_out_of_a_higher_kind_gets_wide_sums(device, value, k, out_type):
    x = np.full((2, k), value)
    out = tg.gemm(x, x.T, out=tg.to_device(np.ones((2, 2), out_type), device))
    assert_array_equal(np.asarray(out), np.full((2, 2), k * float(value) ** 2, out_type))


def test_real_operands_into_a_complex_out(device):
    x, out = np.float16([[300, 300], [np.inf, 1]]), np.full((2, 2), 1j, "c8")
    assert_array_equal(tg.gemm(x, x[0], out=out[0].copy(), device=device), [180000, np.inf])
    assert tg.gemm(x[0], -x[0], activation="relu", out=out[0, :1].copy(), device=device) == 0
    assert tg.gemm(x, x.T, c=out, out=out, device=device)[0, 0] == 180000 + 1j


ADDENDS = [
    ("i4", np.int64([2**31 - 1, -(2**31)]), np.int64([2**31, -(2**31) - 1, 2**40])),
    ("i1", np.uint32([2**31 - 1]), np.uint32([2**31])),
    ("u4", np.uint64([2**32 - 1]), np.uint64([2**32])),
    ("i8", np.uint64([2**63 - 1]), np.uint64([2**63])),
    ("f4", np.float64([-3.4e38, np.inf, np.nan]), np.float64([3.5e38, -1e300])),
    ("c8", np.complex128([3e38 - 3e38j]), np.complex128([1e39j, 1e39])),
]


@pytest.mark.parametrize(
    ("dtype", "fitting", "too_large"),
    sweep(ADDENDS[:1], ADDENDS[1:], only_on_gpu=True),
    ids=[row[0] for row in ADDENDS],
)
@pytest.mark.parametrize("name", ["c", "bias"])
def test_an_addend_must_fit_the_sums(device, name, dtype, fitting, too_large):
    rng = np.random.default_rng(0)
    a, b = np.zeros((70, 1), dtype), np.zeros((1, 3000), dtype)
    place = resident if device != "cpu" else np.asarray

    def call(value, **options):
        addend = np.zeros((70, 3000) if name == "c" else 3000, value.dtype)
        addend = disguise(rng, addend, writable=True)
        addend[(-1,) * addend.ndim] = value
        return tg.gemm(a, b, **{name: place(addend)}, **options)

    for value in fitting:
        got = call(value)[-1, -1]
        assert_array_equal(got, value.astype(got.dtype))
    for value in too_large:
        with pytest.raises(TypeError, match=f"{name} holds a value that does not fit"):
            call(value)
        assert name == "bias" or not call(value, beta=0).any()


@pytest.mark.parametrize(("m", "n", "k"), [(64, 64, 64), (2, 300, 64), (300, 700, 2100)])
@pytest.mark.parametrize(("x", "y"), [(1e-19, 1e-19), (5e-39, 1e38), (1e38, 5e-39), (1e-21, 3e-19)])
def test_bfloat16_keeps_subnormals(cpu, m, n, k, x, y):
    a, b = np.full((m, k), x, BFLOAT16), np.full((n, k), y, BFLOAT16).T
    assert_product(cpu.gemm(a, b), a, b)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("m", [3, 301])
def test_one_subnormal_anywhere_is_found(cpu, order, m):
    rng = np.random.default_rng(0)
    for turn in range(8):
        a, b = np.zeros((m, 2502), BFLOAT16), np.zeros((2502, 701), BFLOAT16, order)
        row, step, col = (rng.integers(n) if turn > 1 else n - 1 for n in (m, 2502, 701))
        a[row, step], b[step, col] = (2.0**-130, 2.0**127)[:: 1 if turn % 2 else -1]
        total = np.ones((m, 701), "f4")
        cpu.gemm(a, b, c=total, out=total)
        assert (total[row, col], total.sum()) == (1.125, total.size + 0.125)
        assert cpu.gemm(a, b)[row, col] == 0.125


def test_a_subnormal_that_matters_beside_ordinary_terms(cpu):
    a, b = np.zeros((2, 256), BFLOAT16), np.zeros((300, 256), BFLOAT16)
    a[:, :2], b[:, :2] = (1, 2.0**127), (1, 2.0**-130)
    assert_array_equal(cpu.gemm(a, b.T), np.full((2, 300), 1.125))


def test_bfloat16_terms_that_cancel_to_a_subnormal(cpu):
    a = np.tile(np.array([2.0**-60 * (1 + 2**-7), 2.0**-60] + [0] * 62, BFLOAT16), (32, 1))
    b = np.tile(np.array([2.0**-61, -(2.0**-61)] + [0] * 62, BFLOAT16), (32, 1))
    assert_array_equal(cpu.gemm(a, b.T), np.full((32, 32), 2.0**-128))


def test_a_subnormal_does_not_make_the_bits_depend_on_threads(cpu):
    a, b = random_array(np.random.default_rng(0), (2, 500, 500), BFLOAT16)
    a[400, 7] = 1e-39
    results = set()
    for threads in (1, 2, 7):
        tg.set_num_threads(threads)
        results.add(cpu.gemm(a, b).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("size", [8e-5, 1e-5, 1e-6, 1e-12])
def test_weights_too_small_for_float16_scales_are_refused(size):
    w = random_array(np.random.default_rng(0), (64, 256)) * np.float32(size)
    with pytest.raises(ValueError, match=r"lose over 1%.*scale_dtype=numpy.float32"):
        tg.quantize(w)
    with pytest.raises(ValueError, match="lose over 1%"):
        tg.quantize(np.stack([w / size, w]))
    q = tg.quantize(w, "f4")
    assert np.linalg.norm((q.dequantize() - w) / size) < 0.006 * np.linalg.norm(w / size)
    with pytest.raises(ValueError, match="too small for float16"):
        q.to_gguf()


def test_weights_that_lose_little_to_their_scales_are_accepted():
    w = random_array(np.random.default_rng(0), (64, 256))
    outliers = np.where(np.arange(256) % 32, w, 60) * np.float32(3e-5)
    dead_rows = w * np.float32([1] * 4 + [1e-9] * 60)[:, None]
    for weights, most in ((w * 4e-4, 0.01), (dead_rows, 0.01), (outliers, 0.02), (0 * w, 0)):
        lost = tg.quantize(weights).dequantize() - weights
        assert np.linalg.norm(lost) <= most * np.linalg.norm(weights)


def test_float32_scales_reach_the_end_of_their_range(cpu):
    w = np.random.default_rng(0).standard_normal((8, 64))
    for size in (1e-37, 1e-40):
        lost = tg.quantize(w * size, "f4").dequantize().astype("f8") / size - w
        assert np.linalg.norm(lost) < 0.01 * np.linalg.norm(w)
    for size in (1e-45, 1e-300):
        with pytest.raises(ValueError, match="too small for float32 scales"):
            tg.quantize(w * size, "f4")


@pytest.mark.parametrize(
    ("activations", "weights"),
    [(1e-37, 1), (1e-39, 1e3), (1e-41, 1e6), (1e-30, 1e37), (1e36, 1e-37)],
)
def test_fast_keeps_its_bound_at_any_magnitude(cpu, activations, weights):
    rng = np.random.default_rng(0)
    x = random_array(rng, (150, 256)) * np.float32(activations)
    q = tg.quantize(random_array(rng, (203, 256)) * np.float32(weights), "f4")
    rounds = cpu.explain(x, q.T, precision="fast").kernel != cpu.explain(x, q.T).kernel
    assert rounds == (cpu.kernel.startswith("a") and weights < 1e30)
    assert relative_error(cpu.gemm(x, q.T, precision="fast"), x, q.dequantize().T) < 0.01


@pytest.mark.operands("f4")
@pytest.mark.parametrize("trans_b", [False, True])
@pytest.mark.sampled_on_gpu("register")
def test_every_subnormal_scale_is_decoded_exactly(backend, trans_b):
    blocks = np.zeros(2048, [("scale", "<u2"), ("values", "i1", 32)])
    blocks["scale"] = np.arange(2048) // 2 | np.arange(2048) % 2 << 15
    blocks["values"] = np.arange(-16, 16) * 7
    data = blocks.view("u1").reshape(2048, -1)
    q, expected = tg.QuantizedMatrix.from_blocks(data, "Q8_0"), dequantized(data, "Q8_0")
    eye = np.eye(32, dtype="f4")
    got = backend.gemm(eye, q, trans_b=True).T if trans_b else backend.gemm(q, eye)
    assert_array_equal(got, expected)
    assert_array_equal(np.asarray(tg.to_device(q, backend.device).dequantize()), expected)

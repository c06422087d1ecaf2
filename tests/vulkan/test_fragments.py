"""Matrix units whose lanes load the weights for themselves."""

import numpy as np
import pytest
from backends import Backend, matrix_unit_types, resident
from blocks import FORMATS, random_weights
from numpy.testing import assert_array_equal
from random_calls import disguise, pick
from reference import BFLOAT16, assert_product, random_array, relative_error
from sweeps import sweep

import tilegemm as tg
from tilegemm import _tilegemm

FRAGMENTS = Backend("vulkan", "fragments")


@pytest.fixture(autouse=True)
def _forced():
    FRAGMENTS.select()
    yield
    _tilegemm.select_gpu_kernel("")


def activation_types():
    """Without bfloat16 units, float32 cannot be split."""
    has_bfloat16 = BFLOAT16 in matrix_unit_types()
    return ["f2", BFLOAT16, "f4"] if has_bfloat16 else ["f2"]


@pytest.mark.parametrize("format", sweep(["Q4_K"], sorted(set(FORMATS) - {"Q4_K"})))
def test_every_format_at_full_precision(format):
    rng = np.random.default_rng(0)
    q, w = random_weights(rng, format, (141, 3 if format[-1] in "KS" else 19))
    for dtype in activation_types():
        x = random_array(rng, (7, w.shape[1]), dtype)
        got = FRAGMENTS.gemm(x, tg.to_device(q).T, dtype="f4")
        assert relative_error(np.asarray(got), x, w.T) < 1e-6


@pytest.mark.parametrize("format", sweep([], ["Q5_1", "Q6_K", "MXFP4"]))
def test_each_weight_is_exact_in_a_stack_that_starts_anywhere(format):
    q, w = random_weights(np.random.default_rng(0), format, (3, 21, 1), extreme=format != "MXFP4")
    eye = np.eye(w.shape[2], dtype="f2")
    assert_array_equal(FRAGMENTS.gemm(q[1:], eye, dtype="f4"), w[1:])


@pytest.mark.parametrize("format", sweep([], ["Q4_K", "IQ4_NL"]))
def test_fast_rounds_each_weight_once(format):
    q, w = random_weights(np.random.default_rng(0), format, (40, 1 if format == "Q4_K" else 3))
    for dtype in activation_types()[:2]:
        eye = np.eye(w.shape[1], dtype=dtype)
        assert FRAGMENTS.explain(eye, q.T, precision="fast").kernel.endswith("rounded")
        got = FRAGMENTS.gemm(eye, q.T, dtype="f4", precision="fast")
        assert_array_equal(got, got.astype(dtype).astype("f4"))
        assert (abs(got - w.T) <= abs(w.T) * 2.0 ** (-11 if dtype == "f2" else -8) + 2**-25).all()


def draw_call(rng):
    m, n = pick(rng, [2, 5, 17, 70]), pick(rng, [3, 64, 131, 300])
    k, batch = pick(rng, [8, 64, 200, 333, 4200]), pick(rng, [(), (), (2,)])
    weights = pick(rng, activation_types()[:2])
    a = random_array(rng, (*batch, m, k), pick(rng, [weights, *activation_types()]))
    b = random_array(rng, (*pick(rng, [(), batch]), n, k), weights).swapaxes(-1, -2)
    arguments = {"a": disguise(rng, a), "b": pick(rng, [b, disguise(rng, b)]), "dtype": "f4"}
    if rng.random() < 0.5:
        arguments |= {"bias": random_array(rng, n), "c": random_array(rng, (m, n)), "alpha": 0.5}
    return arguments


@pytest.mark.parametrize("seed", sweep([0], range(1, 8)))
def test_random_products_of_plain_weights(seed):
    rng = np.random.default_rng(seed)
    arguments = draw_call(rng)
    # Operands that repeat along K are left to other families.
    while not tg.explain(**arguments, device="vulkan").kernel.startswith("fragments"):
        arguments = draw_call(rng)
    placed = {name: resident(arguments[name]) for name in "ab" if rng.random() < 0.6}
    assert_product(np.asarray(FRAGMENTS.gemm(**arguments | placed)), **arguments)


@pytest.mark.exhaustive
def test_infinities_spread_and_the_end_of_k_adds_none():
    rng = np.random.default_rng(0)
    for dtype in activation_types():
        x, w = random_array(rng, (4, 100), dtype), random_array(rng, (9, 100), "f2")
        x[1, 99], w[2, 99], w[3, 97], x[2, 5] = np.inf, -np.inf, np.nan, 0
        with np.errstate(all="ignore"):
            expected = (x.astype("f8")[:, None] * w.astype("f8")).sum(2)
        np.testing.assert_allclose(FRAGMENTS.gemm(x, w.T, dtype="f4"), expected, atol=1e-4)


@pytest.mark.exhaustive
def test_split_activations_keep_the_range_and_precision_of_float32():
    rng = np.random.default_rng(0)
    x = random_array(rng, (20, 64)) * 10 ** rng.uniform(-28, 35, (20, 64)).astype("f4")
    factor = 127 / 128 - 2**-11
    for weights in (
        tg.quantize(np.eye(64) * 127 / 128).T,
        np.eye(64, dtype="f2") * np.float16(factor),
    ):
        exact = weights.dequantize() if isinstance(weights, tg.QuantizedMatrix) else weights
        got = tg.gemm(x, weights, device="vulkan")
        np.testing.assert_allclose(got, x.astype("f8") * float(exact[0, 0]), rtol=6e-7)


@pytest.mark.exhaustive
def test_weights_past_the_buffer_range(pretend):
    rng = np.random.default_rng(0)
    x, (q, w) = random_array(rng, (5, 1280), "f2"), random_weights(rng, "Q3_K", (150, 5))
    placed = tg.to_device(q), tg.to_device(w.astype("f2"))
    pretend(buffer_range=24 * 1024)
    for weights, values in zip(placed, (w, w.astype("f2")), strict=True):
        got = FRAGMENTS.gemm(x, weights.T, dtype="f4")
        assert relative_error(np.asarray(got), x, values.T) < 2e-6

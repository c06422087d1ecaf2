"""Determinism, IEEE special values and accuracy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import ACTIVATIONS, BFLOAT16, random_array, relative_error
from sweeps import sweep

import tilegemm as tg

SHAPES = [(80, 3500, 80), (1, 3000, 2000), (5, 1500, 2000), (300, 200, 1500), (20, 30, 50000)]


@pytest.mark.parametrize("dtype", ["f4", "f8", BFLOAT16, "c8"], ids=str)
@pytest.mark.parametrize("trans_b", [False, True])
def test_bits_do_not_depend_on_threads_or_addresses(cpu, dtype, trans_b):
    rng = np.random.default_rng(0)
    for m, n, k in SHAPES:
        a, b = (
            random_array(rng, (m, k), dtype),
            random_array(rng, (n, k) if trans_b else (k, n), dtype),
        )
        results = set()
        for threads in (1, 2, 7):
            tg.set_num_threads(threads)
            moved = np.empty(b.nbytes + 64, "u1")[threads:][: b.nbytes].view(dtype).reshape(b.shape)
            moved[...] = b
            results.add(cpu.gemm(a, moved, trans_b=trans_b).tobytes())
        assert len(results) == 1, (m, n, k)


@pytest.mark.parametrize(
    ("rows", "k"), sweep([(7, 5000)], [(131, 70), (131, 4500)], only_on_gpu=True)
)
@pytest.mark.parametrize("dtype", sweep(["f2"], ["f4", BFLOAT16], only_on_gpu=True), ids=str)
@pytest.mark.sampled_on_gpu("register", "coopmat", "gemv")
def test_every_element_is_summed_in_the_same_order(backend, rows, k, dtype):
    a = random_array(np.random.default_rng(0), (rows, k), dtype)
    gram = backend.gemm(a, a.T, dtype="f4")
    assert_array_equal(gram, gram.T)
    repeated = backend.gemm(np.tile(a[0], (rows, 1)), np.tile(a[1, :, None], (1, 301)), dtype="f4")
    assert np.unique(repeated).size == 1


@pytest.mark.parametrize("dtype", sweep(["f2"], ["f4", BFLOAT16, "f8"], only_on_gpu=True), ids=str)
@pytest.mark.parametrize(("m", "n", "k"), sweep([(37, 41, 35)], [(3, 300, 37)], only_on_gpu=True))
def test_nan_and_infinity_spread_exactly_as_far_as_they_should(backend, dtype, m, n, k):
    a, b = np.ones((m, k), dtype), np.ones((k, n), dtype)
    a[0, -1], a[1, 0], a[-1, 3] = np.inf, np.nan, 0
    b[3, 5], b[-1, -1], b[-1, 7] = -np.inf, 0, np.inf
    with np.errstate(invalid="ignore"):
        expected = (a.astype("f8")[:, :, None] * b.astype("f8")).sum(1)
        assert_array_equal(backend.gemm(a, b).astype("f8"), expected)
        assert_array_equal(backend.gemm(a, b, alpha=0).astype("f8"), 0 * expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_subnormals_are_kept(cpu, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    got = cpu.gemm(np.full((200, 100), tiny), np.ones((100, 200), dtype))
    assert_array_equal(got, np.full((200, 200), 100 * tiny))


def test_errstate_is_ignored(device):
    x = np.full((2, 2), 300, "f8")
    overlapping = x.astype("f2")
    with np.errstate(all="raise"):
        assert np.isinf(tg.gemm(x, x, dtype="f4", out=np.zeros((2, 2), "f2"), device=device)).all()
        tg.gemm(overlapping, overlapping, dtype="f4", out=overlapping, device=device)
        assert np.isinf(overlapping).all()
        assert np.isinf(tg.gemm(np.float32([[3e38]]), np.float32([[3e38]])))
        assert np.isinf(tg.gemm(np.float32([[1e5]]), np.float32([[1]]), dtype="f2"))


@pytest.mark.parametrize("distribution", ["random", "standard_normal"])
@pytest.mark.parametrize(
    ("m", "n", "k"), sweep([(40, 40, 4096)], [(8, 24, 2**20)], only_on_gpu=True)
)
@pytest.mark.sampled_on_gpu("register", "coopmat", "gemv")
def test_float32_sums_meet_the_error_bound(backend, distribution, m, n, k):
    draw = getattr(np.random.default_rng(0), distribution)
    on_matrix_units = backend.kernel == "coopmat"
    a, b = (draw(s, "f4").astype(backend.real) for s in ((m, k), (k, n)))
    error = relative_error(backend.gemm(a, b, dtype="f4"), a, b)
    assert error < (2e-5 if on_matrix_units else 2e-6)


@pytest.mark.parametrize("distribution", ["random", "standard_normal"])
def test_the_error_bound_holds_on_the_streaming_path(cpu, distribution):
    draw = getattr(np.random.default_rng(0), distribution)
    a = draw((2, 2**20), "f4")
    # Overlapping rows give 256 columns without their memory.
    b = np.lib.stride_tricks.sliding_window_view(draw(2**21 + 254, "f4"), 256)[::2]
    assert "stream" in cpu.explain(a, b).kernel
    assert relative_error(cpu.gemm(a, b)[:, :16], a, b[:, :16]) < 2e-6


def _activate(gemm, x, activation):
    return gemm(np.ones((1, 1), x.dtype), x[None], activation=activation)[0]


@pytest.mark.sampled_on_gpu("gemv")
@pytest.mark.parametrize("activation", list(filter(None, ACTIVATIONS)))
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_activations_are_accurate_into_the_tails(backend, activation, dtype):
    import mpmath as mp

    rng = np.random.default_rng(0)
    reach = {"gelu": (13, 37), "gelu_tanh": (10, 21), "tanh": (20, 20)}.get(activation, (87, 700))[
        dtype == "f8"
    ]
    near_zero = rng.standard_normal(300) * 10 ** rng.uniform(-30, 0, 300)
    x = np.concatenate([rng.uniform(-reach, 6, 700), rng.standard_normal(500), near_zero]).astype(
        dtype
    )
    with mp.workdps(40):

        def tanh_gelu(x):
            return x / (1 + mp.exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))

        exact = {
            "relu": lambda x: max(x, 0),
            "gelu": lambda x: x * mp.ncdf(x),
            "gelu_tanh": tanh_gelu,
            "silu": lambda x: x / (1 + mp.exp(-x)),
            "tanh": mp.tanh,
            "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
        }[activation]
        expected = np.array([float(exact(mp.mpf(float(value)))) for value in x])
    ulps = abs(_activate(backend.gemm, x, activation) - expected) / np.spacing(
        abs(expected).astype(dtype)
    )
    assert ulps.max() <= 8


@pytest.mark.sampled_on_gpu("gemv")
@pytest.mark.parametrize("activation", list(filter(None, ACTIVATIONS)))
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_activations_of_special_values(backend, activation, dtype):
    big = np.finfo(dtype).max
    x = np.array([np.nan, np.inf, -np.inf, big, -big, 0], dtype)
    limits = {"tanh": [1, -1, 1, -1, 0], "sigmoid": [1, 0, 1, 0, 0.5]}
    expected = [np.nan, *limits.get(activation, [np.inf, 0, big, 0, 0])]
    assert_array_equal(_activate(backend.gemm, x, activation), expected)

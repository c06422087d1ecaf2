"""gemm on Dask arrays."""

import itertools
import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_calls import draw_call
from reference import assert_product, random_array

import tilegemm as tg

pytestmark = pytest.mark.filterwarnings("ignore::dask.array.PerformanceWarning")


def chunked(rng, array):
    chunks = [max(1, int(length * rng.uniform(0.3, 1.5))) for length in array.shape]
    return da.from_array(array, chunks, name=False)


def test_random_calls_with_chunks_that_do_not_match():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        a, b, options, _ = draw_call(rng)
        arguments = {"a": a, "b": b, **options}
        lazy = {
            name: chunked(rng, x)
            for name, x in arguments.items()
            if isinstance(x, np.ndarray) and (name == "ab"[seed % 2] or rng.random() < 0.6)
        }
        result = tg.gemm(**arguments | lazy)
        assert isinstance(result, da.Array)
        got = np.asarray(result.compute(scheduler="synchronous"))
        assert (got.shape, got.dtype) == (result.shape, result.dtype), seed
        assert_product(got, a, b, **options)


def test_nothing_is_computed_until_asked():
    never = da.from_delayed(dask.delayed(pytest.fail)("computed"), (4, 4), "f4")
    assert tg.gemm(never, never, c=never, bias=never[0], activation="relu").shape == (4, 4)


def test_partial_sums_keep_the_accumulators_type(device):
    a = da.from_array(np.float16([[256, 256, -256, -256, 1]]), (1, 2))
    b = da.from_array(np.float16([[256], [256], [256], [256], [3]]), (3, 1))
    got = tg.gemm(a, b, bias=np.float16([-1]), activation="relu", device=device).compute()
    assert_array_equal(got, np.float16([[2]]), strict=True)


def test_different_options_are_different_graphs():
    x = da.ones((4, 4), chunks=2)
    results = dask.compute(
        tg.gemm(x, x, alpha=2), tg.gemm(x, x, alpha=3), tg.gemm(x, x, dtype="c16")
    )
    assert [result[0, 0] for result in results] == [8, 12, 4]
    assert results[2].dtype == "c16"


def test_long_byte_sums_do_not_wrap(device):
    x = da.full(40_000, 255, dtype="u1", chunks=7000)
    for lazy in (x, x[x > 0]):
        assert_array_equal(
            tg.gemm(lazy, lazy, device=device).compute(), np.int64(2601000000), strict=True
        )
    assert tg.gemm(x, x, dtype="i4", device=device).compute() == 2601000000 - 2**32


def test_an_addend_that_does_not_fit_is_an_error():
    x = da.ones((2, 2), dtype="i4", chunks=1)
    with pytest.raises(TypeError, match="c holds a value that does not fit int32"):
        tg.gemm(x, x, c=da.full((2, 2), 2**40, chunks=1)).compute()


@pytest.mark.parametrize("lone", [(0, 1, 0), (0, 1), (1, 0, 0)])
def test_empty_chunks(lone):
    rng = np.random.default_rng(0)
    for shapes in itertools.product([1, 3], repeat=4):
        items, m, n, k = shapes
        arrays = {"a": (items, m, k), "b": (items, k, n), "c": (m, n), "bias": (n,)}
        arrays = {name: random_array(rng, shape) for name, shape in arrays.items()}
        lazy = {
            name: da.from_array(x, [lone if length == 1 else (0, 2, 0, 1) for length in x.shape])
            for name, x in arrays.items()
        }
        assert_product(tg.gemm(**lazy).compute(scheduler="synchronous"), **arrays)


def test_chunks_of_unknown_size():
    rng = np.random.default_rng(0)
    x, w, bias = random_array(rng, (40, 6)), random_array(rng, (6, 5)), random_array(rng, 5)
    keep = (x[:, 0] > 0) & (np.arange(40) >= 5)
    kept = da.from_array(x, (5, 4))[da.from_array(keep, 5)]
    options = {"bias": bias, "activation": "relu"}
    assert_product(tg.gemm(kept, w, **options).compute(), x[keep], w, **options)
    assert_product(tg.gemm(kept, kept, trans_a=True).compute(), x[keep].T, x[keep])
    assert_product(tg.gemm(kept, w, c=kept[:, :5]).compute(), x[keep], w, c=x[keep, :5])
    one_in_each = da.from_array(x, (5, 4))[da.from_array(np.arange(40) % 5 == 0, 5)]
    with pytest.raises(ValueError, match="turned out to differ"):
        tg.gemm(kept, w, c=one_in_each[:, :5]).compute()


@pytest.mark.parametrize("dtype", ["f4", "f2", "c8", "i1"])
def test_the_epilogue_is_that_of_the_plain_call(dtype):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(1, 9, (3, 20, 20)).astype(dtype)
    factors = [3, np.int8(-2)] if dtype == "i1" else [0.1, np.inf, -np.inf, np.float16(1 / 3)]
    for factor in factors + [1j, complex(np.inf, 1)] * (dtype == "c8"):
        options = {"alpha": factor, "c": c, "beta": factors[0], "bias": c[0]}
        options["activation"] = "gelu" if dtype[0] == "f" else None
        lazy = tg.gemm(da.from_array(a, 7), b, **options)
        assert_array_equal(lazy.compute(), tg.gemm(a, b, **options), strict=True)


def test_scalars_are_read_when_the_call_is_made():
    x, factor = da.ones((2, 2), chunks=1), np.array(3.0)
    lazy = tg.gemm(x, x, alpha=factor, c=x, beta=factor)
    factor[...] = 100
    assert_array_equal(lazy.compute(), np.full((2, 2), 9))


def test_bad_calls_fail_at_once():
    x = da.ones((4, 32), chunks=2)
    with pytest.raises(ValueError, match="summed axes differ"):
        tg.gemm(x, x)
    with pytest.raises(ValueError, match="store"):
        tg.gemm(x, x.T, out=np.empty((4, 4)))
    with pytest.raises(ValueError, match="'cuda'"):
        tg.gemm(x, x.T, device="cuda")
    filtered = x[x[:, 0] > 0]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tg.gemm(filtered.T, x)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tg.gemm(filtered, x.T, c=np.ones((2, 4)))
    with pytest.raises(TypeError, match="trans_b must be True or False"):
        tg.gemm(x, x, trans_b="N")
    with pytest.raises(TypeError, match="masked"):
        tg.gemm(da.ma.masked_less(x, 0), x.T)
    with pytest.raises(TypeError, match="QuantizedMatrix"):
        tg.gemm(x, tg.quantize(np.ones((3, 32))).T)


@pytest.mark.linux
@pytest.mark.interop
def test_a_cluster_survives_a_worker_killed_midway(tmp_path):
    from distributed import Client, LocalCluster

    def load_slowly(block):
        time.sleep(0.05)
        (tmp_path / f"{os.getpid()}-{time.time_ns()}").touch()
        return block

    rng = np.random.default_rng(0)
    a, b, bias = (random_array(rng, shape) for shape in ((300, 800), (800, 200), 200))
    lazy_a = da.from_array(a, (50, 100)).map_blocks(load_slowly, meta=a[:0, :0])
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        future = client.compute(
            tg.gemm(lazy_a, da.from_array(b, (200, 70)), bias=bias, activation="gelu")
        )
        while len(list(tmp_path.glob(f"{victim}-*"))) < 5 and not future.done():
            time.sleep(0.01)
        assert not future.done()
        os.kill(victim, signal.SIGKILL)
        assert_product(future.result(timeout=120), a, b, bias=bias, activation="gelu")

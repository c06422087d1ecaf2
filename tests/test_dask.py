"""gemm on Dask arrays."""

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


def test_bad_calls_fail_at_once():
    x = da.ones((4, 32), chunks=2)
    with pytest.raises(ValueError, match="summed axes differ"):
        tg.gemm(x, x)
    with pytest.raises(ValueError, match="store"):
        tg.gemm(x, x.T, out=np.empty((4, 4)))
    with pytest.raises(ValueError, match="'cuda'"):
        tg.gemm(x, x.T, device="cuda")
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tg.gemm(x[x[:, 0] > 0], x.T)
    with pytest.raises(TypeError, match="masked"):
        tg.gemm(da.ma.masked_less(x, 0), x.T)
    with pytest.raises(TypeError, match="QuantizedMatrix"):
        tg.gemm(x, tg.quantize(np.ones((3, 32))).T)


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

"""General shaders that stand in for special ones, and the cache of compiled shaders."""

import numpy as np
import pytest
from backends import resident
from numpy.testing import assert_array_equal
from processes import run_python
from random_calls import disguise, pick
from reference import ACTIVATIONS, assert_product, random_array
from sweeps import sweep

import tilegemm as tg
from tilegemm import _pipeline_cache, _tilegemm


@pytest.mark.parametrize("family", ["register", "gemv", "interleaved", "batched"])
@pytest.mark.parametrize("seed", sweep([0], range(1, 4)))
def test_a_general_shader_gives_the_bits_of_the_special_one(family, seed):
    rng = np.random.default_rng([seed, *family.encode()])
    m, n, k = (pick(rng, sides) for sides in ([1, 3, 8, 64], [4, 37, 128], [16, 130, 5000]))
    dtype = pick(rng, ["f4", "f4", "f2", "c8"]) if seed else "f4"
    a, b = (resident(disguise(rng, random_array(rng, s, dtype))) for s in ((2, m, k), (k, n)))
    epilogue = {"alpha": 0.3, "c": random_array(rng, (m, n), dtype), "beta": 1.7}
    epilogue["activation"] = None if dtype == "c8" else pick(rng, list(ACTIVATIONS))
    results = []
    try:
        _tilegemm.select_gpu_kernel(family)
        for when in ("never", "at once"):
            _tilegemm.force_compiling(when)
            results.append(np.asarray(tg.gemm(a, b, **epilogue)))
    finally:
        _tilegemm.select_gpu_kernel("")
    assert_array_equal(*results)
    assert_product(results[0], np.asarray(a), np.asarray(b), **epilogue)


def test_results_hold_while_shaders_are_compiled_in_the_background_and_at_exit():
    printed = run_python("""
        tg._tilegemm.force_compiling("in background")
        a = np.random.default_rng(0).random((40, 48), "f4")
        print(len({tg.gemm(a, a.T.copy(), device="vulkan").tobytes() for _ in range(12)}))
        print(tg.gemm(a[:33], a.T[:, :31].copy(), device="vulkan").shape)
    """)
    assert printed == "1\n(33, 31)"


def test_compiled_shaders_are_stored_and_a_damaged_store_is_replaced(tmp_path):
    def run():
        program = "print(tg.gemm([2.0], [3.0], device='vulkan'))"
        assert run_python(program, TILEGEMM_CACHE_DIR=str(tmp_path / "a" / "cache")) == "6.0"

    run()
    [path] = (tmp_path / "a" / "cache").iterdir()
    written = path.stat().st_ino
    run()
    assert path.stat().st_ino == written
    damaged = path.read_bytes()[:-1] + b"?!"
    path.write_bytes(damaged)
    run()
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() != damaged


def test_the_store_gives_back_only_whole_data_and_never_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    _pipeline_cache.write("gpu", b"shaders")
    assert (_pipeline_cache.read("gpu"), _pipeline_cache.read("other")) == (b"shaders", b"")
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(b"sh", b"sH"))
    assert _pipeline_cache.read("gpu") == b""
    for folder in (path / "under a file", ""):
        monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(folder))
        _pipeline_cache.write("gpu", b"shaders")
        assert _pipeline_cache.read("gpu") == b""

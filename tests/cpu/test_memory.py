"""How much memory a product takes, and what happens when there is none."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from processes import run_python

import tilegemm as tg

MEASURES = """
        import resource
        def mebibytes(field):
            line = next(line for line in open("/proc/self/status") if line.startswith(field))
            return int(line.split()[1]) / 1024
"""


@pytest.mark.linux
@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        ("np.ones((64, 2**20), 'f2')", "np.ones((2**20, 64), 'i1', order='F')", ""),
        ("np.ones((4000, 1100), '>f4')[::-1]", "np.ones((1100, 8000), 'f2')", "activation='relu'"),
        ("np.ones((3, 8192), 'f4')", "tg.quantize(np.ones((8192, 8192), 'f2'))", ""),
        ("np.ones((64, 8192), 'f4')", "tg.quantize(np.ones((8192, 8192), 'f2')).T", ""),
    ],
)
def test_scratch_memory_is_bounded_and_no_operand_is_copied(a, b, options):
    growth = run_python(
        MEASURES
        + f"""
        tg.set_num_threads(2)
        a, b = {a}, {b}
        out = np.ones((a.shape[0], b.shape[1]), "f4")
        with open("/proc/self/clear_refs", "w") as peak_reset:
            peak_reset.write("5")
        before = mebibytes("VmRSS")
        tg.gemm(a, b, c=out, out=out, {options})
        print(mebibytes("VmHWM") - before, out[-1, -1] / a.shape[1])
    """
    )
    mebibytes, mean_term = map(float, growth.split())
    assert mebibytes < 64 + 4 * 2
    assert mean_term == pytest.approx(1, rel=2e-3)


@pytest.mark.linux
def test_an_out_whose_rows_interleave_needs_no_more_memory():
    growth = run_python(
        MEASURES
        + """
        memory = np.ones(2 * 4000 * 4001, "f4")
        out = np.lib.stride_tricks.as_strided(memory, (4000, 4000), (4 * 4001, 4 * 4000))
        before = mebibytes("VmHWM")
        tg.gemm(memory[:4000, None].copy(), np.full((1, 4000), 2, "f4"), out=out)
        print(mebibytes("VmHWM") - before, np.count_nonzero(memory == 2))
    """
    ).split()
    assert float(growth[0]) < 16
    assert int(growth[1]) == 4000 * 4000


@pytest.mark.linux
def test_dropped_vulkan_arrays_go_back_without_a_wait():
    printed = run_python(
        MEASURES
        + """
        native = tg._tilegemm
        native.replace_gpu_description(0, native.describe_gpus()[0] | {"memory_bytes": 2**29})
        arrays = [tg.zeros(2**25, "u1") for _ in range(14)]
        tg.synchronize()
        arrays[0][:1] = 1
        before = mebibytes("VmRSS")
        del arrays
        print(before - mebibytes("VmRSS"), native.held_gpu_bytes(0) / 2**20)
    """
    )
    freed, held = map(float, printed.split())
    assert held <= 512 / 4 + 2
    assert freed > 256 or tg.devices()[1].kind != "software"


@pytest.mark.linux
def test_vulkan_pipelines_do_not_pile_up():
    printed = run_python(
        MEASURES
        + """
        import itertools
        types = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4"]

        def compile_shaders(target_types):
            for source, target in itertools.product(types, target_types):
                converted = tg.empty(4, target)
                converted[:] = tg.to_device(np.ones(4, source))
                assert (np.asarray(converted) == 1).all()
            return mebibytes("VmRSS")

        print(compile_shaders(["f2", "f4", "f8"]), compile_shaders(["c8", "c16", "f2"]))
    """
    )
    before, after = map(float, printed.split())
    assert after - before < 30


@pytest.mark.parametrize("cols", [128, 136, 20_000])
def test_a_large_result_starts_on_a_cache_line_and_is_an_ordinary_array(cols):
    b = np.arange(cols, dtype="f4")[None]
    results = [tg.gemm(np.ones((64, 1), "f4"), b) for _ in range(8)]
    assert {result.ctypes.data % 64 for result in results} == {0}
    result = results.pop()
    assert result.flags.owndata
    assert result.base is None
    assert_array_equal(pickle.loads(pickle.dumps(result)), b.repeat(64, 0))
    result.resize((200, cols), refcheck=False)
    assert_array_equal(result, np.pad(b.repeat(64, 0), ((0, 136), (0, 0))))
    result.resize(3, refcheck=False)
    assert_array_equal(result, [0, 1, 2])


def test_other_arrays_keep_numpys_allocator():
    printed = run_python("""
        import contextlib, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        from numpy.core.multiarray import get_handler_name
        tall = np.broadcast_to(np.float32(1), (2**28, 1))
        with contextlib.suppress(MemoryError):
            tg.gemm(tall, tall.T)
        print(get_handler_name(tg.gemm(tall[:96], tall[:96].T)), get_handler_name(np.ones(10**4)))
    """)
    assert printed == "tilegemm default_allocator"


@pytest.mark.linux
def test_under_a_memory_cap():
    printed = run_python(
        MEASURES
        + """
        tg.set_num_threads(8)
        x, tall = np.ones((600, 600), "f4"), np.ones((40_000, 1), "f4")
        out = np.ones_like(x)
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        calls = {"huge": lambda: tg.gemm(tall, tall.T), "small": lambda: tg.gemm(x, x, out=out)}
        outcomes = set()
        for spare in (0, 1, 3, 9, 30, 2000):
            cap = int((mebibytes("VmSize") + spare) * 2**20)
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
            for name, call in calls.items():
                try:
                    outcomes.add(f"{name}:{call().min()}")
                except MemoryError:
                    outcomes.add(f"{name}:refused")
            resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        print(*sorted(outcomes))
    """,
        OPENBLAS_THREAD_TIMEOUT="28",  # Or ending its threads would free their stacks for us.
    )
    assert printed == "huge:refused small:600.0 small:refused"


@pytest.mark.linux
@pytest.mark.sampled_on_gpu
def test_mixed_calls_leave_memory_flat(device):
    printed = run_python(
        MEASURES
        + f"""
        import contextlib, gc
        device = {device!r}
        x = np.ones((8, 32), "f4")
        placed, q = tg.to_device(x, device), tg.to_device(tg.quantize(x), device)
        packed = tg.pack(x.T)

        def refused():
            with contextlib.suppress(ValueError):
                tg.gemm(placed, placed)

        calls = [
            lambda: tg.gemm(placed, placed.T, bias=x[0, :8], alpha=2.0, activation="relu"),
            lambda: tg.gemm(x, q.T),
            lambda: tg.gemm(x, x.T, out=x[:, :8].copy(), device=device),
            lambda: np.asarray(placed[::2]),
            lambda: tg.gemm(x.tolist()[0], packed),
            lambda: tg.explain(placed, q.T),
            lambda: tg.quantize(x)[[1, 2]],
            refused,
        ]

        def footprint(count):
            for turn in range(count):
                calls[turn % len(calls)]()
            tg.synchronize()
            on_gpu = 0 if device == "cpu" else tg._tilegemm.held_gpu_bytes(0)
            # These two keep up to a few thousand objects of their own.
            gc.collect()
            getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
            in_python = sys.getrefcount(x), sys.getallocatedblocks()
            return np.array([mebibytes("VmRSS"), on_gpu, *in_python])

        before = footprint(5000)
        print(*footprint(100_000) - before)
    """,
        VK_INSTANCE_LAYERS="",
        # A software device takes its buffers from malloc, whose heap would keep the freed ones.
        MALLOC_MMAP_THRESHOLD_="131072",
    )
    host_mebibytes, device_bytes, references, objects = map(float, printed.split())
    assert host_mebibytes < 3  # A leak of 32 bytes in each call would exceed this.
    assert device_bytes == references == 0
    assert objects < 1000

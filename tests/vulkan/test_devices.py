"""Devices that we do not have: their plans, their limits and their failures."""

import math
import os

import numpy as np
import pytest
from backends import Backend, resident
from blocks import random_weights
from numpy.testing import assert_array_equal
from processes import run_python
from random_calls import pick
from reference import BFLOAT16, assert_product, random_array, relative_error
from sweeps import sweep

import tilegemm as tg
from tilegemm import _tilegemm

KIB, MIB, GIB = 2**10, 2**20, 2**30
F16, I8 = 9, 5


def fragments(m, n, k, elements=(F16, I8)):
    return [{"element": element, "m": m, "n": n, "k": k} for element in elements]


# The least that the specification allows.
MINIMUM = {
    "kind": "integrated",
    "compute_units": 4,
    "max_subgroup_size": 4,
    "max_threads": 128,
    "shared_bytes": 16 * KIB,
    "max_workgroups_x": 65535,
    "max_workgroups_yz": 65535,
    "buffer_range": 128 * MIB,
    "max_allocation": GIB,
    "memory_bytes": GIB,
    "has_float64": False,
    "has_int64": False,
    "fragments": [],
}
DESKTOP = MINIMUM | {
    "kind": "discrete",
    "compute_units": 60,
    "max_threads": 1024,
    "shared_bytes": 64 * KIB,
    "buffer_range": 4 * GIB - 1,
    "max_allocation": 4 * GIB - 4,
    "memory_bytes": 16 * GIB,
    "has_float64": True,
    "has_int64": True,
}
DEVICES = {
    "minimum": MINIMUM,
    "amd-32": DESKTOP | {"max_subgroup_size": 32, "fragments": fragments(16, 16, 16)},
    "amd-64": DESKTOP | {"max_subgroup_size": 64, "fragments": fragments(16, 16, 16)},
    "intel-8": DESKTOP
    | {"max_subgroup_size": 8, "fragments": fragments(8, 8, 16), "has_float64": False},
    "intel-32": DESKTOP
    | {"max_subgroup_size": 32, "fragments": fragments(8, 16, 32), "shared_bytes": 48 * KIB},
    "apple": DESKTOP | {"max_subgroup_size": 32, "shared_bytes": 32 * KIB, "has_float64": False},
    "mali": MINIMUM | {"max_subgroup_size": 16, "max_threads": 384, "shared_bytes": 32 * KIB},
    "adreno": MINIMUM
    | {"max_subgroup_size": 128, "max_threads": 1024, "fragments": fragments(32, 32, 16)},
    "unit-too-wide": MINIMUM | {"max_subgroup_size": 128, "fragments": fragments(32, 32, 32)},
}


def shaped(shape, dtype):
    """Distinct strides without the memory. Nothing may read it."""
    return np.lib.stride_tricks.as_strided(
        np.zeros(1, dtype), shape, np.dtype(dtype).itemsize * np.cumprod([1, *shape[:0:-1]])[::-1]
    )


@pytest.mark.parametrize("name", DEVICES)
def test_every_plan_respects_the_limits(pretend, gpu, name):
    limits = DEVICES[name]
    pretend(**limits)
    rng = np.random.default_rng(0)
    for _ in range(300):
        m, n, k = (int(2 ** rng.uniform(0, pick(rng, [5, 13, 23]))) for _ in "mnk")
        if m * n > 2**40:
            continue
        dtype = np.dtype(
            pick(rng, ["f2", "f4", "i1", "c8"] + ["f8", "c16"] * limits["has_float64"])
        )
        a, b = shaped((m, k), dtype), shaped((k, n), dtype)
        wraps = dtype == "i1" and not limits["has_int64"]
        plan = tg.explain(a, b, dtype="i4" if wraps else None, device="vulkan")
        has_unit = dtype in ("f2", "i1") and bool(limits["fragments"]) and name != "unit-too-wide"
        assert plan.kernel.startswith(gpu.kernel) == (gpu.kernel != "coopmat" or has_unit)
        (tile_m, tile_n, tile_k), (rows, cols, depth) = plan.tile, plan.block
        assert 0 < plan.threads <= limits["max_threads"]
        assert max(rows * depth, depth * cols) * dtype.itemsize <= limits["buffer_range"]
        assert rows * cols * plan.dtype.itemsize <= min(
            limits["buffer_range"], limits["memory_bytes"] / 8
        )
        assert rows * cols * depth <= limits["compute_units"] * 2**32  # The watchdog.
        if plan.kernel.startswith(("register", "coopmat")):
            staged = np.dtype("i4") if wraps else plan.accumulator
            staged = staged if plan.kernel.startswith("register") else dtype
            assert (tile_m + tile_n) * tile_k * staged.itemsize <= limits["shared_bytes"]
            assert math.ceil(cols / tile_n) <= limits["max_workgroups_x"]
            assert math.ceil(rows / tile_m) <= limits["max_workgroups_yz"]
            assert depth <= (32768 if plan.kernel == "coopmat_int8" else 4096) * plan.slices
        if plan.kernel.startswith("coopmat"):
            unit = limits["fragments"][0]
            assert plan.threads % limits["max_subgroup_size"] == 0
            assert tile_m % unit["m"] == tile_n % unit["n"] == tile_k % unit["k"] == 0


TILES = list(
    dict.fromkeys(
        (table.split("_")[-2], tuple(row["tile"].values()))
        for table, rows in _tilegemm.gpu_tables().items()
        for row in rows
    )
)
LAST_TILES = dict(TILES).items()  # One for each family.


@pytest.mark.parametrize(
    ("family", "tile"), sweep(LAST_TILES, [row for row in TILES if row not in LAST_TILES]), ids=str
)
def test_every_tile_with_spare_subgroups(pretend, family, tile):
    real = _tilegemm.describe_gpus()[0]
    pretend(max_subgroup_size=2 * real["max_subgroup_size"])
    rng = np.random.default_rng(0)
    a, b = (random_array(rng, shape, "f2") for shape in ((130, 136), (136, 136)))
    if family == "register" and (sum(tile[:2]) * tile[2] + 64) * 4 * tile[5] > real["shared_bytes"]:
        tile = (*tile[:2], tile[2] // 2, *tile[3:])  # As near to it as this device can run.
    forced = Backend("vulkan", family)
    _tilegemm.select_gpu_kernel(family, tile)
    try:
        # Tiles for matrix units shrink with the units.
        unit = next(unit for unit in real["fragments"] if unit["element"] == F16)
        sides = [min(unit[axis], 16) if family != "register" else 16 for axis in "mnk"]
        expected = tuple(length * side // 16 for length, side in zip(tile, sides, strict=False))
        # Those whose lanes load `b` are also rounded up, to suit the lanes.
        assert family == "fragments" or forced.explain(a, b).tile == expected
        assert_product(forced.gemm(a, b), a, b)
        # Rows of an odd length take the epilogue that spreads its quads.
        c, bias = random_array(rng, (130, 131)), random_array(rng, (131,))
        out = tg.empty((130, 131), "f4", "vulkan")
        forced.gemm(a, b[:, :131], c=c, bias=bias, out=out)
        assert_product(np.asarray(out), a, b[:, :131], c=c, bias=bias, dtype="f4")
    finally:
        _tilegemm.select_gpu_kernel("")


def test_the_longest_runs_of_bytes_are_exact(pretend):
    """A software device takes shorter ones, and a larger one would slice K."""
    pretend(kind="discrete", compute_units=1)
    a = np.full((16, 65536), 255, "u1")
    _tilegemm.select_gpu_kernel("coopmat", (32, 32, 32, 16, 32, 2))
    try:
        plan = tg.explain(a, a.T.copy(), device="vulkan")
        got = tg.gemm(a, a.T.copy(), device="vulkan")
    finally:
        _tilegemm.select_gpu_kernel("")
    assert plan.block[2] == 32768 * plan.slices
    assert (got == 65536 * 255**2).all()


def test_a_forced_tile_that_does_not_fit_is_an_error():
    _tilegemm.select_gpu_kernel("register", (1024, 1024, 64, 4, 4, 1))
    try:
        with pytest.raises(ValueError, match="no tile of the profile fits"):
            tg.gemm([1.0], [1.0], device="vulkan")
    finally:
        _tilegemm.select_gpu_kernel("")


TINY_LIMITS = {
    "grid": {"max_workgroups_x": 2, "max_workgroups_yz": 2},
    "range": {"buffer_range": 24 * KIB},
    "minimum": {"max_threads": 128, "shared_bytes": 16 * KIB, "buffer_range": 40 * KIB},
}


@pytest.mark.sampled_on_gpu("register", "gemv")
@pytest.mark.parametrize("name", TINY_LIMITS)
@pytest.mark.parametrize("place", [np.asarray, resident], ids=["host", "resident"])
def test_work_past_a_limit_is_split(pretend, gpu, name, place):
    pretend(**TINY_LIMITS[name])
    rng = np.random.default_rng(0)
    rows = 4 if gpu.kernel == "gemv" else 64
    a, b = random_array(rng, (3, rows, 256), "f2"), random_array(rng, (3, 256, 256), "f2")
    options = {
        "bias": random_array(rng, 256),
        "c": random_array(rng, (rows, 256)),
        "beta": 2,
        "dtype": "f4",
    }
    plan = gpu.explain(place(a), place(b), **options)
    assert name == "grid" or math.prod(plan.block) < rows * 256 * 256
    assert_product(gpu.gemm(place(a), place(b), **options), a, b, **options)


@pytest.mark.parametrize(
    ("dtype", "order", "limits"),
    sweep(
        [("f2", "F", {"buffer_range": 200 * KIB})],
        [("f2", "C", {}), ("i1", "C", {}), ("f4", "F", {})],
    ),
)
def test_odd_operands_are_realigned(pretend, dtype, order, limits):
    rng = np.random.default_rng(0)
    a, b = (random_array(rng, shape, dtype).copy(order) for shape in ((2049, 35), (35, 2051)))
    on_gpu = resident(a[::-1]), resident(b)
    pretend(compute_units=1, **limits)
    assert sorted(tg.explain(*on_gpu).copies) == [f"{x}: realigned block by block" for x in "ab"]
    assert_product(tg.gemm(*on_gpu), a[::-1], b)


@pytest.mark.parametrize("trans_b", [False, True])
@pytest.mark.parametrize("rows", sweep([1], [40]))
@pytest.mark.parametrize("where", ["cpu", "vulkan"])
def test_quantized_weights_past_the_buffer_range(pretend, trans_b, rows, where):
    rng = np.random.default_rng(0)
    q = tg.to_device(random_weights(rng, "Q6_K", (99, 5))[0], where)[3:]
    x = random_array(rng, (rows, q.shape[trans_b]))
    pretend(buffer_range=24 * KIB)
    assert_product(
        tg.gemm(x, q, trans_b=trans_b, device="vulkan"),
        x,
        np.asarray(q.dequantize()),
        trans_b=trans_b,
    )


def test_host_operands_larger_than_the_device_are_streamed():
    printed = run_python("""
        native = tg._tilegemm
        native.replace_gpu_description(0, native.describe_gpus()[0] | {"memory_bytes": 2**22})
        rng = np.random.default_rng(0)
        a, b = rng.integers(-9, 9, (2, 64, 20_000)).astype("f4")
        is_right = (tg.gemm(a, b.T, device="vulkan") == a @ b.T).all()
        print(is_right, native.held_gpu_bytes(0) < a.nbytes)
    """)
    assert printed == "True True"


@pytest.mark.parametrize(
    ("dtype", "feature"), [("f8", "shaderFloat64"), ("c16", "shaderFloat64"), ("i8", "shaderInt64")]
)
def test_a_missing_type_is_named(pretend, dtype, feature):
    pretend(has_float64=False, has_int64=False, kind="discrete", compute_units=10_000)
    x = np.ones((1000, 1000), dtype)
    with pytest.raises(tg.DeviceError, match=feature):
        tg.gemm(x, x, device="vulkan")
    assert tg.explain(x, x, device="auto").device == "cpu"
    assert_array_equal(np.asarray(tg.to_device(x[:3]).T.copy()), x[:3].T)


def test_auto_counts_transfers_and_never_picks_software(pretend):
    tg.set_num_threads(2)
    cube, row, small = shaped((4096, 4096), "f4"), shaped((1, 4096), "f4"), np.ones((8, 8), "f4")
    pretend(kind="discrete", compute_units=60)
    assert [
        tg.explain(*pair, device="auto").device
        for pair in ((cube, cube), (row, cube), (small, small))
    ] == ["vulkan:0", "cpu", "cpu"]
    pretend(kind="software", compute_units=60)
    assert tg.explain(cube, cube, device="auto").device == "cpu"
    assert tg.explain(small, tg.to_device(small), device="auto").device == "vulkan:0"


def test_float32_reaches_the_matrix_units_only_if_asked():
    real = _tilegemm.describe_gpus()[0]
    has_bfloat16 = any(unit["element"] == F16 + 1 for unit in real["fragments"])
    rng = np.random.default_rng(0)
    for draw in (rng.random, rng.standard_normal):
        a, b = (
            draw((130, 9001), "f4") * np.float32(1e-25),
            draw((9001, 70), "f4") * np.float32(1e25),
        )
        assert tg.explain(a, b, device="vulkan").kernel == "register_float32"
        assert (
            "split" in tg.explain(a, b, device="vulkan", precision="fast").kernel
        ) == has_bfloat16
        assert relative_error(tg.gemm(a, b, device="vulkan", precision="fast"), a, b) < 2e-5
    a[0, 0], a[1, 1], b[0, 2], b[0, 3], b[5, 4] = np.inf, np.nan, 0, -np.inf, np.inf
    full, fast = (tg.gemm(a, b, device="vulkan", precision=p) for p in ("full", "fast"))
    assert_array_equal(*(np.where(np.isfinite(y), 0, y) for y in (full, fast)))
    mixed = tg.explain(a.astype(BFLOAT16), np.ones(b.shape, "f2"), device="vulkan")
    assert mixed.kernel == "register_float32"


def test_the_pool_gives_memory_back_before_it_fails():
    printed = run_python("""
        native, mebibyte = tg._tilegemm, 2**20
        native.replace_gpu_description(0, native.describe_gpus()[0] | {"memory_bytes": 2**25})
        kept = [tg.zeros(6 * mebibyte, "u1") for _ in range(5)]
        try:
            tg.empty(20 * mebibyte, "u1")
        except MemoryError as error:
            print("full" in str(error))
        del kept
        zeros = np.asarray(tg.zeros(20 * mebibyte, "u1"))
        print(zeros.any(), native.held_gpu_bytes(0) < 24 * mebibyte)
    """)
    assert printed.split() == ["True", "False", "True"]


@pytest.mark.parametrize("warm_up", ["pass", "tg.empty(2**20, 'u1'), tg.empty(1, 'u1')"])
def test_a_failed_allocation_is_a_memory_error_and_the_next_call_works(warm_up):
    printed = run_python(f"""
        x = np.ones((300, 300), "f4")
        {warm_up}
        tg._tilegemm.inject_gpu_fault("allocate", 99)
        try:
            tg.gemm(x, x, device="vulkan")
        except MemoryError:
            tg._tilegemm.inject_gpu_fault("allocate", 0)
            print(tg.gemm(x, x, device="vulkan").mean())
    """)
    assert printed == "300.0"


def test_a_lost_device_is_an_error_from_then_on():
    printed = run_python("""
        x = tg.to_device(np.ones((4, 4), "f4"))
        tg.synchronize()
        tg._tilegemm.inject_gpu_fault("submit", 1)
        for action in (lambda: np.asarray(x @ x), tg.synchronize, lambda: x @ x):
            try:
                action()
            except tg.DeviceError as error:
                print("was lost" in str(error))
        print(tg.gemm([2], [3]))
    """)
    assert printed.split() == ["True", "True", "True", "6"]


@pytest.mark.linux
def test_exit_waits_for_the_shaders_of_a_lost_device():
    """A thread that is still inside the driver's compiler would crash the process."""
    printed = run_python(
        """
        import atexit
        tg._tilegemm.force_compiling("at once")
        x = tg.to_device(np.ones((256, 256), "f4"))
        np.asarray(x[:100, :100] @ x[:100, :100])
        tg._tilegemm.force_compiling("never")
        np.asarray(x @ x)
        threads = len(os.listdir("/proc/self/task"))
        tg._tilegemm.force_compiling("in background")
        tg._tilegemm.inject_gpu_fault("submit", 1)
        try:
            np.asarray(x @ x)
        except tg.DeviceError:
            atexit._run_exitfuncs()
            time.sleep(0.01)
            print(len(os.listdir("/proc/self/task")) <= threads)
    """,
        MESA_SHADER_CACHE_DISABLE="true",
    )
    assert printed == "True"


def test_the_environment_forces_a_family():
    program = "print(tg.explain(np.ones((1, 99)), np.ones((99, 99)), device='vulkan').kernel)"
    assert run_python(program) == "gemv_float64"
    assert run_python(program, TILEGEMM_GPU_KERNEL="register") == "register_float64"


@pytest.mark.linux
def test_the_validation_layers_are_loaded_if_asked_for():
    """The loader ignores a layer that it cannot find, and silence would then prove nothing."""
    printed = run_python(
        "tg.zeros(1); print('khronos_validation' in open('/proc/self/maps').read())"
    )
    assert printed == str("validation" in os.environ.get("VK_INSTANCE_LAYERS", ""))


@pytest.mark.parametrize(
    ("vendor", "has_amds_own_driver", "min_subgroup_size", "has_mixed_dots", "is_trusted"),
    [
        (0x10DE, False, 32, True, True),
        (0x1002, True, 32, False, False),
        (0x1002, True, 32, True, True),
        (0x1002, True, 64, False, False),
        (0x1002, False, 32, True, True),
        (0x8086, False, 8, True, False),
        (0x8086, False, 16, True, True),
    ],
)
def test_whose_matrix_units_are_trusted(
    vendor, has_amds_own_driver, min_subgroup_size, has_mixed_dots, is_trusted
):
    traits = {
        "vendor": vendor,
        "has_amds_own_driver": has_amds_own_driver,
        "min_subgroup_size": min_subgroup_size,
        "is_quick_at_signed_dots": True,
        "is_quick_at_mixed_dots": has_mixed_dots,
    }
    assert _tilegemm.trusts_matrix_units(traits) == is_trusted


def test_the_limit_on_allocations_is_kept():
    printed = run_python("""
        from tilegemm import _tilegemm
        _tilegemm.replace_gpu_description(0, _tilegemm.describe_gpus()[0] | {"max_allocations": 6})
        arrays = []
        try:
            while len(arrays) < 9:
                arrays.append(tg.empty(2**18))
        except MemoryError as error:
            print(len(arrays), error)
        arrays.clear()
        print(len([tg.empty(2**19) for _ in range(4)]))
    """)
    assert printed.startswith("4 cannot allocate")
    assert printed.endswith("6 of at most 6 allocations\n4")

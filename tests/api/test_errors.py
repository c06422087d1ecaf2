"""A bad call names its fault and leaves `out` alone."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from processes import run_python
from reference import assert_product

import tilegemm as tg


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


INTEGERS = {"a": ones(2, 3, dtype="i4"), "b": ones(3, 4, dtype="i4")}
BAD_CALLS = [
    (ValueError, r"\(3 and 5\).*\(2, 3\).*\(5, 4\)", {"b": ones(5, 4)}),
    (ValueError, r"\(2, 3\) with trans_a", {"trans_a": True}),
    (ValueError, r"\(3 and 1\)", {"b": ones(1, 4)}),
    (ValueError, r"batch.*\(2, 2, 3\).*\(3, 3, 4\)", {"a": ones(2, 2, 3), "b": ones(3, 3, 4)}),
    (ValueError, r"at least one axis.*shape \(\)", {"a": 2.0}),
    (ValueError, r"a is not a regular array", {"a": [[1, 2, 3], [1]]}),
    (ValueError, r"c has shape \(3, 4\).*\(2, 4\)", {"c": ones(3, 4)}),
    (ValueError, r"c has shape \(1, 2, 4\)", {"c": ones(1, 2, 4)}),
    (ValueError, r"bias has shape \(2,\)", {"bias": ones(2)}),
    (ValueError, r"bias has shape \(1,\)", {"bias": ones(1)}),
    (ValueError, r"bias has shape \(1, 4\)", {"bias": ones(1, 4)}),
    (ValueError, r"beta is 2 but there is no c", {"beta": 2}),
    (ValueError, r"activation.*'elu'", {"activation": "elu"}),
    (ValueError, r"activation.*\[\]", {"activation": []}),
    (ValueError, r"precision.*'low'", {"precision": "low"}),
    (TypeError, r"trans_a must be True or False, not 'N'", {"trans_a": "N"}),
    (TypeError, r"trans_b must be True or False, not 'C'", {"trans_b": "C"}),
    (TypeError, r"trans_out must be True or False, not 2", {"trans_out": 2}),
    (TypeError, r"trans_a must be True or False, not None", {"trans_a": None}),
    (TypeError, r"bias holds a value that does not fit int32", INTEGERS | {"bias": [2**40] * 4}),
    (ValueError, r"device.*'cuda'", {"device": "cuda"}),
    (ValueError, r"device.*'vulkan:-1'", {"device": "vulkan:-1"}),
    (ValueError, r"device.*0", {"device": 0}),
    (ValueError, r"out has shape \(2, 4\).*\(4, 2\)", {"trans_out": True}),
    (ValueError, r"out has shape \(2, 4\).*\(1, 4\)", {"a": ones(1, 3)}),
    (TypeError, r"a has the unsupported type object", {"a": ones(2, 3, dtype=object)}),
    (TypeError, r"b has the unsupported type <U1", {"b": ones(3, 4, dtype="U1")}),
    (TypeError, r"b has the unsupported type timedelta", {"b": ones(3, 4, dtype="m8[s]")}),
    (TypeError, r"a has the unsupported type", {"a": ones(2, 3, dtype=np.longdouble)}),
    (TypeError, r"dtype has the unsupported type", {"dtype": np.clongdouble}),
    (TypeError, r"a is a masked array", {"a": np.ma.masked_array(ones(2, 3))}),
    (TypeError, r"c is a masked array", {"c": np.ma.masked_array(ones(2, 4))}),
    (TypeError, r"dtype: cannot cast float32 to int32", {"dtype": "i4"}),
    (TypeError, r"out: cannot cast complex64 to float32", {"a": ones(2, 3, dtype="c8")}),
    (TypeError, r"c: cannot cast complex64 to float32", {"c": ones(2, 4, dtype="c8")}),
    (TypeError, r"bias: cannot cast float32 to int32", INTEGERS | {"bias": ones(4)}),
    (TypeError, r"alpha=0.5 does not fit int32", INTEGERS | {"alpha": 0.5}),
    (TypeError, r"alpha=2147483648 does not fit int32", INTEGERS | {"alpha": 2**31}),
    (TypeError, r"alpha=nan does not fit int32", INTEGERS | {"alpha": np.nan}),
    (TypeError, r"alpha=1j does not fit float32", {"alpha": 1j}),
    (TypeError, r"alpha=1e\+300 does not fit float32", {"alpha": 1e300}),
    (TypeError, r"beta=1j does not fit", {"c": ones(2, 4), "beta": 1j}),
    (TypeError, r"beta must be a scalar", {"beta": [1, 2]}),
    (TypeError, r"alpha has the unsupported type", {"alpha": "2"}),
    (TypeError, r"activation needs a real floating result", INTEGERS | {"activation": "relu"}),
]


@pytest.mark.parametrize("function", [tg.gemm, tg.explain], ids=["gemm", "explain"])
@pytest.mark.parametrize(("error", "message", "change"), BAD_CALLS, ids=range(len(BAD_CALLS)))
def test_bad_call(device, function, error, message, change):
    out = np.full((2, 4), 7, "f4")
    with pytest.raises(error, match=message):
        function(**{"a": ones(2, 3), "b": ones(3, 4), "out": out, "device": device} | change)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("error", "message", "out"),
    [
        (ValueError, "out is read-only", np.broadcast_to(ones(3, 3), (3, 3))),
        (ValueError, "out overlaps itself", as_strided(ones(9), (3, 3), (0, 4))),
        (ValueError, "out overlaps itself", as_strided(ones(9), (3, 3), (8, 4))),
        (ValueError, "out overlaps itself", as_strided(ones(99), (3, 3), (80, 40))),
        (ValueError, "out overlaps itself", as_strided(ones(99), (3, 3), (40, 2))),
        (TypeError, "out must be a NumPy array", [[0] * 3] * 3),
        (TypeError, "out is a masked array", np.ma.masked_array(ones(3, 3))),
    ],
)
def test_bad_out(error, message, out):
    with pytest.raises(error, match=message):
        tg.gemm(ones(3, 3), ones(3, 3), out=out)


def test_an_out_whose_axes_interleave_is_allowed(device):
    x = np.arange(9, dtype="f4").reshape(3, 3)
    out = as_strided(ones(99), (3, 3), (12, 8))
    assert_product(tg.gemm(x, x, out=out, device=device), x, x)


def test_out_is_refused_exactly_if_two_elements_share_a_byte():
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(2000):
        shape = rng.integers(1, 5, rng.integers(2, 6))
        strides = rng.integers(-90, 90, len(shape)) * rng.choice([1, 4])
        out = as_strided(np.zeros(4000, "f4")[2000:], shape, strides)
        offsets = np.sort(strides @ np.indices(shape).reshape(len(shape), -1))
        verdicts.append((np.diff(offsets) < 4).any())
        with pytest.raises(ValueError, match="overlaps") if verdicts[-1] else nullcontext():
            tg.explain(ones(shape[-2], 1), ones(1, shape[-1]), out=out)
    assert 500 < sum(verdicts) < 1500


@pytest.mark.parametrize("yes", [True, 1, np.True_, np.int8(1)], ids=repr)
def test_the_spellings_of_a_flag(yes):
    no = type(yes)(0)
    assert tg.gemm(ones(3, 2), ones(3, 4), trans_a=yes, trans_b=no, trans_out=yes).shape == (4, 2)


@pytest.mark.parametrize("side", [2**24, 2**40])
def test_a_result_too_large_is_refused_at_once(device, side):
    column = np.broadcast_to(np.float32(1), (side, 1))
    with pytest.raises(MemoryError):
        tg.gemm(column, column.T, device=device)
    assert tg.gemm([2.0], [3.0], device=device) == 6


def test_no_such_vulkan_device():
    with pytest.raises(tg.DeviceError, match="no device 'vulkan:99'"):
        tg.gemm([1.0], [1.0], device="vulkan:99")


TRY_A_PRODUCT = """
    try:
        print(tg.gemm(np.ones((2, 2), "f4"), np.ones(2, "f4"), device={!r}))
    except (ValueError, tg.DeviceError) as error:
        print(type(error).__name__, error)
"""


@pytest.mark.parametrize(
    "name", ["sse9", "neon" if "neon" not in tg.devices()[0].kernels else "amx"]
)
def test_an_instruction_set_that_the_cpu_lacks(name):
    printed = run_python(TRY_A_PRODUCT.format("cpu"), TILEGEMM_CPU_KERNEL=name)
    assert printed.startswith(f"ValueError TILEGEMM_CPU_KERNEL is '{name}', but this CPU runs only")


def test_an_unknown_vulkan_family():
    printed = run_python(TRY_A_PRODUCT.format("vulkan"), TILEGEMM_GPU_KERNEL="tensor")
    assert printed.startswith("ValueError TILEGEMM_GPU_KERNEL is 'tensor'")


def test_without_a_driver_the_cpu_still_works(tmp_path):
    program = "".join(TRY_A_PRODUCT.format(device) for device in ("vulkan", "cpu", "auto"))
    printed = run_python(program + "    print(len(tg.devices()))", VK_DRIVER_FILES=str(tmp_path))
    refusal, *rest = printed.splitlines()
    assert refusal.startswith("DeviceError")
    assert "install" in refusal
    assert rest == ["[2. 2.]", "[2. 2.]", "1"]

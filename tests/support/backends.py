"""The kernels under test. A missing GPU makes its tests fail, not skip."""

import contextlib
import functools
from typing import NamedTuple

import numpy as np
from reference import BFLOAT16

import tilegemm as tg
from tilegemm import _tilegemm


class Backend(NamedTuple):
    """A kernel that is forced. Each call through it checks that this kernel is the one to run."""

    device: str
    kernel: str

    def __str__(self):
        return f"{self.device}-{self.kernel}"

    @property
    def real(self):
        """A floating type that the kernel takes."""
        return np.dtype("f2" if self.kernel == "coopmat" else "f4")

    def takes(self, dtype):
        return self.kernel != "coopmat" or np.dtype(dtype) in matrix_unit_types()

    def select(self):
        if self.device == "cpu":
            _tilegemm.select_cpu_kernel(self.kernel)
        else:
            _tilegemm.select_gpu_kernel(self.kernel)

    def gemm(self, a, b, **options):
        self.explain(a, b, **options)
        return tg.gemm(a, b, device=self.device, **options)

    def explain(self, a, b, **options):
        plan = tg.explain(a, b, device=self.device, **options)
        multiplies_nothing = plan.kernel.startswith(("empty", "finish"))
        assert multiplies_nothing or plan.kernel.startswith(self.kernel), plan
        return plan


CPU_BACKENDS = [Backend("cpu", kernel) for kernel in _tilegemm.describe_cpu()["kernels"]]
# The families for weights take too few kinds of call for the general sweeps. They have their own.
GPU_BACKENDS = [
    Backend("vulkan", family)
    for family in _tilegemm.GPU_FAMILIES
    if family not in ("weights", "fragments")
]


@functools.cache
def matrix_unit_types():
    """Only bfloat16 is optional: on a device that lacks the others, their tests fail."""
    types = [np.dtype(code) for code in ("f2", "i1", "u1")]
    with contextlib.suppress(tg.DeviceError):
        x = np.ones((64, 64), BFLOAT16)
        types += [BFLOAT16] * tg.explain(x, x, device="vulkan").kernel.startswith("coopmat")
    return types


def resident(array):
    """A DeviceArray with the same values and, as far as a device allows, the same strides."""
    if array.size == 0 or any(stride % array.itemsize for stride in array.strides):
        return tg.to_device(array, "vulkan")
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    before = -sum(min(reach, 0) for reach in reaches)
    # One element more puts half of the views on unaligned addresses.
    before += array.itemsize * (array.size % 2)
    memory = np.zeros((before + sum(map(abs, reaches))) // array.itemsize + 1, array.dtype)
    np.ndarray(array.shape, array.dtype, memory, before, array.strides)[...] = array
    return tg.to_device(memory, "vulkan")._view(array.shape, array.strides, before)

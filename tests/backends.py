"""The kernels under test. A missing GPU makes its tests fail, not skip."""

from typing import NamedTuple

import numpy as np

import tilegemm as tg
from tilegemm import _tilegemm


class Backend(NamedTuple):
    device: str
    kernel: str

    def __str__(self):
        return f"{self.device}-{self.kernel}"

    def select(self):
        if self.device == "cpu":
            _tilegemm.select_cpu_kernel(self.kernel)
        else:
            _tilegemm.select_gpu_kernel(self.kernel)

    def gemm(self, a, b, **options):
        return tg.gemm(a, b, device=self.device, **options)

    def explain(self, a, b, **options):
        return tg.explain(a, b, device=self.device, **options)


CPU_BACKENDS = [Backend("cpu", kernel) for kernel in _tilegemm.describe_cpu()["kernels"]]
GPU_BACKENDS = [
    Backend("vulkan", family)
    for family in ("register", "coopmat", "gemv", "interleaved", "batched")
]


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

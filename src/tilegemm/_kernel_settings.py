"""The kernels that the environment asks for. It is read once, on import."""

import os

from tilegemm import _tilegemm

CPU_KERNEL = os.environ.get("TILEGEMM_CPU_KERNEL", "")
GPU_KERNEL = os.environ.get("TILEGEMM_GPU_KERNEL", "")


def apply() -> None:
    _tilegemm.select_cpu_kernel(CPU_KERNEL)
    _tilegemm.select_gpu_kernel(GPU_KERNEL)

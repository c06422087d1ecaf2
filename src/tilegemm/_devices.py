"""The list of devices."""

import contextlib
from typing import NamedTuple

from tilegemm import _tilegemm
from tilegemm._errors import DeviceError


class Device(NamedTuple):
    """A place where `gemm` can run."""

    id: str
    """What to pass as `device`: "cpu", "vulkan:0", ..."""
    name: str
    kind: str
    """One of "cpu", "discrete", "integrated", "virtual" and "software"."""
    kernels: tuple[str, ...]
    """The values that TILEGEMM_CPU_KERNEL or TILEGEMM_GPU_KERNEL may take here."""


def devices() -> list[Device]:
    """The CPU, then each Vulkan device, best first.

    >>> tilegemm.devices()[0].id
    'cpu'
    """
    cpu = _tilegemm.describe_cpu()
    found = [Device("cpu", cpu["name"], "cpu", tuple(cpu["kernels"]))]
    with contextlib.suppress(DeviceError):
        found += [
            Device(f"vulkan:{index}", gpu["name"], gpu["kind"], tuple(_tilegemm.gpu_kernels(gpu)))
            for index, gpu in enumerate(_tilegemm.describe_gpus())
        ]
    return found


def gpu_index(device: str | Device) -> int:
    index = _tilegemm.device_index(device)
    if index < 0:
        raise ValueError(f"device must be 'vulkan' or 'vulkan:N' here, not {device!r}")
    return index


def device_id(device: str | Device) -> str:
    """Either "cpu", or "vulkan:N" with its number."""
    return "cpu" if getattr(device, "id", device) == "cpu" else f"vulkan:{gpu_index(device)}"

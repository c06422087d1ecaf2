"""A matrix multiply for every numeric type, on any CPU and any Vulkan GPU."""

from tilegemm import _startup
from tilegemm._arrays.device_array import DeviceArray, empty, zeros
from tilegemm._arrays.packed import PackedMatrix, pack
from tilegemm._arrays.quantized import QuantizedMatrix, quantize
from tilegemm._arrays.to_device import to_device
from tilegemm._devices import Device, devices
from tilegemm._errors import DeviceError
from tilegemm._explain import Plan, explain
from tilegemm._threads import set_num_threads
from tilegemm._tilegemm import gemm, get_num_threads, synchronize
from tilegemm._version import __version__

__all__ = [
    "Device",
    "DeviceArray",
    "DeviceError",
    "PackedMatrix",
    "Plan",
    "QuantizedMatrix",
    "__version__",
    "devices",
    "empty",
    "explain",
    "gemm",
    "get_num_threads",
    "pack",
    "quantize",
    "set_num_threads",
    "synchronize",
    "to_device",
    "zeros",
]

_startup.configure()

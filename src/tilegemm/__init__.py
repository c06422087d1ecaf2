"""A matrix multiply for every numeric type, on any CPU and any Vulkan GPU."""

from tilegemm import _startup, nn
from tilegemm._accelerate import Acceleration, accelerate
from tilegemm._arrays.device_array import DeviceArray, empty, zeros
from tilegemm._arrays.packed import PackedMatrix, pack
from tilegemm._arrays.quantize import quantize
from tilegemm._arrays.quantized import QuantizedMatrix, concatenate
from tilegemm._arrays.to_device import to_device
from tilegemm._devices import Device, devices
from tilegemm._errors import DeviceError
from tilegemm._explain import Plan, explain
from tilegemm._functions.einsum import einsum
from tilegemm._functions.products import dot, matmul, tensordot, transpose
from tilegemm._integrations.gguf_file import GGUFModel, load_gguf
from tilegemm._threads import set_num_threads
from tilegemm._tilegemm import gemm, get_num_threads, synchronize
from tilegemm._version import __version__

__all__ = [
    "Acceleration",
    "Device",
    "DeviceArray",
    "DeviceError",
    "GGUFModel",
    "PackedMatrix",
    "Plan",
    "QuantizedMatrix",
    "__version__",
    "accelerate",
    "concatenate",
    "devices",
    "dot",
    "einsum",
    "empty",
    "explain",
    "gemm",
    "get_num_threads",
    "load_gguf",
    "matmul",
    "nn",
    "pack",
    "quantize",
    "set_num_threads",
    "synchronize",
    "tensordot",
    "to_device",
    "transpose",
    "zeros",
]

_startup.configure()

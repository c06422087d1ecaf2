"""The steps between the products of a transformer, so that a whole layer stays on its device.

Each takes NumPy arrays or DeviceArrays of any strides, in float32, float16 or bfloat16. It computes
in float32, and gives the type of its first argument.
"""

from tilegemm._tilegemm import attention, layer_norm, rms_norm, rope

__all__ = ["attention", "layer_norm", "rms_norm", "rope"]

"""Moves data between the host and the GPUs."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilegemm import _tilegemm
from tilegemm._arrays.device_array import DeviceArray, empty
from tilegemm._arrays.quantized import QuantizedMatrix
from tilegemm._devices import Device, device_id
from tilegemm._integrations import foreign


@overload
def to_device(x: QuantizedMatrix, device: str | Device = ...) -> QuantizedMatrix: ...  # type: ignore[overload-overlap]
@overload
def to_device(x: DeviceArray | ArrayLike, device: Literal["cpu"]) -> NDArray[Any]: ...  # type: ignore[overload-overlap]
@overload
def to_device(x: DeviceArray | ArrayLike, device: str | Device = ...) -> DeviceArray: ...
def to_device(x: Any, device: str | Device = "vulkan") -> Any:
    """Copies `x` to a GPU as a DeviceArray or, for "cpu", gives it as a NumPy array.

    A QuantizedMatrix stays one. What is already there is returned as it is.

    >>> on_gpu = tilegemm.to_device(numpy.eye(2, dtype="float32"), "vulkan")
    >>> tilegemm.to_device(on_gpu, "cpu")
    array([[1., 0.],
           [0., 1.]], dtype=float32)
    """
    target = device_id(device)
    if isinstance(x, (DeviceArray, QuantizedMatrix)) and x.device == target:
        return x
    if isinstance(x, QuantizedMatrix):
        through_host = "cpu" not in (x.device, target)
        return (x._moved_to("cpu") if through_host else x)._moved_to(target)
    on_host = foreign.as_numpy(x, "x")
    if target == "cpu":
        return on_host
    # Keeping a column-major matrix that way makes the upload a plain copy.
    if on_host.flags.f_contiguous and not on_host.flags.c_contiguous:
        return to_device(np.transpose(on_host), device).T
    on_gpu = empty(on_host.shape, on_host.dtype, device)
    _tilegemm.copy(on_host, on_gpu)
    return on_gpu

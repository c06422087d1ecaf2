"""Views other libraries' arrays as NumPy arrays.

A library is looked up among the modules already loaded: whoever holds its arrays has imported it.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilegemm._integrations import torch_tensors

# DLPack's device types that the CPU can read: its own memory, and CUDA's and ROCm's pinned memory.
_HOST_DEVICES = (1, 3, 11)
_MOST_AXES = 64
_SMALL_FRAME = 4096
_PLAIN_NUMBERS = frozenset([bool, int, float, complex, *np.sctypeDict.values()])


def is_instance(value: object, module: str, *names: str) -> bool:
    library = sys.modules.get(module)
    if library is not None:
        for name in names:
            if isinstance(value, getattr(library, name, ())):
                return True
    return False


def is_dask(value: object) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_xarray(value: object) -> bool:
    return is_instance(value, "xarray", "DataArray", "Variable")


def is_pandas(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame", "Series")


def as_numpy(value: Any, name: str) -> NDArray[Any]:
    """Shares `value`'s memory wherever its library allows, and refuses to lose what it means."""
    if type(value) is np.ndarray:
        return value
    if is_pandas(value):
        return _from_pandas(value)
    if torch_tensors.is_tensor(value):
        if value.device.type != "cpu":
            raise _not_on_host(name, value.device)
        return torch_tensors.for_reading(value, name)
    if is_xarray(value):
        return as_numpy(value.data, name)
    require_plain_numbers(value, name)
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "__dlpack_device__") and not is_instance(value, "tilegemm", "DeviceArray"):
        if value.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise _not_on_host(name, getattr(value, "device", "an accelerator"))
        if not hasattr(value, "__array__"):
            return np.from_dlpack(value)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None
    # A variable in a netCDF file, for one, reads as a masked array.
    require_plain_numbers(array, name)
    return np.asarray(array)


def require_plain_numbers(value: Any, name: str, depth: int = 0) -> None:
    cls = type(value)
    if cls is np.ndarray or cls in _PLAIN_NUMBERS:
        return
    if is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{name} is a masked array, and its mask would be lost; use .filled()")
    if hasattr(cls, "nnz"):
        raise TypeError(f"{name} is a sparse matrix; tilegemm multiplies only dense arrays")
    if is_xarray(value):
        require_plain_numbers(value.data, name, depth)
    elif is_dask(value):
        require_plain_numbers(value._meta, name, depth)
    elif _means_more_than_its_numbers(value):
        raise TypeError(
            f"{name} is a {cls.__name__}, whose units or own arithmetic would be lost; "
            "pass its plain numbers"
        )
    elif depth > 0 and is_instance(value, "tilegemm", "DeviceArray"):
        raise TypeError(f"{name} is a DeviceArray; download it with numpy.asarray")
    elif isinstance(value, Sequence) and not isinstance(value, (str, bytes, memoryview, range)):
        if depth == _MOST_AXES:
            raise ValueError(f"lists are nested more than {_MOST_AXES} deep")
        if not _PLAIN_NUMBERS.issuperset(map(type, value)):
            inner_name = name if depth else f"an element of {name}"
            for element in value:
                require_plain_numbers(element, inner_name, depth + 1)


def _means_more_than_its_numbers(value: Any) -> bool:
    """A type that takes over NumPy's arithmetic, as quantities do, decides what its product is."""
    cls = type(value)
    # The columns of data frames take it over only to keep their labels.
    is_column = hasattr(cls, "__arrow_c_stream__") or cls.__module__.partition(".")[0] == "pandas"
    if is_column:
        return False
    if getattr(cls, "__array_ufunc__", None) not in (None, np.ndarray.__array_ufunc__):
        return True
    return any(
        hasattr(cls, attribute) and getattr(value, attribute) is not None
        for attribute in ("unit", "units")
    )


def _not_on_host(name: str, device: object) -> TypeError:
    return TypeError(
        f"{name} is on {device}, which tilegemm cannot read; copy it to the CPU first, "
        "then use to_device for a Vulkan GPU"
    )


def _from_pandas(frame: Any) -> NDArray[Any]:
    """Nullable and mixed columns would otherwise come out as objects."""
    if frame.ndim == 1:
        return np.asarray(frame)
    # Asking for the columns' types takes longer than converting a small frame.
    if math.prod(frame.shape) <= _SMALL_FRAME and (array := frame.to_numpy()).dtype != object:
        return np.asarray(array)
    column_types = set(frame.dtypes)
    types = [getattr(dtype, "numpy_dtype", dtype) for dtype in column_types]
    if not types or not all(isinstance(t, np.dtype) and t.kind in "biufc" for t in types):
        return np.asarray(frame)
    # A missing value stays an object, and is refused as one.
    if not all(isinstance(t, np.dtype) for t in column_types) and frame.isna().to_numpy().any():
        return np.asarray(frame)
    return np.asarray(frame.to_numpy(np.result_type(*types)))

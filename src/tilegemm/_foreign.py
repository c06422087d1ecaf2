"""Views other libraries' arrays as NumPy arrays.

A library is looked up among the modules already loaded: whoever holds its arrays has imported it.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

# DLPack's device types that the CPU can read: its own memory, and CUDA's and ROCm's pinned memory.
_HOST_DEVICES = (1, 3, 11)


def _is_instance(value: object, module: str, name: str) -> bool:
    cls = getattr(sys.modules.get(module), name, None)
    return cls is not None and isinstance(value, cls)


def is_dask(a: object, b: object) -> bool:
    return "dask.array" in sys.modules and (
        _is_instance(a, "dask.array", "Array") or _is_instance(b, "dask.array", "Array")
    )


def as_numpy(value: Any, name: str) -> NDArray[Any]:
    """Shares `value`'s memory wherever its library allows."""
    if _is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{name} is a masked array, and its mask would be lost; use .filled()")
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if _is_instance(value, "torch", "Tensor"):
        return _from_torch(value, name)
    if hasattr(type(value), "nnz"):
        raise TypeError(f"{name} is a sparse matrix; tilegemm multiplies only dense arrays")
    if _is_instance(value, "pandas", "DataFrame"):
        return _from_pandas(value)
    if hasattr(value, "__dlpack_device__"):
        if value.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise _not_on_host(name, getattr(value, "device", "an accelerator"))
        if not hasattr(value, "__array__"):
            return np.from_dlpack(value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None


def _not_on_host(name: str, device: object) -> TypeError:
    return TypeError(
        f"{name} is on {device}, which tilegemm cannot read; copy it to the CPU first, "
        "then use to_device for a Vulkan GPU"
    )


def _from_torch(tensor: Any, name: str) -> NDArray[Any]:
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu":
        raise _not_on_host(name, tensor.device)
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} is a sparse tensor; tilegemm multiplies only dense arrays")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(
            f"{name} requires a gradient, which would be lost; use .detach() or torch.no_grad()"
        )
    # Negation and conjugation are lazy flags, which the memory alone does not show.
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.dtype == torch.bfloat16:
        import ml_dtypes

        return np.asarray(tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16))
    return np.asarray(tensor.numpy())


def _from_pandas(frame: Any) -> NDArray[Any]:
    """Nullable and mixed columns would otherwise come out as objects."""
    types = [getattr(dtype, "numpy_dtype", dtype) for dtype in set(frame.dtypes)]
    is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in types)
    array = np.asarray(frame)
    if array.dtype == object and types and is_numeric and not frame.isna().any(axis=None):
        return array.astype(np.result_type(*types))
    return array

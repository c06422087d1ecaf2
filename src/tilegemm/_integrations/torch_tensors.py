"""PyTorch's CPU tensors and types, as NumPy's. Whoever holds one has imported PyTorch."""

import importlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def tensor_class() -> Any:
    return getattr(sys.modules.get("torch"), "Tensor", ())


def is_tensor(value: object) -> bool:
    return isinstance(value, tensor_class())


def numpy_type(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    if name.startswith(("bfloat", "float8")):
        importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
    return np.dtype(name)


def for_reading(tensor: Any, name: str) -> NDArray[Any]:
    # Negation and conjugation are lazy flags, which the memory alone does not show.
    return _view(_detached(tensor, name).resolve_conj().resolve_neg())


def for_writing(tensor: Any) -> NDArray[Any]:
    if tensor.device.type != "cpu":
        raise TypeError(f"out is on {tensor.device}; only a CPU tensor can receive the result")
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("out is a lazily conjugated or negated view; pass the tensor behind it")
    return _view(_detached(tensor, "out"))


def note_write(tensor: Any) -> None:
    """A gradient that still needs the old values then fails, where it would have been wrong."""
    if not tensor.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def _detached(tensor: Any, name: str) -> Any:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} is a sparse tensor; tilegemm multiplies only dense arrays")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(
            f"{name} requires a gradient, which would be lost; use .detach() or torch.no_grad()"
        )
    return tensor.detach()


def _view(tensor: Any) -> NDArray[Any]:
    torch = sys.modules["torch"]
    # PyTorch will not hand over the types that NumPy has from ml_dtypes.
    if tensor.dtype == torch.bfloat16 or (tensor.is_floating_point() and tensor.itemsize == 1):
        bits = tensor.view(torch.int16 if tensor.itemsize == 2 else torch.int8)
        return np.asarray(bits.numpy().view(numpy_type(tensor.dtype)))
    return np.asarray(tensor.numpy())

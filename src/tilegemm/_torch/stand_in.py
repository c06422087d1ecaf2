"""What a model gets when it reads the `weight` of a converted layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from tilegemm._torch.weights import Weights

_LAYOUT_QUESTIONS = {
    *(
        "dtype",
        "device",
        "shape",
        "ndim",
        "layout",
        "size",
        "dim",
        "numel",
        "__len__",
        "element_size",
    ),
    *("requires_grad", "grad", "grad_fn", "is_leaf", "is_floating_point"),
    *("is_cpu", "is_cuda", "is_meta", "is_nested", "is_sparse"),
}
_WRITING_OPERATORS = frozenset(
    f"__{name}__" for name in ("set", "setitem", "iadd", "isub", "imul", "idiv", "itruediv", "ipow")
)


class StandIn(torch.Tensor):
    """A read-only tensor with no memory. Any use of its values works on a fresh copy of them."""

    weights: Weights

    def __new__(cls, weights: Weights) -> StandIn:  # noqa: PYI034
        shape = weights.matrix.shape[::-1]
        tensor = torch.Tensor._make_wrapper_subclass(cls, shape, dtype=weights.dtype, device="cpu")
        tensor.weights = weights
        return tensor

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name == "__get__":
            name = function.__self__.__name__  # type: ignore[attr-defined]
        if name in _LAYOUT_QUESTIONS:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        if name in ("data", "detach"):
            return args[0]
        if function is torch.nn.functional.linear and not kwargs and isinstance(args[1], cls):
            return args[1].weights.multiply(args[0], *args[2:])
        is_in_place = name in _WRITING_OPERATORS or (name.endswith("_") and name[0] != "_")
        first = args[0] if args else kwargs.get("tensor")
        if isinstance(first if is_in_place else kwargs.get("out"), cls):
            raise RuntimeError(
                "a converted layer's weight cannot be changed in place; assign layer.weight"
            )
        return cls.__torch_dispatch__(function, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # PyTorch refuses to write to an inference tensor later, or to a view of one. Such a write
        # would never reach the layer.
        with torch.inference_mode():
            args, kwargs = tree_map_only(
                cls, lambda w: w.weights.dense().clone(), (args, kwargs or {})
            )
        return function(*args, **kwargs)

"""What a model gets when it reads the `weight` of a converted layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map, tree_map_only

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
_READ_ONLY = "a converted layer's weight cannot be changed in place; assign layer.weight"


class StandIn(torch.Tensor):
    """A read-only tensor with no memory. Any use of its values works on a copy of them."""

    source: Weights | torch.Tensor
    """A layer's weights, or a view of a copy of them."""

    def __new__(cls, source: Weights | torch.Tensor) -> StandIn:  # noqa: PYI034
        shape = source.matrix.shape[::-1] if isinstance(source, Weights) else source.shape
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, shape, dtype=source.dtype, device=torch.device("cpu")
        )
        tensor.source = source
        return tensor

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__get__":
            name = function.__self__.__name__  # type: ignore[attr-defined]
        if name in _LAYOUT_QUESTIONS:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs or {})
        if name in ("data", "detach"):
            return args[0]
        if name == "__set__":
            raise RuntimeError(_READ_ONLY)
        is_linear = function is torch.nn.functional.linear and not kwargs
        if is_linear and isinstance(weights := getattr(args[1], "source", None), Weights):
            return weights.multiply(args[0], *args[2:])
        return cls.__torch_dispatch__(function, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """A write to a copy would never reach the layer, so it is refused, also through a view."""
        copies: list[torch.Tensor] = []

        def values_of(stand_in: StandIn) -> torch.Tensor:
            source = stand_in.source
            copies.append(source.dense() if isinstance(source, Weights) else source)
            return copies[-1]

        def guarded(result: Any) -> Any:
            if isinstance(result, np.ndarray):
                result.flags.writeable = False
            elif type(result) is torch.Tensor and result.layout == torch.strided:
                memory = result.untyped_storage().data_ptr()
                if any(memory == copy.untyped_storage().data_ptr() for copy in copies):
                    return cls(result)
            return result

        with torch.inference_mode(False):  # Otherwise the copies would not count their versions.
            args, kwargs = tree_map_only(cls, values_of, (args, kwargs or {}))
        versions = [copy._version for copy in copies]
        result = function(*args, **kwargs)
        if versions != [copy._version for copy in copies]:
            raise RuntimeError(_READ_ONLY)
        return tree_map(guarded, result)

"""Replaces the linear layers of a model."""

from typing import Any, TypeVar

import torch

from tilegemm._torch.linear import Linear
from tilegemm._torch.weights import Precision

_Model = TypeVar("_Model", bound=torch.nn.Module)


def convert(model: _Model, weights: str = "packed", *, precision: Precision = "full") -> _Model:
    """Replaces a model's ``torch.nn.Linear`` layers in place, freezes it, and returns it.

    `weights` and `precision` are as for `Linear`. A layer that may do more than multiply is left as
    it is: one of a subclass, or with hooks. If any layer cannot be converted, none is.
    """
    converted: dict[torch.nn.Module, Any] = {}
    for name, layer in model.named_modules():
        if _only_multiplies(layer):
            try:
                converted[layer] = Linear.from_module(layer, weights, precision=precision)  # type: ignore[arg-type]
            except (TypeError, ValueError) as error:
                raise type(error)(f"cannot convert {name or 'the layer'}: {error}") from None
    for parent in list(model.modules()):
        # `named_children` would name a layer that is used twice only once.
        for name, child in list(parent._modules.items()):
            if child in converted:
                setattr(parent, name, converted[child])
    result: _Model = converted.get(model, model)
    return result.requires_grad_(False)


def _only_multiplies(layer: torch.nn.Module) -> bool:
    has_hooks = layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer)
    return type(layer) is torch.nn.Linear and not has_hooks

"""Replaces the linear layers of a model."""

import collections
from typing import Any, TypeVar

import torch

from tilegemm._torch.linear import Linear, TiedLinear
from tilegemm._torch.weights import Precision

_Model = TypeVar("_Model", bound=torch.nn.Module)


def convert(model: _Model, weights: str = "packed", *, precision: Precision = "full") -> _Model:
    """Replaces a model's ``torch.nn.Linear`` layers in place, freezes it, and returns it.

    `weights` and `precision` are as for `Linear`. A layer that may do more than multiply is left as
    it is: one of a subclass, or with hooks or buffers. If any layer cannot be converted, none is.
    """
    owners = collections.Counter(
        id(parameter) for layer in model.modules() for parameter in layer.parameters(recurse=False)
    )
    converted: dict[torch.nn.Module, Any] = {}
    for name, layer in model.named_modules():
        if type(layer) is torch.nn.Linear and _only_multiplies(layer):
            try:
                converted[layer] = _converted(
                    layer, owners[id(layer.weight)] > 1, weights, precision
                )
            except (TypeError, ValueError) as error:
                raise type(error)(f"cannot convert {name or 'the layer'}: {error}") from None
    for parent in list(model.modules()):
        # `named_children` would name a layer that is used twice only once.
        for name, child in list(parent._modules.items()):
            if child in converted:
                setattr(parent, name, converted[child])
    result: _Model = converted.get(model, model)
    return result.requires_grad_(False)


def _only_multiplies(layer: torch.nn.Linear) -> bool:
    has_hooks = layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer)
    has_more = layer._buffers or layer._modules or layer._parameters.keys() != {"weight", "bias"}
    return not (has_hooks or has_more)


def _converted(layer: torch.nn.Linear, is_tied: bool, weights: str, precision: Precision) -> Linear:
    ours = (TiedLinear if is_tied else Linear).from_module(layer, weights, precision=precision)
    if isinstance(ours, TiedLinear):
        ours.tie(layer.weight)  # type: ignore[arg-type]
    ours.bias = layer.bias  # It too may be shared.
    # Libraries leave marks of their own on layers.
    vars(ours).update({key: value for key, value in vars(layer).items() if key not in vars(ours)})
    return ours

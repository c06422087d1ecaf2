"""A linear layer on packed or quantised weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tilegemm._torch.stand_in import StandIn
from tilegemm._torch.weights import Precision, Weights


class Linear(torch.nn.Module):
    """Like ``torch.nn.Linear``, for inference on the CPU. The result has the input's type.

    `weights` is "packed", which keeps their values, or a format that `tilegemm.quantize` makes.
    `precision` is as for `tilegemm.gemm`. A new layer holds zeros, ready for ``load_state_dict``.
    """

    __module__ = "tilegemm.torch"
    bias: torch.nn.Parameter | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        weights: str = "packed",
        precision: Precision = "full",
        dtype: torch.dtype | None = None,
    ) -> None:
        zeros = torch.zeros((), dtype=dtype).expand(out_features, in_features)
        zero_bias = torch.zeros(out_features, dtype=dtype) if bias else None
        self._start(Weights.of(zeros, weights, precision), zero_bias)

    @classmethod
    def from_module(
        cls,
        linear: torch.nn.Linear | Linear,
        weights: str = "packed",
        *,
        precision: Precision = "full",
    ) -> Linear:
        """Copies the weight and the bias of a layer."""
        layer = cls.__new__(cls)
        layer._start(Weights.of(linear.weight, weights, precision), linear.bias)
        return layer.train(linear.training)

    def _start(self, weights: Weights, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._weights = weights
        self.in_features, self.out_features = weights.matrix.shape
        copied = None if bias is None else torch.nn.Parameter(bias.detach().clone(), False)
        self.register_parameter("bias", copied)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return self._weights.multiply(input, self._parameters["bias"])

    @property
    def weight(self) -> torch.Tensor:
        """For models that read it. Its shape and type cost nothing, but its values cost a copy."""
        return StandIn(self._weights)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            self._weights = Weights.of(value, self._weights.layout, self._weights.precision)
            self.in_features, self.out_features = self._weights.matrix.shape
        else:
            super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, weights={self._weights.layout!r}"
        )

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """Behind ``to``, ``half`` and the like."""
        sample = fn(torch.empty(0, dtype=self._weights.dtype))
        if not sample.is_cpu:
            raise TypeError(f"tilegemm's Linear runs only on the CPU, not on {sample.device}")
        self._weights = self._weights.in_type(sample.dtype)
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call]

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self._weights.stored()
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        others, key = dict(state_dict), prefix + "weight"
        try:
            self._weights = self._weights.replaced(others.pop(key))
        except KeyError:
            missing_keys.append(key)
        except ValueError as error:
            error_msgs.append(f"{key}: {error}")
        super()._load_from_state_dict(
            others, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )


class TiedLinear(Linear):
    """Its weight is also another module's, such as an embedding's, and stays that parameter.

    Our copy of it is made again when PyTorch has seen it change.
    """

    __setattr__ = torch.nn.Module.__setattr__
    _apply = torch.nn.Module._apply
    _save_to_state_dict = torch.nn.Module._save_to_state_dict
    _load_from_state_dict = torch.nn.Module._load_from_state_dict

    def tie(self, weight: torch.nn.Parameter) -> None:
        self._parameters["weight"] = weight
        self._copied = self._stamp()

    @property
    def weight(self) -> Any:
        return self._parameters["weight"]

    def _stamp(self) -> tuple[int, ...]:
        weight = self.weight
        return id(weight), weight.data_ptr(), 0 if weight.is_inference() else weight._version

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self._copied != self._stamp():
            self._weights = Weights.of(self.weight, self._weights.layout, self._weights.precision)
            self._copied = self._stamp()
        return super().forward(input)

"""The weights of a linear layer, in one of our layouts."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import functools
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd.forward_ad import unpack_dual

import tilegemm
from tilegemm import _tilegemm
from tilegemm._arrays import formats
from tilegemm._integrations import torch_tensors

Precision = Literal["full", "fast"]
_FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
_numpy_type = functools.cache(torch_tensors.numpy_type)


def _share_pytorchs_threads() -> None:
    library = ctypes.CDLL(torch._C.__file__)
    # A build without OpenMP has no threads that spin.
    with contextlib.suppress(AttributeError):
        functions = library.GOMP_parallel, library.omp_get_thread_num
        _tilegemm.set_openmp(*(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in functions))


_share_pytorchs_threads()


def _as_tensor(array: NDArray[Any], dtype: torch.dtype) -> torch.Tensor:
    if dtype is torch.bfloat16:  # PyTorch does not know NumPy's.
        return torch.from_numpy(array.view(np.int16)).view(dtype)
    return torch.from_numpy(array)


@dataclasses.dataclass(frozen=True)
class Weights:
    matrix: tilegemm.PackedMatrix | tilegemm.QuantizedMatrix
    """Inputs by outputs."""
    dtype: torch.dtype
    precision: Precision

    @classmethod
    def of(cls, weight: torch.Tensor, layout: str, precision: Precision) -> Weights:
        if precision not in ("full", "fast"):
            raise ValueError(f"precision must be 'full' or 'fast', not {precision!r}")
        if not weight.is_cpu or weight.dtype not in _FLOATS:
            raise TypeError(
                f"the weight must be real floats on the CPU, not {weight.dtype} on {weight.device}"
            )
        if layout != "packed":
            formats.find(layout, "weights is", "it must be 'packed' or one of", formats.WRITTEN)
        # A weight that is itself converted hands over a plain copy.
        is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter)
        values = torch_tensors.for_reading(
            weight.detach() if is_plain else weight.clone(), "the weight"
        )
        if layout == "packed":
            return cls(tilegemm.pack(values.T), weight.dtype, precision)
        return cls(tilegemm.quantize(values, format=layout).T, weight.dtype, precision)

    @property
    def layout(self) -> str:
        return self.matrix.format if isinstance(self.matrix, tilegemm.QuantizedMatrix) else "packed"

    def multiply(self, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        self._check(x)
        is_autocast = torch.is_autocast_enabled("cpu") and x.dtype != torch.float64
        dtype = torch.get_autocast_dtype("cpu") if is_autocast else x.dtype
        threads = torch.get_num_threads()
        y = _tilegemm.linear(x, self.matrix, bias, _numpy_type(dtype), self.precision, threads)
        return _as_tensor(y, dtype)

    def _check(self, x: torch.Tensor) -> None:
        if x.dtype not in _FLOATS or x.is_nested:
            raise TypeError(f"the input must be a regular tensor of real floats, not {x.type()}")
        if x.shape[-1:] != self.matrix.shape[:1]:
            raise ValueError(
                f"the input has shape {tuple(x.shape)}, but the layer takes "
                f"{self.matrix.shape[0]} features"
            )
        has_tangent = unpack_dual(x).tangent is not None  # type: ignore[no-untyped-call]
        if has_tangent or (x.requires_grad and torch.is_grad_enabled()):
            raise TypeError(
                "the input requires a gradient, but tilegemm's Linear is only for inference; "
                "call it under torch.no_grad()"
            )
        # A trace would hold this one result as a constant.
        if torch._C._get_tracing_state():
            raise RuntimeError("tilegemm's Linear cannot be traced; trace the original model")

    def dense(self) -> torch.Tensor:
        """A copy, outputs by inputs."""
        if isinstance(self.matrix, tilegemm.QuantizedMatrix):
            return torch.from_numpy(self.matrix.T.dequantize()).to(self.dtype)
        return _as_tensor(np.asarray(self.matrix.T), self.dtype)

    def in_type(self, dtype: torch.dtype) -> Weights:
        if self.layout == "packed" and dtype != self.dtype:
            return self.of(self.dense().to(dtype), "packed", self.precision)
        return dataclasses.replace(self, dtype=dtype)

    def stored(self) -> torch.Tensor:
        """For a state_dict. Blocks are kept as bytes, since rounding them again could change them.

        Their three axes make any layer that expects plain weights refuse them.
        """
        if isinstance(self.matrix, tilegemm.PackedMatrix):
            return self.dense()
        return torch.from_numpy(self.matrix.T._blocks()).reshape(self._shape_of_blocks())

    def _shape_of_blocks(self) -> tuple[int, ...]:
        (inputs, outputs), format = self.matrix.shape, formats.IN_GGUF[self.layout]
        return outputs, -(-inputs // format.length), format.block_bytes

    def replaced(self, value: torch.Tensor) -> Weights:
        """From what `stored` gives, or from the weight of a torch.nn.Linear."""
        is_blocks = value.dtype == torch.uint8 and self.layout != "packed"
        shape = self._shape_of_blocks() if is_blocks else self.matrix.shape[::-1]
        if value.shape != shape:
            raise ValueError(f"it has shape {tuple(value.shape)} but must have {shape}")
        if not is_blocks:
            return self.of(value.to("cpu", self.dtype), self.layout, self.precision)
        blocks, format = value.cpu().flatten(1).numpy(), formats.IN_GGUF[self.layout]
        matrix = tilegemm.QuantizedMatrix._from_blocks(blocks, format, self.matrix.shape[0])
        return dataclasses.replace(self, matrix=matrix.T)

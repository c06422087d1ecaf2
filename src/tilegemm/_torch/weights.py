"""The weights of a linear layer, in one of our layouts."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

import tilegemm
from tilegemm import _tilegemm
from tilegemm._arrays import formats
from tilegemm._integrations import torch_tensors

Precision = Literal["full", "fast"]
_FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
_NUMPY_TYPES = {torch.float32: np.dtype("f4")}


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
        # A weight that is itself converted hands over a plain copy.
        values = torch_tensors.for_reading(weight.detach().view(weight.shape), "the weight")
        if layout == "packed":
            return cls(tilegemm.pack(values.T), weight.dtype, precision)
        return cls(tilegemm.quantize(values, format=layout).T, weight.dtype, precision)

    @property
    def layout(self) -> str:
        return self.matrix.format if isinstance(self.matrix, tilegemm.QuantizedMatrix) else "packed"

    def multiply(self, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        dtype = x.dtype
        if dtype not in _NUMPY_TYPES:
            if dtype not in _FLOATS:
                raise TypeError(f"the input must be real floats, not {dtype}")
            _NUMPY_TYPES[dtype] = torch_tensors.numpy_type(dtype)
        if x.requires_grad and torch.is_grad_enabled():
            raise TypeError(
                "the input requires a gradient, but tilegemm's Linear is only for inference; "
                "call it under torch.no_grad()"
            )
        # A trace would hold this one result as a constant.
        if torch._C._get_tracing_state():
            raise RuntimeError("tilegemm's Linear cannot be traced; trace the original model")
        threads = torch.get_num_threads()
        y = _tilegemm.linear(x, self.matrix, bias, _NUMPY_TYPES[dtype], self.precision, threads)
        return _as_tensor(y, dtype)

    def dense(self) -> torch.Tensor:
        """A copy, outputs by inputs."""
        if isinstance(self.matrix, tilegemm.QuantizedMatrix):
            return torch.from_numpy(self.matrix.T.dequantize()).to(self.dtype)
        return _as_tensor(np.asarray(self.matrix.T), self.dtype)

    def in_type(self, dtype: torch.dtype) -> Weights:
        if self.layout == "packed" and dtype != self.dtype:
            return self.of(self.dense().to(dtype), "packed", self.precision)
        return dataclasses.replace(self, dtype=dtype)

    def stored(self) -> tuple[str, torch.Tensor]:
        """A name and a value for a state_dict. Rounding the weights again could change them."""
        if isinstance(self.matrix, tilegemm.QuantizedMatrix):
            return f"weight_{self.layout}", torch.from_numpy(self.matrix.T._blocks())
        return "weight", self.dense()

    def replaced(self, name: str, value: torch.Tensor) -> Weights:
        """From what `stored` gives, or from the "weight" of a torch.nn.Linear."""
        inputs, outputs = self.matrix.shape
        format = None if name == "weight" else formats.IN_GGUF[self.layout]
        shape = outputs, inputs if format is None else format.row_bytes(inputs)
        if value.shape != shape:
            raise ValueError(f"{name} has shape {tuple(value.shape)} but must have {shape}")
        if format is None:
            return self.of(value.to("cpu", self.dtype), self.layout, self.precision)
        if value.dtype != torch.uint8:
            raise ValueError(f"{name} has the type {value.dtype} but must be bytes")
        matrix = tilegemm.QuantizedMatrix._from_blocks(value.cpu().numpy(), format, inputs)
        return dataclasses.replace(self, matrix=matrix.T)

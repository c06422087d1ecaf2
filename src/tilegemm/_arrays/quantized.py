"""Weights in GGUF's Q8_0: blocks of 32 int8 values that share a scale."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilegemm import _stored, _tilegemm
from tilegemm._arrays import scale_loss
from tilegemm._arrays.device_array import DeviceArray, empty
from tilegemm._integrations import foreign

BLOCK = _tilegemm.SCALE_BLOCK
_GGUF_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", BLOCK)])


class QuantizedMatrix(_tilegemm.QuantizedWeights):
    """A matrix, or a stack of them, in Q8_0. Make one with `quantize` or `from_gguf`."""

    __slots__ = ("__weakref__",)
    __module__ = "tilegemm"
    __array_ufunc__ = None  # Sends `ndarray @ q` to __rmatmul__.

    @classmethod
    def _from_planes(
        cls, values: NDArray[np.int8], scales: NDArray[Any], is_transposed: bool = False
    ) -> QuantizedMatrix:
        """For planes from outside, whose scales nobody has checked."""
        weights = cls._of(values, scales, is_transposed)
        if not np.isfinite(scales).all():
            raise ValueError("these Q8_0 weights are damaged: a scale is NaN or infinite")
        return weights

    @classmethod
    def from_gguf(cls, tensor: Any) -> QuantizedMatrix:
        """Copies a Q8_0 tensor of a ``gguf.GGUFReader``. Its shape is the reverse of GGUF's."""
        if not hasattr(tensor, "tensor_type"):
            raise TypeError(
                f"from_gguf takes one of GGUFReader.tensors, not {type(tensor).__name__}"
            )
        kind = getattr(tensor.tensor_type, "name", tensor.tensor_type)
        if kind != "Q8_0":
            raise ValueError(f"tensor {tensor.name!r} has type {kind}, and only Q8_0 is supported")
        # Writers disagree on whether such a file's scales are swapped too.
        if not np.asarray(tensor.shape).dtype.isnative:
            raise ValueError(f"tensor {tensor.name!r} comes from a file of the other byte order")
        shape = tuple(int(length) for length in reversed(tensor.shape))
        data = np.ascontiguousarray(tensor.data).reshape(-1).view(np.uint8)
        expected = math.prod(shape) // BLOCK * _GGUF_BLOCK.itemsize
        if not shape or shape[-1] % BLOCK:
            raise ValueError(
                f"tensor {tensor.name!r} has shape {shape}, "
                f"whose rows are not whole blocks of {BLOCK}"
            )
        if data.size != expected:
            raise ValueError(
                f"tensor {tensor.name!r} has {data.size} bytes, "
                f"but Q8_0 of shape {shape} takes {expected}"
            )
        blocks = data.view(_GGUF_BLOCK).reshape(*shape[:-1], shape[-1] // BLOCK)
        scales = np.array(blocks["scale"], np.float16, order="C")
        return cls._from_planes(np.array(blocks["values"], order="C").reshape(shape), scales)

    def to_gguf(self) -> NDArray[np.uint8]:
        """The bytes that ``gguf.quants.quantize`` gives, with the scales rounded to float16."""
        if self._is_transposed:
            raise ValueError("GGUF's blocks run along the last axis; call to_gguf before .T")
        blocks = np.empty(self._scales.shape, _GGUF_BLOCK)
        with np.errstate(over="ignore"):
            blocks["scale"] = np.asarray(self._scales)
        if not np.isfinite(blocks["scale"]).all():
            raise ValueError("a scale is past the range of float16, in which GGUF stores it")
        if self.scale_dtype != np.float16 and scale_loss.is_possible(blocks["scale"]):
            on_host = self._of(np.asarray(self._values), np.asarray(self._scales), False)
            if scale_loss.is_serious(on_host.dequantize(), on_host._values, blocks["scale"]):
                raise ValueError("the scales are too small for float16, in which GGUF stores them")
        blocks["values"] = np.asarray(self._values).reshape(*blocks.shape, BLOCK)
        return blocks.view(np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        stored: tuple[int, ...] = self._values.shape
        return (*stored[:-2], stored[-1], stored[-2]) if self._is_transposed else stored

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return int(self._values.nbytes + self._scales.nbytes)

    @property
    def scale_dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._scales.dtype
        return dtype

    @property
    def device(self) -> str:
        return self._values.device if isinstance(self._values, DeviceArray) else "cpu"

    @property
    def mT(self) -> QuantizedMatrix:
        """A view with the last two axes swapped."""
        return QuantizedMatrix._of(self._values, self._scales, not self._is_transposed)

    @property
    def T(self) -> QuantizedMatrix:
        """The transposed view of a single matrix."""
        if self.ndim > 2:
            raise ValueError(f"T would reverse all the axes of {self.shape}; use mT")
        return self.mT

    def dequantize(self) -> Any:
        """The weights as float32: a NumPy array, or a DeviceArray if they are on a GPU."""
        if isinstance(self._values, DeviceArray):
            floats = empty(self._values.shape, np.float32, self.device)
            _tilegemm.copy(self.mT if self._is_transposed else self, floats)
            return floats.mT if self._is_transposed else floats
        blocks = self._values.reshape(*self._scales.shape, BLOCK)
        on_host = (blocks * self._scales.astype(np.float32)[..., None]).reshape(self._values.shape)
        return on_host.swapaxes(-1, -2) if self._is_transposed else on_host

    @property
    def _has_whole_rows(self) -> bool:
        return self.ndim - self._is_transposed >= 2

    def __getitem__(self, rows: Any) -> QuantizedMatrix:
        """Takes from the first axis: a view for an integer or slice, a copy for an index array."""
        if not self._has_whole_rows or isinstance(rows, tuple):
            raise IndexError(
                "a QuantizedMatrix is indexed only by rows, before .T, to keep its blocks whole"
            )
        planes = self._values, self._scales
        if isinstance(rows, (slice, int, np.integer)) and not isinstance(rows, bool):
            values, scales = (plane[rows] for plane in planes)
        else:
            positions = _positions(rows, len(self))
            values, scales = (_take(plane, positions) for plane in planes)
        return QuantizedMatrix._of(values, scales, self._is_transposed)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[QuantizedMatrix]:
        # Python would take the IndexError of the first row for the end.
        if not self._has_whole_rows:
            raise TypeError("only whole blocks can be iterated over, before .T; call dequantize()")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[QuantizedMatrix]:
        return reversed(list(self))

    def __matmul__(self, other: Any) -> Any:
        return _tilegemm.gemm(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _tilegemm.gemm(other, self)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "a QuantizedMatrix serves only as gemm's a or b; call dequantize() for an array"
        )

    def __copy__(self) -> QuantizedMatrix:
        return self  # Nothing can change it.

    def __deepcopy__(self, memo: object) -> QuantizedMatrix:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if self.device != "cpu":
            raise TypeError("weights on a GPU cannot be pickled; pickle to_device(q, 'cpu')")
        parts = self._values, self._scales, self._is_transposed
        return _stored.load_quantized, _stored.store(parts, protocol)

    def __repr__(self) -> str:
        layout = f"shape={self.shape}, scale_dtype={self.scale_dtype}"
        return f"QuantizedMatrix({layout}, device={self.device!r})"


def _positions(rows: ArrayLike, length: int) -> NDArray[np.intp]:
    positions = foreign.as_numpy(rows, "the index")
    if positions.dtype == bool and positions.shape == (length,):
        return np.flatnonzero(positions)
    if positions.size and positions.dtype.kind not in "iu":
        raise IndexError(f"rows are chosen by integers or by {length} booleans, not by {rows!r}")
    if positions.size and not -length <= int(positions.min()) <= int(positions.max()) < length:
        raise IndexError(f"an index is out of bounds for {length} rows")
    return positions.astype(np.intp)


def _take(plane: NDArray[Any] | DeviceArray, positions: NDArray[np.intp]) -> Any:
    if not isinstance(plane, DeviceArray):
        return np.ascontiguousarray(plane[positions])
    taken = empty((*positions.shape, *plane.shape[1:]), plane.dtype, plane.device)
    for place, position in np.ndenumerate(positions):
        taken[place] = plane[position]
    return taken


def quantize(w: ArrayLike, scale_dtype: DTypeLike = np.float16) -> QuantizedMatrix:
    """Rounds `w` to Q8_0, in blocks of 32 along its last axis, exactly as GGUF does.

    >>> q = tilegemm.quantize(numpy.full((2, 32), 127.0))
    >>> q
    QuantizedMatrix(shape=(2, 32), scale_dtype=float16, device='cpu')
    >>> numpy.ones(32, "float32") @ q.T
    array([4064., 4064.], dtype=float32)
    """
    weights = foreign.as_numpy(w, "w")
    scale_type = np.dtype(scale_dtype)
    if scale_type not in (np.float16, np.float32):
        raise ValueError(f"scale_dtype must be float16 or float32, not {scale_type}")
    if weights.dtype.kind == "c":
        raise TypeError(f"w has the type {weights.dtype}, but Q8_0 holds only real numbers")
    if weights.ndim == 0 or weights.shape[-1] % BLOCK:
        raise ValueError(
            f"w has shape {weights.shape}, but its last axis must be a multiple of {BLOCK}"
        )
    values = np.empty(weights.shape, np.int8)
    scales = np.empty((*weights.shape[:-1], weights.shape[-1] // BLOCK), scale_type)
    for matrix in np.ndindex(weights.shape[:-2]):
        _tilegemm.quantize_rows(*np.atleast_2d(weights[matrix], values[matrix], scales[matrix]))
    if not np.isfinite(scales).all():
        if np.isnan(scales).any():
            raise ValueError("w holds NaN, infinity or a value past the range of float32")
        raise ValueError(
            "w holds a value too large for a float16 scale; pass scale_dtype=numpy.float32"
        )
    for matrix in np.ndindex(weights.shape[:-2]):
        if scale_loss.is_possible(scales[matrix]) and scale_loss.is_serious(
            weights[matrix], values[matrix], scales[matrix]
        ):
            remedy = "pass scale_dtype=numpy.float32" if scale_type == np.float16 else "scale it up"
            raise ValueError(
                f"w is too small for {scale_type} scales, and would lose over 1%; {remedy}"
            )
    return QuantizedMatrix._of(values, scales, False)

"""Quantised weights: blocks of small integers that share a scale."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilegemm import _stored, _tilegemm
from tilegemm._arrays import scale_loss
from tilegemm._arrays.device_array import DeviceArray, empty
from tilegemm._integrations import foreign, gguf

_, BLOCK, _ = _tilegemm.BLOCK_FORMATS["Q8_0", np.dtype(np.float16)]


class QuantizedMatrix(_tilegemm.QuantizedWeights):
    """A matrix, or a stack of them, in Q8_0. Make one with `quantize` or `from_gguf`."""

    __slots__ = ()
    __module__ = "tilegemm"

    @classmethod
    def _from_planes(cls, values: Any, scales: Any, *layout: Any) -> QuantizedMatrix:
        """For planes from outside, whose scales nobody has checked."""
        weights = cls._of(values, scales, *layout)
        if not np.isfinite(scales).all():
            raise ValueError("these weights are damaged: a scale is NaN or infinite")
        return weights

    @classmethod
    def from_gguf(cls, tensor: Any) -> QuantizedMatrix:
        """Copies a Q8_0 tensor of a ``gguf.GGUFReader``. Its shape is the reverse of GGUF's."""
        values, scales, name = gguf.read_tensor(tensor)
        return cls._from_planes(values, scales, False, name)

    def _with_planes(self, values: Any, scales: Any) -> QuantizedMatrix:
        return self._of(values, scales, self._is_transposed, self._format)

    def to_gguf(self) -> NDArray[np.uint8]:
        """The bytes that ``gguf.quants.quantize`` gives, with the scales rounded to float16."""
        if self._is_transposed:
            raise ValueError("GGUF's blocks run along the last axis; call to_gguf before .T")
        values = np.asarray(self._values)
        with np.errstate(all="ignore"):
            scales = np.asarray(self._scales).astype(np.float16)
        if not np.isfinite(scales).all():
            raise ValueError("a scale is past the range of float16, in which GGUF stores it")
        if (
            self.scale_dtype != np.float16
            and scale_loss.is_possible(scales)
            and scale_loss.is_serious(np.asarray(self.dequantize()), values, scales)
        ):
            raise ValueError("the scales are too small for float16, in which GGUF stores them")
        return gguf.join_planes(values, scales, self._format)

    @property
    def nbytes(self) -> int:
        return int(self._values.nbytes + self._scales.nbytes)

    @property
    def scale_dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._scales.dtype
        return dtype

    @property
    def mT(self) -> QuantizedMatrix:
        """A view with the last two axes swapped."""
        return self._of(self._values, self._scales, not self._is_transposed, self._format)

    @property
    def T(self) -> QuantizedMatrix:
        """The transposed view of a single matrix."""
        if self.ndim > 2:
            raise ValueError(f"T would reverse all the axes of {self.shape}; use mT")
        return self.mT

    def dequantize(self) -> Any:
        """The weights as float32: a NumPy array, or a DeviceArray if they are on a GPU."""
        if self._is_transposed:
            return self.mT.dequantize().transpose(*range(self.ndim - 2), -1, -2)
        floats = (
            np.empty(self.shape, np.float32)
            if self.device == "cpu"
            else empty(self.shape, np.float32, self.device)
        )
        _tilegemm.copy(self, floats)
        return floats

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
        return self._with_planes(values, scales)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[QuantizedMatrix]:
        # Python would take the IndexError of the first row for the end.
        if not self._has_whole_rows:
            raise TypeError("only whole blocks can be iterated over, before .T; call dequantize()")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[QuantizedMatrix]:
        return reversed(list(self))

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
        rows, *planes = np.atleast_2d(weights[matrix], values[matrix], scales[matrix])
        _tilegemm.quantize_rows(rows, QuantizedMatrix._of(*planes, False))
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

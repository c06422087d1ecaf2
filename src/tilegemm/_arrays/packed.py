"""A right operand laid out once for many CPU calls."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilegemm import _stored, _tilegemm
from tilegemm._arrays.aligned import CACHE_LINE, aligned_empty
from tilegemm._integrations import foreign


class PackedMatrix(_tilegemm.PackedWeights):
    """A matrix in the panels that the CPU's kernels read. Make one with `pack`."""

    __slots__ = ()
    __module__ = "tilegemm"

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._panels.dtype

    @property
    def nbytes(self) -> int:
        return self._panels.nbytes

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a PackedMatrix cannot become a NumPy array without a copy")
        matrix = np.empty(self.shape, self.dtype)
        _tilegemm.copy(self, matrix)
        return matrix if dtype is None else matrix.astype(dtype, copy=False)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _stored.load_packed, _stored.store((self._panels, self.shape[1]), protocol)

    def _for_this_cpu(self) -> PackedMatrix:
        """Stored panels may have been cut for other kernels, and may lie anywhere in memory."""
        has_our_width = self._panels.shape[2] == _panel_width(self.dtype, self.shape[1])
        is_aligned = self._panels.ctypes.data % CACHE_LINE == 0
        return self if has_our_width and is_aligned else pack(self)

    def __repr__(self) -> str:
        return f"PackedMatrix(shape={self.shape}, dtype={self.dtype})"


def _panel_width(dtype: np.dtype[Any], cols: int) -> int:
    """That of the kernels, unless the matrix is so narrow that most of it would be padding."""
    return min(_tilegemm.panel_cols(dtype), 1 << max(cols - 1, 0).bit_length())


def pack(b: ArrayLike) -> PackedMatrix:
    """Copies a K by N matrix into the layout in which ``x @ b`` reads it fastest on this CPU.

    For weights stored N by K, as a linear layer's are, pack ``w.T``.

    >>> packed = tilegemm.pack(numpy.eye(3, 2, dtype="float32"))
    >>> packed
    PackedMatrix(shape=(3, 2), dtype=float32)
    >>> numpy.float32([1, 2, 3]) @ packed
    array([1., 2.], dtype=float32)
    """
    matrix = foreign.as_numpy(b, "b")
    if matrix.ndim != 2:
        raise ValueError(f"b must be a matrix, but has shape {matrix.shape}")
    rows, cols = matrix.shape
    width = _panel_width(matrix.dtype, cols)
    shape = (-(-cols // width), rows, width)
    dtype = matrix.dtype if matrix.dtype.isnative else matrix.dtype.newbyteorder()
    panels = aligned_empty(shape, dtype)
    panels[-1:].view(np.uint8)[...] = 0
    packed = PackedMatrix._of(panels, cols)
    _tilegemm.copy(matrix, packed)
    return packed

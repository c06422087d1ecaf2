"""A right operand laid out once for many CPU calls."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilegemm import _foreign, _stored, _tilegemm

_CACHE_LINE = 64


class PackedMatrix(_tilegemm.PackedWeights):
    """A matrix in the panels that the CPU's kernels read. Make one with `pack`."""

    __slots__ = ("__weakref__",)
    __module__ = "tilegemm"
    __array_ufunc__ = None  # Sends `ndarray @ p` to __rmatmul__.
    ndim = 2

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._panels.dtype

    @property
    def nbytes(self) -> int:
        return self._panels.nbytes

    def __matmul__(self, other: Any) -> Any:
        return _tilegemm.gemm(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _tilegemm.gemm(other, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a PackedMatrix cannot become a NumPy array without a copy")
        matrix = np.empty(self.shape, self.dtype if dtype is None else dtype)
        for in_matrix, in_panels in _matching_views(matrix, self._panels):
            in_matrix[...] = in_panels
        return matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return _stored.load_packed, (_stored.VERSION, _stored.store(np.asarray(self)))

    def __repr__(self) -> str:
        return f"PackedMatrix(shape={self.shape}, dtype={self.dtype})"


def _matching_views(
    matrix: NDArray[Any], panels: NDArray[Any]
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """The whole panels and any last partial one, each as it lies in both layouts."""
    _, rows, width = panels.shape
    whole, rest = divmod(matrix.shape[1], width)
    split = matrix[:, : whole * width].reshape(rows, whole, width).swapaxes(0, 1)
    return [(split, panels[:whole]), (matrix[None, :, whole * width :], panels[whole:, :, :rest])][
        : 1 + (rest > 0)
    ]


def pack(b: ArrayLike) -> PackedMatrix:
    """Copies a K by N matrix into the layout in which ``x @ b`` reads it fastest on this CPU.

    For weights stored N by K, as a linear layer's are, pack ``w.T``.

    >>> packed = tilegemm.pack(numpy.eye(3, 2, dtype="float32"))
    >>> packed
    PackedMatrix(shape=(3, 2), dtype=float32)
    >>> numpy.float32([1, 2, 3]) @ packed
    array([1., 2.], dtype=float32)
    """
    matrix = _foreign.as_numpy(b, "b")
    width = _tilegemm.panel_cols(matrix.dtype)
    if matrix.ndim != 2:
        raise ValueError(f"b must be a matrix, but has shape {matrix.shape}")
    rows, cols = matrix.shape
    shape = (-(-cols // width), rows, width)
    size = math.prod(shape) * matrix.itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    dtype = matrix.dtype if matrix.dtype.isnative else matrix.dtype.newbyteorder()
    panels: NDArray[Any] = np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    for in_matrix, in_panels in _matching_views(matrix, panels):
        in_panels[...] = in_matrix
    return PackedMatrix(panels, cols)

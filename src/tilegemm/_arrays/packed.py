"""A right operand laid out once for many calls."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilegemm import _stored, _tilegemm
from tilegemm._arrays.aligned import CACHE_LINE, aligned_empty
from tilegemm._arrays.device_array import DeviceArray, empty
from tilegemm._devices import Device, device_id
from tilegemm._integrations import foreign

_GPU_LINE_STEP = 8  # Lines that start on multiples of this can be read with the widest loads.


class PackedMatrix(_tilegemm.PackedWeights):
    """A matrix in the layout that a device's kernels read fastest. Make one with `pack`."""

    __slots__ = ()
    __module__ = "tilegemm"

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._memory.dtype
        return dtype

    @property
    def nbytes(self) -> int:
        return int(self._memory.nbytes)

    @property
    def T(self) -> PackedMatrix:
        """The transposed view."""
        return self._of(self._memory, self._cols, not self._is_transposed)

    mT = T

    def _dense(self) -> Any:
        """As an ordinary array on the same device. On a GPU it is a view, not to be handed out."""
        if self.device == "cpu":
            return np.asarray(self)
        return self._memory.T if self._is_transposed else self._memory

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a PackedMatrix cannot become a NumPy array without a copy")
        matrix = np.empty(self.shape, self.dtype)
        _tilegemm.copy(self, matrix)
        return matrix if dtype is None else matrix.astype(dtype, copy=False)

    def __copy__(self) -> PackedMatrix:
        return self  # Nothing can change it.

    def __deepcopy__(self, memo: object) -> PackedMatrix:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if self.device != "cpu":
            raise TypeError("weights on a GPU cannot be pickled; pickle pack(packed, 'cpu')")
        parts = self._memory, self._cols, self._is_transposed
        return _stored.load_packed, _stored.store(parts, protocol)

    def _for_this_cpu(self) -> PackedMatrix:
        """Stored panels may have been cut for other kernels, and may lie anywhere in memory."""
        has_our_width = self._memory.shape[2] == _panel_width(self.dtype, self.shape[1])
        is_aligned = self._memory.ctypes.data % CACHE_LINE == 0
        return self if has_our_width and is_aligned else pack(self)

    def __repr__(self) -> str:
        place = "" if self.device == "cpu" else f", device={self.device!r}"
        return f"PackedMatrix(shape={self.shape}, dtype={self.dtype}{place})"


def _panel_width(dtype: np.dtype[Any], cols: int) -> int:
    """That of the kernels, unless the matrix is so narrow that most of it would be padding."""
    return min(_tilegemm.panel_cols(dtype), 1 << max(cols - 1, 0).bit_length())


def _pack_for_gpu(matrix: Any, dtype: np.dtype[Any], device: str | Device) -> PackedMatrix:
    """Matrix units want narrow types along K, and registers want the others along N."""
    is_along_k = dtype.itemsize <= 2
    lines, length = matrix.shape[::-1] if is_along_k else matrix.shape
    padded = empty((lines, length + -length % _GPU_LINE_STEP), dtype, device)[:, :length]
    memory = padded.T if is_along_k else padded
    _tilegemm.copy(matrix, memory)
    return PackedMatrix._of(memory, matrix.shape[1])


def pack(b: ArrayLike | DeviceArray, device: str | Device | None = None) -> PackedMatrix:
    """Copies a K by N matrix into the layout in which ``x @ b`` reads it fastest on a device.

    By default that is the device that holds it. For weights stored N by K, as a linear layer's
    are, pack ``w.T``.

    >>> packed = tilegemm.pack(numpy.eye(3, 2, dtype="float32"))
    >>> packed
    PackedMatrix(shape=(3, 2), dtype=float32)
    >>> numpy.float32([1, 2, 3]) @ packed
    array([1., 2.], dtype=float32)
    """
    source: Any = b._dense() if isinstance(b, PackedMatrix) else b
    home = source.device if isinstance(source, DeviceArray) else "cpu"
    target = home if device is None else device_id(device)
    matrix = source if target == home != "cpu" else foreign.as_numpy(source, "b")
    if matrix.ndim != 2:
        raise ValueError(f"b must be a matrix, but has shape {matrix.shape}")
    dtype = matrix.dtype if matrix.dtype.isnative else matrix.dtype.newbyteorder()
    if target != "cpu":
        return _pack_for_gpu(matrix, dtype, target)
    rows, cols = matrix.shape
    width = _panel_width(matrix.dtype, cols)
    shape = (-(-cols // width), rows, width)
    panels = aligned_empty(shape, dtype)
    panels[-1:].view(np.uint8)[...] = 0
    packed = PackedMatrix._of(panels, cols)
    _tilegemm.copy(matrix, packed)
    return packed

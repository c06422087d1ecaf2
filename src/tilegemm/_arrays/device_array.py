"""Arrays that live on a GPU."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NoReturn, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilegemm import _tilegemm
from tilegemm._arrays import layout
from tilegemm._arrays.aligned import aligned_empty
from tilegemm._devices import Device, gpu_index
from tilegemm._integrations import foreign

_Shape = SupportsIndex | Sequence[SupportsIndex]

_DLPACK_VULKAN = 7
# The `@` of these libraries converts its other operand itself, and gives it no chance to answer.
_EAGER_CONVERTERS = ("pandas.", "scipy.sparse.")


class DeviceArray(_tilegemm.DeviceView):
    """A strided view of GPU memory. Work on it is queued; reading it waits.

    >>> cache = tilegemm.zeros((4, 2), "float32", "vulkan")
    >>> cache[1] = [1, 2]
    >>> cache[:2].T
    DeviceArray(shape=(2, 2), dtype=float32, device='vulkan:0')
    >>> numpy.asarray(cache[:2].T @ cache[:2])
    array([[1., 2.],
           [2., 4.]], dtype=float32)
    """

    __slots__ = ()
    __module__ = "tilegemm"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> DeviceArray:
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> DeviceArray:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise ValueError(f"mT needs at least two axes, but the shape is {self.shape}")
        return self.transpose(*range(self.ndim - 2), -1, -2)

    @property
    def _layout(self) -> layout.Layout:
        return layout.Layout(self.shape, self.strides, self._offset)

    def transpose(self, *axes: Any) -> DeviceArray:
        """A view with the axes in the given order, or reversed."""
        order = layout.as_shape(axes[0] if len(axes) == 1 else axes)
        return self._view(*layout.permuted(self._layout, order or range(self.ndim)[::-1]))

    def reshape(self, *shape: Any) -> DeviceArray:
        """A view with another shape. Raises ValueError if that would take a copy."""
        lengths = layout.as_shape(shape[0] if len(shape) == 1 else shape)
        return self._view(*layout.reshaped(self._layout, lengths, self.dtype.itemsize))

    def copy(self) -> DeviceArray:
        """A C-contiguous copy on the same device."""
        duplicate = empty(self.shape, self.dtype, self.device)
        _tilegemm.copy(self, duplicate)
        return duplicate

    def __getitem__(self, key: object) -> DeviceArray:
        """A view or, for an array of positions along the first axis, a copy."""
        if not (isinstance(key, list) or (isinstance(key, np.ndarray) and key.ndim)):
            return self._indexed(key)
        rows = layout.positions(key, len(self))
        width = math.prod(self.shape[1:])
        try:
            source = self.reshape(len(self), width, 1)
        except ValueError:
            source = self.copy().reshape(len(self), width, 1)
        taken = empty((rows.size, width, 1), self.dtype, self.device)
        _tilegemm.take(source, rows.reshape(-1), taken)
        return taken.reshape((*rows.shape, *self.shape[1:]))

    def __setitem__(self, key: object, value: DeviceArray | ArrayLike) -> None:
        target = self._indexed(key)
        source: DeviceArray | NDArray[Any]
        if isinstance(value, DeviceArray):
            source = value
        elif isinstance(value, (int, float, complex, list, tuple)):
            foreign.require_plain_numbers(value, "the value")
            source = np.asarray(value, self.dtype)
        else:
            source = foreign.as_numpy(value, "the value").astype(self.dtype, copy=False)
        spare_axes = source.shape[: max(source.ndim - target.ndim, 0)]
        if spare_axes and set(spare_axes) == {1}:
            source = source.reshape(source.shape[len(spare_axes) :])
        _tilegemm.copy(source, target)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d DeviceArray has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[DeviceArray]:
        return map(self.__getitem__, range(len(self)))

    def __imatmul__(self, other: Any) -> DeviceArray:  # noqa: PYI034
        # `out` would take a smaller product, and repeat it.
        shape = _tilegemm.explain(self, other)["shape"]
        if tuple(shape) != self.shape:
            raise ValueError(
                f"@= cannot put a product of shape {tuple(shape)} in an array of shape {self.shape}"
            )
        return _tilegemm.gemm(self, other, out=self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray cannot become a NumPy array without a copy")
        if sys._getframe(1).f_globals.get("__name__", "").startswith(_EAGER_CONVERTERS):
            self._refuse_to_download()
        on_host = np.empty(self.shape, self.dtype)
        _tilegemm.copy(self, on_host)
        return on_host if dtype is None else on_host.astype(dtype, copy=False)

    def __array_function__(
        self, function: Any, types: object, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        """NumPy's functions would download the array, unless they need only its layout."""
        if function not in _LAYOUT_FUNCTIONS:
            self._refuse_to_download()
        return _LAYOUT_FUNCTIONS[function](*arguments, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_VULKAN, gpu_index(self.device)

    def _refuse_to_download(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("this needs a DeviceArray's values; download them with numpy.asarray")

    # Python's defaults would answer without looking at the values.
    __bool__ = __eq__ = __ne__ = __dlpack__ = _refuse_to_download
    __hash__ = None  # type: ignore[assignment]

    def __copy__(self) -> DeviceArray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> DeviceArray:
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be pickled; pickle numpy.asarray of it")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


_tilegemm.set_device_array_class(DeviceArray)

_LAYOUT_FUNCTIONS: dict[Any, Any] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.transpose: lambda a, axes=None: a.transpose(() if axes is None else axes),
    np.reshape: lambda a, shape: a.reshape(shape),
}


@overload
def empty(shape: _Shape, dtype: DTypeLike, device: Literal["cpu"]) -> NDArray[Any]: ...  # type: ignore[overload-overlap]
@overload
def empty(shape: _Shape, dtype: DTypeLike = ..., device: str | Device = ...) -> DeviceArray: ...
def empty(shape: _Shape, dtype: DTypeLike = np.float32, device: str | Device = "vulkan") -> Any:
    """A C-contiguous DeviceArray with arbitrary contents or, for "cpu", a NumPy array."""
    if getattr(device, "id", device) == "cpu":
        return aligned_empty(layout.as_shape(shape), dtype)
    return _tilegemm.allocate(layout.as_shape(shape), dtype, gpu_index(device), False)


@overload
def zeros(shape: _Shape, dtype: DTypeLike, device: Literal["cpu"]) -> NDArray[Any]: ...  # type: ignore[overload-overlap]
@overload
def zeros(shape: _Shape, dtype: DTypeLike = ..., device: str | Device = ...) -> DeviceArray: ...
def zeros(shape: _Shape, dtype: DTypeLike = np.float32, device: str | Device = "vulkan") -> Any:
    """A C-contiguous DeviceArray of zeros or, for "cpu", a NumPy array."""
    if getattr(device, "id", device) == "cpu":
        return np.zeros(layout.as_shape(shape), dtype)
    return _tilegemm.allocate(layout.as_shape(shape), dtype, gpu_index(device), True)

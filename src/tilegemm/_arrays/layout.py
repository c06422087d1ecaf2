"""The arithmetic of strided views, for arrays that NumPy cannot hold."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilegemm._integrations import foreign


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


def as_shape(shape: SupportsIndex | Sequence[SupportsIndex]) -> tuple[int, ...]:
    if isinstance(shape, (tuple, Sequence)) or getattr(shape, "ndim", 0) > 0:
        return tuple(map(operator.index, shape))  # type: ignore[arg-type]
    return (operator.index(shape),)


def permuted(layout: Layout, axes: Sequence[int]) -> Layout:
    ndim = len(layout.shape)
    if sorted(axis + ndim if axis < 0 else axis for axis in axes) != list(range(ndim)):
        raise ValueError(f"axes {tuple(axes)} are not an order of {ndim} axes")
    shape = tuple(layout.shape[axis] for axis in axes)
    return Layout(shape, tuple(layout.strides[axis] for axis in axes), layout.offset)


def _resolved(shape: tuple[int, ...], old: tuple[int, ...]) -> tuple[int, ...]:
    known = math.prod(length for length in shape if length != -1)
    resolved = shape
    if shape.count(-1) == 1 and known > 0:
        resolved = tuple(math.prod(old) // known if length == -1 else length for length in shape)
    if math.prod(resolved) != math.prod(old) or min(resolved, default=0) < 0:
        raise ValueError(f"cannot reshape an array of shape {old} into {shape}")
    return resolved


def reshaped(layout: Layout, shape: tuple[int, ...], itemsize: int) -> Layout:
    """Each new axis, from the last, takes its elements from a run of evenly spaced ones."""
    shape = _resolved(shape, layout.shape)
    if 0 in shape:
        return Layout(shape, (itemsize,) * len(shape), layout.offset)
    old = [axis for axis in zip(layout.shape, layout.strides, strict=True) if axis[0] != 1]
    strides = []
    run, step = 1, itemsize
    for length in reversed(shape):
        while run % length:
            old_length, old_stride = old.pop()
            if run == 1:
                step = old_stride
            elif old_stride != run * step:
                raise ValueError(
                    f"a view of shape {layout.shape} and strides {layout.strides} cannot become "
                    f"{shape} without a copy; call .copy() first"
                )
            run *= old_length
        strides.append(step)
        run, step = run // length, step * length
    return Layout(shape, tuple(reversed(strides)), layout.offset)


def positions(rows: ArrayLike, length: int) -> NDArray[np.intp]:
    """The numbers of the rows that an index array or a mask chooses."""
    chosen = foreign.as_numpy(rows, "the index")
    if chosen.dtype == bool and chosen.shape == (length,):
        return np.flatnonzero(chosen)
    if chosen.size and chosen.dtype.kind not in "iu":
        raise IndexError(f"rows are chosen by integers or by {length} booleans, not by {rows!r}")
    if chosen.size and not -length <= int(chosen.min()) <= int(chosen.max()) < length:
        raise IndexError(f"an index is out of bounds for {length} rows")
    return chosen.astype(np.intp) % max(length, 1)

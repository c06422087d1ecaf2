"""matmul, dot and tensordot."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tilegemm import _tilegemm
from tilegemm._arrays.device_array import DeviceArray
from tilegemm._devices import Device
from tilegemm._functions import einsum, operands
from tilegemm._functions.contraction import Letters
from tilegemm._functions.subscripts import Subscripts
from tilegemm._integrations import labels

_AxisError = getattr(np, "exceptions", np).AxisError


def matmul(
    x1: Any,
    x2: Any,
    /,
    out: Any = None,
    *,
    axes: list[Any] | None = None,
    casting: str = "same_kind",
    order: str | None = "K",
    dtype: Any = None,
    subok: bool = True,
    device: str | Device | None = None,
) -> Any:
    """`numpy.matmul`, for every operand that `gemm` takes. Narrow integers wrap, as they do there.

    >>> tilegemm.matmul(numpy.int8([100, 100]), numpy.int8([100, 100])).item()
    32
    """
    is_plain = out is None and axes is None and dtype is None and casting == "same_kind"
    if is_plain and order == "K" and (known := operands.known_type(x1, x2)) is not None:
        return _tilegemm.gemm(x1, x2, dtype=known, device=device)
    if out is Ellipsis:
        result = matmul(x1, x2, axes=axes, casting=casting, order=order, dtype=dtype, device=device)
        return np.asarray(result) if isinstance(result, np.generic) else result
    if isinstance(out, tuple):
        [out] = out
    arrays = [operands.as_operand(x1, "x1"), operands.as_operand(x2, "x2")]
    if axes is None:
        labels.without_labels({"a": x1, "b": x2}, False, False, False)
    result_type = operands.common_type(arrays) if dtype is None else _tilegemm.read_dtype(dtype)
    a, b = operands.cast_operands(arrays, result_type, casting)
    target = None if out is None else operands.as_out(out)
    out_axes = None
    if axes is not None:
        a, b, out_axes = _move_core_axes(a, b, axes)
    if target is None:
        result = _tilegemm.gemm(a, b, dtype=result_type, device=device)
        if out_axes:
            result = result.transpose(np.argsort(_with_last(result.ndim, out_axes)).tolist())
        return operands.in_order(result, order, arrays)

    operands.require_cast(result_type, target.dtype, casting, "the result")
    if out_axes:
        target = target.transpose(_with_last(target.ndim, out_axes))
    if np.can_cast(result_type, target.dtype, "same_kind"):
        _tilegemm.gemm(a, b, dtype=result_type, out=target, device=device)
    else:
        result = np.empty(target.shape, result_type)
        operands.assign(target, _tilegemm.gemm(a, b, dtype=result_type, out=result, device=device))
    return out


def _move_core_axes(a: Any, b: Any, axes: list[Any]) -> tuple[Any, Any, Sequence[int]]:
    if not isinstance(axes, list):
        raise TypeError(f"axes must be a list, not {type(axes).__name__}")
    groups = [group if isinstance(group, tuple) else (group,) for group in axes]
    counts = [min(a.ndim, 2), min(b.ndim, 2), (a.ndim > 1) + (b.ndim > 1)]
    if len(groups) != 3:
        raise ValueError("axes must have an entry for each operand and for the result")
    if list(map(len, groups)) != counts:
        raise _AxisError(f"axes must name {counts} axes of these operands and their result")
    a, b = (transpose(x, _with_last(x.ndim, last)) for x, last in zip((a, b), groups, strict=False))
    return a, b, groups[2]


def _with_last(ndim: int, last: Iterable[int]) -> list[int]:
    """All the axes, with these at the end."""
    axes = []
    for axis in map(operator.index, last):
        if not -ndim <= axis < ndim:
            raise _AxisError(axis, ndim)
        axes.append(axis % ndim)
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {axes} are not all different")
    return [axis for axis in range(ndim) if axis not in axes] + axes


def transpose(a: Any, axes: Sequence[int] | None = None) -> Any:
    """`numpy.transpose`, for every operand that `gemm` takes. With it, opt_einsum can use
    ``backend="tilegemm"``."""
    a = operands.as_operand(a, "a")
    listed = range(a.ndim)[::-1] if axes is None else np.atleast_1d(axes).tolist()
    order = _with_last(a.ndim, listed)
    if len(listed) != a.ndim:
        raise ValueError(f"the axes {axes} do not fit an array of shape {a.shape}")
    if isinstance(a, _tilegemm.Weights) and order == sorted(order):
        return a
    if isinstance(a, _tilegemm.QuantizedWeights) and order == _with_last(a.ndim, (-1, -2)):
        return a.mT  # type: ignore[attr-defined]
    return operands.dense(a).transpose(order)


def _dot_is_matmul(a: Any, b: Any) -> bool:
    return bool(a.ndim > 0 and 0 < b.ndim <= 2)


def dot(a: Any, b: Any, out: Any = None, *, device: str | Device | None = None) -> Any:
    """`numpy.dot`, for every operand that `gemm` takes.

    >>> tilegemm.dot(numpy.ones((5, 2, 3)), numpy.ones((6, 3, 4))).shape
    (5, 2, 6, 4)
    """
    if out is None and (known := operands.known_type(a, b)) is not None and _dot_is_matmul(a, b):
        return _tilegemm.gemm(a, b, dtype=known, device=device)
    x, y = operands.as_operand(a, "a"), operands.as_operand(b, "b")
    dtype = operands.common_type([x, y], keeps_bfloat16=True)
    summed = ([x.ndim - 1], [max(y.ndim - 2, 0)]) if x.ndim and y.ndim else ([], [])
    if out is None and _dot_is_matmul(x, y):
        return _tilegemm.gemm(a, b, dtype=dtype, device=device)
    if out is None:
        result = operands.in_order(_sum_over(a, b, x, y, summed, dtype, device), "C", [])
        return result[()] if isinstance(result, np.ndarray) and result.ndim == 0 else result

    target = operands.as_out(out)
    shape = tuple(
        length
        for operand, axes in zip((x, y), summed, strict=True)
        for axis, length in enumerate(operand.shape)
        if axis not in axes
    )
    if (target.shape, target.dtype) != (shape, dtype) or not operands.is_c_contiguous(target):
        raise ValueError(f"out must be a C-contiguous {dtype} array of shape {shape}")
    if _dot_is_matmul(x, y):
        _tilegemm.gemm(a, b, dtype=dtype, out=target, device=device)
    else:
        operands.assign(target, _sum_over(a, b, x, y, summed, dtype, device))
    return out if shape or isinstance(target, DeviceArray) else target[()]


def tensordot(a: Any, b: Any, axes: Any = 2, *, device: str | Device | None = None) -> Any:
    """`numpy.tensordot`, for every operand that `gemm` takes.

    >>> tilegemm.tensordot(numpy.ones((5, 2, 3)), numpy.ones((3, 2, 4)), ([1, 2], [1, 0])).shape
    (5, 4)
    """
    x, y = operands.as_operand(a, "a"), operands.as_operand(b, "b")
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed = [side if np.iterable(side) else [side] for side in (of_a, of_b)]
    dtype = operands.common_type([x, y], keeps_bfloat16=True)
    return operands.in_order(_sum_over(a, b, x, y, summed, dtype, device), "C", [])


def _sum_over(
    a: Any, b: Any, x: Any, y: Any, axes: Sequence[Iterable[int]], dtype: np.dtype[Any], device: Any
) -> Any:
    """`x` and `y` are `a` and `b` as operands."""
    inputs, output, lengths = _subscripts(*map(operands.known_shape, (x, y)), *map(tuple, axes))
    if a is not x and b is not y:
        labels.require_equal_indexes([a, b], inputs)
    return einsum.evaluate([x, y], inputs, output, lengths, dtype, device)


@functools.lru_cache(1024)
def _subscripts(
    x: tuple[int, ...], y: tuple[int, ...], x_axes: tuple[int, ...], y_axes: tuple[int, ...]
) -> Subscripts:
    of_x, of_y = (
        _with_last(len(shape), axes)[len(shape) - len(axes) :]
        for shape, axes in ((x, x_axes), (y, y_axes))
    )
    if [x[axis] for axis in of_x] != [y[axis] for axis in of_y]:
        raise ValueError(f"axes {of_x} of shape {x} cannot be summed with axes {of_y} of shape {y}")
    x_letters: Letters = tuple(range(len(x)))
    partners = dict(zip(of_y, of_x, strict=True))
    y_letters: Letters = tuple(partners.get(axis, len(x) + axis) for axis in range(len(y)))
    lengths = dict(zip(x_letters + y_letters, x + y, strict=True))
    output = tuple(letter for letter in lengths if letter not in of_x)
    return Subscripts((x_letters, y_letters), output, lengths)

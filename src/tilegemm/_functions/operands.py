"""What NumPy's functions need to do to an operand of any kind that gemm takes."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilegemm import _tilegemm
from tilegemm._arrays.device_array import DeviceArray, empty
from tilegemm._arrays.packed import PackedMatrix
from tilegemm._arrays.quantized import QuantizedMatrix
from tilegemm._integrations import foreign, torch_tensors

_PLAIN_ARRAYS = (np.ndarray, DeviceArray)
# Wider integers are left out: some have two names, which a dictionary would not tell apart.
_PROMOTIONS = {
    (np.dtype(a), np.dtype(b)): np.promote_types(a, b)
    for a, b in itertools.product("?bBhHefdFD", repeat=2)
}


def as_operand(x: Any, name: str) -> Any:
    """A NumPy array, a Dask array or an array of ours."""
    if type(x) is np.ndarray or isinstance(x, _tilegemm.Described):
        return x
    if foreign.is_xarray(x):
        return as_operand(x.data, name)
    if foreign.is_dask(x):
        foreign.require_plain_numbers(x, name)
        return x
    return foreign.as_numpy(x, name)


def known_shape(x: Any) -> tuple[int, ...]:
    shape: tuple[int, ...] = x.shape
    if type(x) is not np.ndarray and any(map(math.isnan, shape)):
        raise ValueError(
            f"a Dask array of shape {shape} cannot be reshaped; call compute_chunk_sizes()"
        )
    return shape


def as_out(out: Any) -> NDArray[Any] | DeviceArray:
    if torch_tensors.is_tensor(out):
        array = torch_tensors.for_writing(out)
        torch_tensors.note_write(out)
        return array
    if isinstance(out, DeviceArray):
        return out
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    return foreign.as_numpy(out, "out")


def types_of(operands: list[Any]) -> list[np.dtype[Any]]:
    """As in gemm, quantised weights take on the floating type of the others."""
    types = [
        _tilegemm.counts_as(x.dtype, "an operand")
        for x in operands
        if not isinstance(x, QuantizedMatrix)
    ]
    if len(types) < len(operands) and all(dtype.kind in "biu" for dtype in types):
        types.append(np.dtype(np.float32))
    return types


def _as_built_in(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's rules do not know that bfloat16 is floating."""
    return np.dtype(np.float32) if dtype.kind == "V" else dtype


def known_type(a: Any, b: Any) -> np.dtype[Any] | None:
    """The result's type, for the plain arrays that most calls bring."""
    is_plain = type(a) in _PLAIN_ARRAYS and type(b) in _PLAIN_ARRAYS
    return _PROMOTIONS.get((a.dtype, b.dtype)) if is_plain else None


def common_type(operands: list[Any], *, keeps_bfloat16: bool = False) -> np.dtype[Any]:
    first: Any = getattr(operands[0], "dtype", None)
    known = _PROMOTIONS.get((first, first))
    if known is not None and all(getattr(x, "dtype", None) is first for x in operands):
        return known
    types = types_of(operands)
    if not keeps_bfloat16 or len(set(types)) > 1:
        types = list(map(_as_built_in, types))
    return np.result_type(*types)


def require_cast(source: np.dtype[Any], target: np.dtype[Any], casting: Any, what: str) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(f"cannot cast {what} from {source} to {target} under the rule {casting!r}")


def cast_operands(operands: list[Any], dtype: np.dtype[Any], casting: Any) -> list[Any]:
    """gemm widens as it reads, so only a cast that may change a value takes a copy."""
    if dtype.kind in "biu":
        operands = [dense(x) if isinstance(x, QuantizedMatrix) else x for x in operands]
    for x in operands:
        if not isinstance(x, QuantizedMatrix):
            require_cast(types_of([x])[0], dtype, casting, "an operand")
    return [
        x
        if isinstance(x, QuantizedMatrix) or np.can_cast(types_of([x])[0], dtype)
        else copy_of(x, dtype)
        for x in operands
    ]


def dense(x: Any) -> Any:
    """Weights as an array that has strides."""
    if isinstance(x, QuantizedMatrix):
        return x.dequantize()
    if isinstance(x, PackedMatrix):
        return np.asarray(x) if x.device == "cpu" else x._dense().copy()
    return x


def copy_of(x: Any, dtype: np.dtype[Any] | None = None) -> Any:
    """In C order, on the same device."""
    x = dense(x)
    dtype = x.dtype if dtype is None else dtype
    if foreign.is_dask(x):
        return x.astype(dtype)
    copy = (
        empty(x.shape, dtype, x.device) if isinstance(x, DeviceArray) else np.empty(x.shape, dtype)
    )
    assign(copy, x)
    return copy


def assign(target: Any, source: Any) -> None:
    """Casts whatever that takes: the caller has checked its own rule."""
    if foreign.is_dask(source):
        raise ValueError("out cannot receive a lazy result; use dask.array.store on it")
    if source.dtype != target.dtype and not np.can_cast(
        common_type([source]), _as_built_in(target.dtype), "same_kind"
    ):
        target[...] = np.asarray(source)
        return
    _tilegemm.copy(source, target)


def in_order(result: Any, order: str | None, operands: list[Any]) -> Any:
    """Gives a result the memory order that NumPy's `order` asks for."""
    order = (order or "K").upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    if order == "K" or not isinstance(result, (np.ndarray, DeviceArray)):
        return result
    if order == "A":
        is_fortran = all(isinstance(x, np.ndarray) and x.flags.fnc for x in operands)
        order = "F" if is_fortran else "C"
    if order == "C" and isinstance(result, np.ndarray) and result.flags.c_contiguous:
        return result
    turned = result.T if order == "F" else result
    if not is_c_contiguous(turned):
        turned = copy_of(turned)
    return turned.T if order == "F" else turned


def is_c_contiguous(x: NDArray[Any] | DeviceArray) -> bool:
    step = x.dtype.itemsize
    for length, stride in zip(x.shape[::-1], x.strides[::-1], strict=True):
        if length > 1 and stride != step:
            return x.size == 0
        step *= length
    return True

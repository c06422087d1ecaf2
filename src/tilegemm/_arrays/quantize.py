"""Rounds weights to one of GGUF's formats."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilegemm._arrays import formats, scale_loss
from tilegemm._arrays.quantized import QuantizedMatrix
from tilegemm._integrations import foreign


def quantize(
    w: ArrayLike, scale_dtype: DTypeLike = np.float16, *, format: str = "Q8_0"
) -> QuantizedMatrix:
    """Rounds `w` in blocks of 32 along its last axis, exactly as GGUF does.

    >>> q = tilegemm.quantize(numpy.full((2, 32), 127.0))
    >>> q
    QuantizedMatrix(shape=(2, 32), format='Q8_0', device='cpu')
    >>> numpy.ones(32, "float32") @ q.T
    array([4064., 4064.], dtype=float32)
    """
    name = formats.find(format, "the format is", "quantize makes", formats.WRITTEN).name
    if isinstance(scale_dtype, str) and formats.name_of(scale_dtype) in formats.IN_GGUF:
        raise TypeError(f"the format is a keyword: quantize(w, format={scale_dtype!r})")
    scale_type = np.dtype(scale_dtype)
    found = formats.BY_NAME_AND_SCALE.get((name, scale_type.name))
    if found is None:
        choices = "float16 or float32" if name == "Q8_0" else f"float16 for {name}"
        raise ValueError(f"scale_dtype must be {choices}, not {scale_type}")
    weights = foreign.as_numpy(w, "w")
    if weights.dtype.kind == "c":
        raise TypeError(f"w has the type {weights.dtype}, but {name} holds only real numbers")
    if weights.ndim == 0:
        raise ValueError("w has shape (), but needs an axis for its blocks")

    rounded = QuantizedMatrix._rounded(weights, found)
    wider = "pass scale_dtype=numpy.float32" + ("" if name == "Q8_0" else " with Q8_0")
    if math.isnan(rounded._largest_scale):
        raise ValueError("w holds NaN, infinity or a value past the range of float32")
    if math.isinf(rounded._largest_scale):
        raise ValueError(f"w holds a value too large for a float16 scale; {wider}")
    for index in map(tuple, np.argwhere(scale_loss.is_possible(rounded))):
        matrix = rounded
        for position in index:
            matrix = matrix[position]
        if scale_loss.is_serious(weights[index], matrix):
            remedy = wider if scale_type == np.float16 else "scale it up"
            raise ValueError(
                f"w is too small for {scale_type} scales, and would lose over 1%; {remedy}"
            )
    return rounded

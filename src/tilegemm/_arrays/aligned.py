"""Arrays that start on a cache line, as NumPy's own need not."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    if np.dtype(dtype).hasobject:
        raise TypeError(f"dtype must be a type of number, not {np.dtype(dtype)}")
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)

"""The pickled form of weights: plain Python values, the same on every CPU and NumPy.

Users' pickles name this module and its two loaders, so those names are permanent. A new layout
takes a new VERSION, and the loaders go on reading the old ones.
"""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilegemm

VERSION = 1

# The type's name, the shape, and the elements in C order, little-endian.
StoredArray = tuple[str, tuple[int, ...], bytes]


def store(array: NDArray[Any]) -> StoredArray:
    little_endian = array if np.little_endian else array.byteswap()
    return array.dtype.name, array.shape, little_endian.tobytes()


def _load(version: object, stored: StoredArray) -> NDArray[Any]:
    if version != VERSION:
        raise ValueError(
            f"these weights have format {version!r}, "
            f"and this tilegemm reads only format {VERSION}; upgrade it"
        )
    try:
        name, shape, data = stored
        if name == "bfloat16":
            importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
        dtype = np.dtype(name)
        if min(shape, default=0) < 0 or len(data) != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{len(data)} bytes are not a {name} array of shape {shape}")
        array = np.frombuffer(data, dtype).reshape(shape)
    except (TypeError, ValueError) as error:
        raise ValueError(f"these pickled weights are damaged: {error}") from None
    return array if np.little_endian else array.byteswap()


def load_packed(version: int, matrix: StoredArray) -> tilegemm.PackedMatrix:
    return tilegemm.pack(_load(version, matrix))


def load_quantized(
    version: int, values: StoredArray, scales: StoredArray, is_transposed: bool
) -> tilegemm.QuantizedMatrix:
    return tilegemm.QuantizedMatrix._from_planes(
        _load(version, values), _load(version, scales), is_transposed
    )

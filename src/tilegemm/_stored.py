"""The pickled form of weights: plain Python values, which any CPU and any NumPy can read.

Users' pickles name this module and its two loaders, so those names are permanent. A new layout
takes a new VERSION, and the loaders go on reading the old ones.
"""

from __future__ import annotations

import importlib
import math
import operator
import pickle
import zlib
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm._arrays import formats
from tilegemm._integrations import gguf

VERSION = 3


def store(parts: tuple[Any, ...], protocol: SupportsIndex) -> tuple[Any, ...]:
    """A loader's arguments: the version, the parts, and a checksum of them.

    An array becomes its type's name, its shape, and its elements in C order, little-endian.
    """

    def stored(array: NDArray[Any]) -> tuple[str, tuple[int, ...], Any]:
        little_endian = np.ascontiguousarray(array if np.little_endian else array.byteswap())
        data = little_endian.reshape(-1).view(np.uint8).data.toreadonly()
        can_share = operator.index(protocol) >= 5
        return (
            array.dtype.name,
            array.shape,
            pickle.PickleBuffer(data) if can_share else bytes(data),
        )

    values = [stored(part) if isinstance(part, np.ndarray) else part for part in parts]
    return VERSION, *values, _checksum(values)


def _checksum(values: list[Any]) -> int:
    total = 0
    for value in values:
        if isinstance(value, tuple):
            total = zlib.crc32(value[-1], total)
            value = value[:-1]
        total = zlib.crc32(repr(value).encode(), total)
    return total


def _load(version: object, values: list[Any], kinds: tuple[type, ...]) -> list[Any]:
    """The parts again, each of which must be of its kind."""
    if version not in range(1, VERSION + 1):
        raise ValueError(
            f"these weights have format {version!r}, "
            f"and this tilegemm reads only formats up to {VERSION}; upgrade it"
        )
    try:
        if version != 1 and values.pop() != _checksum(values):
            raise ValueError("their checksum is wrong")
        return [
            _array(*value) if kind is np.ndarray else kind(value)
            for value, kind in zip(values, kinds, strict=True)
        ]
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(f"these pickled weights are damaged: {error}") from None


def _array(name: str, shape: tuple[int, ...], data: Any) -> NDArray[Any]:
    if name.startswith(("bfloat16", "float8", "int4", "uint4")):
        importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
    dtype, size = np.dtype(name), memoryview(data).nbytes
    if min(shape, default=0) < 0 or size != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"{size} bytes are not a {name} array of shape {shape}")
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if np.little_endian else array.byteswap()


def load_packed(version: int, *values: Any) -> tilegemm.PackedMatrix:
    if version == 1:
        return tilegemm.pack(*_load(version, list(values), (np.ndarray,)))
    kinds = (np.ndarray, int, bool)[: 2 if version == 2 else 3]
    panels, cols, *is_transposed = _load(version, list(values), kinds)
    packed = tilegemm.PackedMatrix._of(panels, cols)._for_this_cpu()
    return packed.T if any(is_transposed) else packed


def load_quantized(version: int, *values: Any) -> tilegemm.QuantizedMatrix:
    if version in (1, 2):
        codes, scales, is_transposed = _load(version, list(values), (np.ndarray, np.ndarray, bool))
        weights = _from_planes(codes, scales)
    else:
        kinds = np.ndarray, str, str, tuple, bool
        words, name, scale_type, shape, is_transposed = _load(version, list(values), kinds)
        weights = tilegemm.QuantizedMatrix._from_words(words, _format(name, scale_type), shape)
    return weights.mT if is_transposed else weights


def _format(name: str, scale_type: str) -> formats.Format:
    if (name, scale_type) not in formats.BY_NAME_AND_SCALE:
        raise ValueError(f"these pickled weights do not match any format: {name}, {scale_type}")
    return formats.BY_NAME_AND_SCALE[name, scale_type]


def _from_planes(codes: NDArray[Any], scales: NDArray[Any]) -> tilegemm.QuantizedMatrix:
    """Versions 1 and 2 have only Q8_0, as an array of values and one of scales."""
    format = _format("Q8_0", scales.dtype.name)
    by_block = scales.ndim and (*scales.shape[:-1], format.length * scales.shape[-1])
    if codes.dtype != np.int8 or codes.shape != by_block:
        raise ValueError("the values and scales of these pickled weights do not match")
    blocks = gguf.join_q8_0(codes, scales)
    return tilegemm.QuantizedMatrix._from_blocks(blocks, format, codes.shape[-1])

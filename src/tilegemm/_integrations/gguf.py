"""The ``gguf`` package's tensors, and GGUF's blocks of Q8_0 as NumPy sees them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilegemm._arrays import formats
from tilegemm._arrays.formats import Format


def format_of(tensor: Any) -> Format:
    return formats.find(tensor.tensor_type, f"tensor {tensor.name!r} has type", "tilegemm reads")


def blocks_of(tensor: Any) -> tuple[NDArray[np.uint8], Format, int]:
    """A tensor's rows of blocks, where they lie; its format; and the weights in a row."""
    if not hasattr(tensor, "tensor_type"):
        raise TypeError(f"from_gguf takes one of GGUFReader.tensors, not {type(tensor).__name__}")
    format = format_of(tensor)
    subject = f"tensor {tensor.name!r}"
    # Writers disagree on whether such a file's scales are swapped too.
    if not np.asarray(tensor.shape).dtype.isnative:
        raise ValueError(f"{subject} comes from a file of the other byte order")
    shape = tuple(int(extent) for extent in reversed(tensor.shape))
    if not shape or shape[-1] % format.length:
        raise ValueError(
            f"{subject} has shape {shape}, whose rows are not whole blocks of {format.length}"
        )
    data = np.ascontiguousarray(tensor.data).reshape(-1).view(np.uint8)
    in_bytes = *shape[:-1], format.row_bytes(shape[-1])
    if data.size != math.prod(in_bytes):
        raise ValueError(
            f"{subject} has {data.size} bytes, "
            f"but {format.name} of shape {shape} takes {math.prod(in_bytes)}"
        )
    return data.reshape(in_bytes), format, shape[-1]


def _q8_0_block(scale_type: DTypeLike) -> np.dtype[Any]:
    return np.dtype([("scale", scale_type), ("values", "i1", 32)])


def join_q8_0(values: NDArray[np.int8], scales: NDArray[Any]) -> NDArray[np.uint8]:
    blocks = np.empty(scales.shape, _q8_0_block(scales.dtype))
    blocks["scale"] = scales
    blocks["values"] = values.reshape(blocks["values"].shape)
    return blocks.view(np.uint8)


def with_float16_scales(blocks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """From blocks of Q8_0 that have float32 scales."""
    fields: NDArray[Any] = blocks.view(_q8_0_block(np.float32))
    with np.errstate(all="ignore"):
        scales = fields["scale"].astype(np.float16)
    if not np.isfinite(scales).all():
        raise ValueError("a scale is past the range of float16, in which GGUF stores it")
    return join_q8_0(fields["values"], scales)

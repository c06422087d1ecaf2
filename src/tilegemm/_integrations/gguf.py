"""Between GGUF's blocks, each a scale and then its values, and our two planes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilegemm._tilegemm import BLOCK_FORMATS

# For each format, the weights of a block and its layout.
_BLOCKS = {
    name: (length, np.dtype([("scale", "<f2"), ("values", "i1", value_bytes)]))
    for (name, scale_type), (_, length, value_bytes) in BLOCK_FORMATS.items()
    if scale_type == np.float16
}


def read_tensor(tensor: Any) -> tuple[NDArray[np.int8], NDArray[np.float16], str]:
    """Copies of its values and scales, and the name of its format."""
    if not hasattr(tensor, "tensor_type"):
        raise TypeError(f"from_gguf takes one of GGUFReader.tensors, not {type(tensor).__name__}")
    name = getattr(tensor.tensor_type, "name", tensor.tensor_type)
    subject = f"tensor {tensor.name!r}"
    if name not in _BLOCKS:
        raise ValueError(f"{subject} has type {name}, and tilegemm reads only {', '.join(_BLOCKS)}")
    # Writers disagree on whether such a file's scales are swapped too.
    if not np.asarray(tensor.shape).dtype.isnative:
        raise ValueError(f"{subject} comes from a file of the other byte order")
    length, block = _BLOCKS[name]
    shape = tuple(int(extent) for extent in reversed(tensor.shape))
    if not shape or shape[-1] % length:
        raise ValueError(
            f"{subject} has shape {shape}, whose rows are not whole blocks of {length}"
        )
    data = np.ascontiguousarray(tensor.data).reshape(-1).view(np.uint8)
    if data.size != (expected := math.prod(shape) // length * block.itemsize):
        raise ValueError(
            f"{subject} has {data.size} bytes, but {name} of shape {shape} takes {expected}"
        )
    blocks = data.view(block).reshape(*shape[:-1], shape[-1] // length)
    values = np.array(blocks["values"], order="C")
    values = values.reshape(*shape[:-1], math.prod(values.shape[-2:]))
    return values, np.array(blocks["scale"], np.float16, order="C"), name


def join_planes(
    values: NDArray[np.int8], scales: NDArray[np.float16], name: str
) -> NDArray[np.uint8]:
    blocks = np.empty(scales.shape, _BLOCKS[name][1])
    blocks["scale"] = scales
    blocks["values"] = values.reshape(blocks["values"].shape)
    return blocks.view(np.uint8)

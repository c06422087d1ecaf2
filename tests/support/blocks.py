"""Random blocks of GGUF's formats, with the ``gguf`` package as their reference."""

import gguf
import numpy as np

import tilegemm as tg

WRITTEN_FORMATS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"]
# Where a block has its float16 scale, and any offset. MXFP4 starts with an exponent.
_HALVES = dict.fromkeys(["Q4_0", "Q5_0", "Q8_0", "IQ4_NL", "IQ4_XS"], (0,))
_HALVES |= dict.fromkeys(["Q4_1", "Q5_1", "Q4_K", "Q5_K"], (0, 2))
_HALVES |= {"Q2_K": (80, 82), "Q3_K": (108,), "Q6_K": (208,), "MXFP4": ()}
FORMATS = sorted(_HALVES)
_EXTREME_HALVES = [0, 0x8000, 1, 0x83FF, 0x0155, 0x0400, 0x7BFF, 0xFBFF]


def kind(format):
    return gguf.GGMLQuantizationType[format]


def block_length(format):
    return gguf.GGML_QUANT_SIZES[kind(format)][0]


def random_blocks(rng, format, shape, extreme=False):
    """The last axis of `shape` counts blocks. Weights are near 1, but for `extreme` scales."""
    length, size = gguf.GGML_QUANT_SIZES[kind(format)]
    blocks = rng.integers(0, 256, (*shape, size), np.uint8)
    typical = 2.0**-11 if length == 256 else 2.0**-6
    for start in _HALVES[format]:
        halves = (rng.uniform(-2, 2, shape) * typical).astype("<f2").view("<u2")
        if extreme:
            halves = np.where(rng.random(shape) < 0.7, rng.choice(_EXTREME_HALVES, shape), halves)
        blocks[..., start : start + 2] = halves.astype("<u2")[..., None].view(np.uint8)
    if format == "MXFP4":
        blocks[..., 0] = rng.choice([0, 1, 2, 60, 127, 200] if extreme else [123, 124, 125], shape)
    return blocks.reshape(*shape[:-1], shape[-1] * size)


def dequantized(blocks, format):
    with np.errstate(all="ignore"):
        return gguf.quants.dequantize(blocks, kind(format))


def random_weights(rng, format, shape, extreme=False):
    """The weights, and what they should dequantise to."""
    blocks = random_blocks(rng, format, shape, extreme)
    return tg.QuantizedMatrix.from_blocks(blocks, format), dequantized(blocks, format)


def write_file(path, tensors, prepare=lambda _: None, **options):
    """Each tensor is an array, or its blocks and their format."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    prepare(writer)
    for name, tensor in tensors.items():
        data, format = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=format and kind(format))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path

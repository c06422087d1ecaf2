"""Quantised weights: making them, their bytes, and taking and joining their rows."""

import gguf
import numpy as np
import pytest
from blocks import FORMATS, WRITTEN_FORMATS, dequantized, kind, random_blocks, random_weights
from memory import peak_bytes
from numpy.testing import assert_array_equal
from random_calls import disguise, pick
from reference import BFLOAT16, assert_product, random_array

import tilegemm as tg


def assert_same_bits(got, expected):
    assert_array_equal(np.asarray(got).view("u4"), expected.view("u4"), strict=True)


def awkward_weights(rng):
    w = random_array(rng, (70, 4384)) * 10 ** rng.uniform(-9, 3, (70, 1)).astype("f4")
    w[0] = 0
    w[1, :32] = [*np.arange(-15, 16) + 0.5, 127]  # Ties.
    w[2, :32] = [*np.nextafter(np.arange(-15, 16, dtype="f4") + 0.5, 0), -127]
    w[3] *= 1e-30
    w[4] = 1e-40
    w[5, :4] = 9e3, -9e3, -9e3, 9e3  # The first of the largest gives the scale its sign.
    w[6, :32] = np.arange(-16, 16) / 2
    return w


@pytest.mark.parametrize("format", WRITTEN_FORMATS)
def test_quantize_gives_the_bytes_of_gguf(cpu, format):
    rng = np.random.default_rng(0)
    for dtype in ["f4", "f2", BFLOAT16, "f8"] * 2:
        # NumPy's least of 0 and -0 depends on its vectors, so all zeros are made positive.
        w = disguise(rng, awkward_weights(rng).astype(dtype) + np.zeros((), dtype))
        with np.errstate(all="ignore"):
            expected = gguf.quants.quantize(np.ascontiguousarray(w, "f4"), kind(format))
        q = tg.quantize(w, format=format)
        assert_array_equal(q.to_gguf(), expected, strict=True)
        assert_same_bits(q.dequantize(), dequantized(expected, format))
        assert (q.shape, q.T.shape, q.nbytes) == (w.shape, w.shape[::-1], expected.nbytes)


@pytest.mark.parametrize("format", WRITTEN_FORMATS)
@pytest.mark.parametrize("shape", [(1,), (3, 1), (5, 33), (2, 17, 100), (0, 7), (4, 0)], ids=str)
def test_any_width_is_padded_without_widening_the_range(format, shape):
    w = random_array(np.random.default_rng(0), shape)
    padded = np.pad(
        w, [(0, 0)] * (w.ndim - 1) + [(0, -shape[-1] % 32)], "edge" if w.size else "constant"
    )
    q = tg.quantize(w, format=format)
    assert (q.shape, q.format, q.dtype) == (shape, format, np.float32)
    assert_array_equal(
        q.dequantize(), tg.quantize(padded, format=format).dequantize()[..., : shape[-1]]
    )
    if shape[-1]:
        with pytest.raises(ValueError, match="whole blocks of 32"):
            q.to_gguf()


@pytest.mark.parametrize("format", FORMATS)
def test_blocks_mean_what_gguf_says_and_come_back_whole(cpu, format):
    rng = np.random.default_rng(0)
    for shape in [(1,), (1, 1), (16, 2), (37, 3), (2, 9, 5), (18, 75)]:
        blocks = random_blocks(rng, format, shape, extreme=True)
        q = tg.QuantizedMatrix.from_blocks(np.asarray(blocks, order=pick(rng, "CF")), format)
        assert_same_bits(q.dequantize(), dequantized(blocks, format))
        assert_array_equal(q.to_gguf(), blocks, strict=True)
        assert (q.format, q.nbytes) == (format, blocks.nbytes)


@pytest.mark.parametrize("format", FORMATS)
def test_vulkan_decodes_the_same_bits(format):
    blocks = random_blocks(np.random.default_rng(0), format, (2, 19, 5), extreme=True)
    q = tg.to_device(tg.QuantizedMatrix.from_blocks(blocks, format))
    assert_same_bits(q.dequantize(), dequantized(blocks, format))
    assert_array_equal(q[1].to_gguf(), blocks[1])


@pytest.mark.parametrize("format", FORMATS)
def test_weights_take_little_more_memory_than_their_blocks(format):
    blocks = random_blocks(np.random.default_rng(0), format, (1000, 19))
    peak = peak_bytes(lambda: tg.QuantizedMatrix.from_blocks(blocks, format))
    assert blocks.nbytes < peak < 1.08 * blocks.nbytes


@pytest.mark.parametrize(
    ("error", "message", "data", "format"),
    [
        (ValueError, "IQ2_XXS, and tilegemm reads only Q4_0.*MXFP4", np.zeros(66, "u1"), "IQ2_XXS"),
        (ValueError, "whole blocks of Q4_K, 144 bytes", np.zeros((2, 140), "u1"), "Q4_K"),
        (ValueError, r"shape \(\)", np.uint8(0), "Q4_0"),
        (TypeError, "uint8, not float32", np.zeros(18, "f4"), "Q4_0"),
        (ValueError, "a scale is NaN", np.uint8([0, 0x7C] + [0] * 16), "Q4_0"),
        (ValueError, "a scale is NaN", np.uint8([0, 0, 1, 0xFE] + [0] * 140), "Q4_K"),
    ],
)
def test_what_is_not_blocks(error, message, data, format):
    with pytest.raises(error, match=message):
        tg.QuantizedMatrix.from_blocks(data, format)


def test_float32_scales_keep_what_float16_cannot():
    w = random_array(np.random.default_rng(0), (2, 64)) * np.float32([[1e-12], [1e12]])
    q = tg.quantize(w, scale_dtype=np.float32)
    assert (abs(q.dequantize() - w) <= abs(w).max(1, keepdims=True) / 253).all()
    with pytest.raises(ValueError, match="past the range of float16"):
        q.to_gguf()


@pytest.mark.parametrize(
    ("error", "message", "w", "options"),
    [
        (ValueError, "Q4_K, and quantize makes only Q4_0", np.ones(256), {"format": "Q4_K"}),
        (TypeError, "format is a keyword", np.ones(32), {"scale_dtype": "Q4_0"}),
        (ValueError, "float16 for Q4_0", np.ones(32), {"scale_dtype": "f4", "format": "Q4_0"}),
        (ValueError, "NaN", [1.0] * 31 + [np.nan], {"format": "Q5_1"}),
        (ValueError, "too large for a float16", [1e5] * 32, {"format": "Q4_1"}),
        (ValueError, "too small for float16", np.arange(64) * 1e-8, {"format": "Q4_0"}),
        (ValueError, r"shape \(\)", 1.0, {}),
        (ValueError, "NaN", [1.0] * 63 + [np.nan], {}),
        (ValueError, "infinity", [-np.inf] + [1.0] * 31, {"scale_dtype": "f4"}),
        (ValueError, "range of float32", [1e300] * 32, {"scale_dtype": "f4"}),
        (ValueError, "too large for a float16 scale", [1e7] * 32, {}),
        (ValueError, "scale_dtype.*float64", np.ones(32), {"scale_dtype": "f8"}),
        (TypeError, "complex64", np.ones(32, "c8"), {}),
        (TypeError, "object", np.ones(32, object), {}),
    ],
)
def test_what_cannot_be_quantized(error, message, w, options):
    with pytest.raises(error, match=message):
        tg.quantize(w, **options)


@pytest.mark.parametrize(
    "rows",
    [
        3,
        -1,
        np.s_[3:],
        np.s_[1:7:2],
        np.s_[5:2],
        [4, -1, 4],
        [[0, 1], [2, 3]],
        [],
        np.arange(21) % 2 == 0,
    ],
    ids=str,
)
def test_rows(device, rows):
    q = random_weights(np.random.default_rng(0), "Q5_K", (21, 2))[0]
    taken = tg.to_device(q, device)[rows]
    assert taken.device.startswith(device)
    assert_array_equal(np.asarray(taken.dequantize()), q.dequantize()[rows], strict=True)
    assert_array_equal(tg.to_device(taken, "cpu").dequantize(), q.dequantize()[rows])


def test_rows_of_a_stack_and_of_a_view():
    q, w = random_weights(np.random.default_rng(0), "Q4_0", (4, 7, 3))
    for rows in (2, [3, 0], np.s_[::-1], np.s_[1:]):
        assert_array_equal(q[rows].dequantize(), w[rows])
        assert_array_equal(q.mT[rows].dequantize(), w.swapaxes(1, 2)[rows])
    assert_array_equal(q[1:][2][[6, -7]].dequantize(), w[3][[6, 0]])


def test_concatenate(device):
    q, w = random_weights(np.random.default_rng(0), "Q6_K", (90, 2))
    q = tg.to_device(q, device)
    cuts = [np.s_[:32], np.s_[5:6], np.s_[:0], np.s_[7:], np.s_[16:35]]
    joined = tg.concatenate(q[rows] for rows in cuts)
    assert joined.device == q.device
    assert_array_equal(tg.to_device(joined, "cpu").dequantize(), np.vstack([w[c] for c in cuts]))


def test_what_cannot_be_concatenated():
    q = tg.quantize(np.ones((2, 64)))
    unlike = [tg.quantize(np.ones((2, 64)), format="Q4_0"), tg.quantize(np.ones((2, 63)))]
    for other in [*unlike, tg.quantize(np.ones((2, 64)), "f4")]:
        with pytest.raises(ValueError, match="differ only in their number of rows"):
            tg.concatenate([q, other])
    for parts in ([q.T], [q[0]], []):
        with pytest.raises(ValueError, match="concatenate"):
            tg.concatenate(parts)
    with pytest.raises(TypeError, match="not ndarray"):
        tg.concatenate([q, np.ones((2, 64))])


def test_operators_and_refusals(device):
    rng = np.random.default_rng(0)
    x, q = random_array(rng, (3, 64)), tg.to_device(tg.quantize(random_array(rng, (5, 64))), device)
    w = np.asarray(q.dequantize())
    assert_product(x @ q.T, x, w.T)
    assert_product(q @ x[0], w, x[0])
    assert_product(q @ np.ones(64, "i1"), w, np.ones(64, "i1"))
    assert isinstance(x @ q.T, tg.DeviceArray) == (device != "cpu")
    for bad_rows in ([5], [0.5], (0, 1), [True]):
        with pytest.raises(IndexError):
            q[bad_rows]
    with pytest.raises(IndexError, match="blocks whole"):
        q.T[:32]
    assert_array_equal([np.asarray(row.dequantize()) for row in reversed(q)], w[::-1])
    for iterate, weights in ((list, q.T), (reversed, q.T), (list, q[0])):
        with pytest.raises(TypeError, match="dequantize"):
            iterate(weights)
    with pytest.raises(TypeError, match="both quantised"):
        q @ q.T
    with pytest.raises(TypeError, match="dequantize"):
        tg.gemm(np.ones((5, 1), "f4"), x[:1], c=q)

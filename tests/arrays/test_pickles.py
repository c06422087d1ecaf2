"""Weights that users have stored open whole, here and in every later release."""

import copy
import pickle
from pathlib import Path

import gguf
import numpy as np
import pytest
from blocks import FORMATS, kind
from memory import peak_bytes
from numpy.testing import assert_array_equal
from reference import BFLOAT16, assert_product

import tilegemm as tg
from tilegemm import _stored

# Each file holds what `samples()` gave when its format was current. Never regenerate one.
STORED = sorted((Path(__file__).parents[1] / "stored").glob("weights-*.pickle"))
W = (np.arange(3 * 64).reshape(3, 64) * 37 % 255 - 127).astype("f4")


def samples(version=_stored.VERSION):
    packed = [tg.pack(W.astype(dtype)) for dtype in ("f2", BFLOAT16, "f4", ">f8", "i1")]
    q8_0 = [tg.quantize(W / 3), tg.quantize(W / 3, "f4").T, tg.quantize(W / 3)[::-2]]
    since_3 = [tg.quantize(W.reshape(3, 2, 32)[..., :30], format="Q5_1")[1:]]
    since_3.append(tg.pack(W).T)
    for format in FORMATS:
        size = gguf.GGML_QUANT_SIZES[kind(format)][1]
        blocks = (np.arange(2 * size) * 37 % 123).astype("u1").reshape(2, size)
        since_3.append(tg.QuantizedMatrix.from_blocks(blocks, format))
    return [*packed, *q8_0, *since_3 * (version >= 3)]


def assert_same_weights(got, expected):
    assert (type(got), repr(got)) == (type(expected), repr(expected))
    values = [
        w.dequantize() if isinstance(w, tg.QuantizedMatrix) else np.asarray(w)
        for w in (got, expected)
    ]
    assert_array_equal(*values)
    x = np.arange(got.shape[-2], dtype="f8")
    assert_product(x @ got, x, values[1])


def test_the_current_format_has_a_stored_sample():
    assert [path.stem for path in STORED] == [f"weights-{n + 1}" for n in range(_stored.VERSION)]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_stored_weights_open(cpu, path):
    written = samples(STORED.index(path) + 1)
    for got, expected in zip(pickle.loads(path.read_bytes()), written, strict=True):
        assert_same_weights(got, expected)


def test_stored_weights_take_the_layout_of_this_cpu(cpu):
    for got, stored in zip(samples(), pickle.loads(STORED[-1].read_bytes()), strict=True):
        assert pickle.dumps(got, 4) == pickle.dumps(stored, 4)
    assert b"numpy" not in pickle.dumps(samples())


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip(protocol):
    for weights in samples():
        assert_same_weights(pickle.loads(pickle.dumps(weights, protocol)), weights)
        assert_same_weights(copy.deepcopy(weights), weights)


@pytest.mark.parametrize("make", [tg.pack, tg.quantize], ids=["packed", "quantized"])
def test_protocol_5_copies_nothing(make):
    weights = make(np.tile(W, (1001, 16)))
    buffers = []

    def round_trip():
        buffers.clear()
        stream = pickle.dumps(weights, 5, buffer_callback=buffers.append)
        return pickle.loads(stream, buffers=buffers)

    assert peak_bytes(round_trip) < weights.nbytes / 10
    assert 1 <= sum(buffer.raw().nbytes for buffer in buffers) / weights.nbytes < 1.01
    assert_same_weights(round_trip(), weights)


@pytest.mark.parametrize("protocol", [4, 5])
def test_any_flipped_bit_in_the_data_is_noticed(protocol):
    rng = np.random.default_rng(0)
    for weights in samples():
        intact = pickle.dumps(weights, protocol)
        for array in weights.__reduce_ex__(4)[1][1:2]:
            for offset in (0, rng.integers(len(array[2])), len(array[2]) - 1):
                damaged = bytearray(intact)
                damaged[intact.index(array[2]) + offset] ^= 1 << rng.integers(8)
                with pytest.raises(ValueError, match="damaged: their checksum"):
                    pickle.loads(damaged)


def test_the_checksum_covers_the_layout_too():
    load, (*parts, is_transposed, checksum) = samples()[-1].__reduce_ex__(4)
    with pytest.raises(ValueError, match="checksum"):
        load(*parts, not is_transposed, checksum)
    load, (version, (_, *rest), *others) = samples()[2].__reduce_ex__(4)
    with pytest.raises(ValueError, match="checksum"):
        load(version, ("int32", *rest), *others)


VALUES, SCALES = ("int8", (2, 32), bytes(64)), ("float16", (2, 1), bytes(4))


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("format 99.*upgrade", (99, VALUES, SCALES)),
        ("63 bytes are not", (1, ("int8", (2, 32), bytes(63)), SCALES)),
        ("damaged", (1, ("int8", (-2, -32), bytes(64)), SCALES)),
        ("damaged", (1, ("object", (2, 4), bytes(64)), SCALES)),
        ("damaged", (1, None, SCALES)),
        ("do not match", (1, ("int8", (4, 16), bytes(64)), SCALES)),
        ("do not match", (1, ("uint8", (2, 32), bytes(64)), SCALES)),
        ("do not match", (1, VALUES, ("float16", (1, 1), bytes(2)))),
        ("do not match", (1, VALUES, ("float16", (2,), bytes(4)))),
        ("do not match", (1, VALUES, ("int16", (2, 1), bytes(4)))),
        ("a scale is NaN", (1, VALUES, ("float16", (2, 1), b"\xff" * 4))),
    ],
)
def test_malformed_quantized_weights_are_refused(message, arguments):
    with pytest.raises(ValueError, match=message):
        _stored.load_quantized(*arguments, False)


def test_malformed_packed_weights_are_refused():
    with pytest.raises(ValueError, match="12 bytes are not"):
        _stored.load_packed(1, ("float32", (2, 2), bytes(12)))
    with pytest.raises(ValueError, match="must be a matrix"):
        _stored.load_packed(1, ("float32", (4,), bytes(16)))
    with pytest.raises(ValueError, match="do not match"):
        tg.PackedMatrix._of(np.ones((1, 3, 16), "f4"), 17)
    with pytest.raises(ValueError, match="do not match"):
        tg.QuantizedMatrix._from_words(np.ones((1, 9, 16), "u4"), samples()[5]._format, (17, 32))


def test_a_pickled_slice_holds_no_other_rows():
    q = tg.quantize(W)
    for rows in (np.s_[:2], np.s_[1:]):
        assert pickle.dumps(q[rows]) == pickle.dumps(tg.quantize(W[rows]))


@pytest.mark.parametrize(
    ("cls", "advice"), [(tg.QuantizedMatrix, "with quantize"), (tg.PackedMatrix, "with pack")]
)
def test_the_classes_say_how_to_make_one(cls, advice):
    with pytest.raises(TypeError, match=advice):
        cls(W)


def test_nothing_on_a_vulkan_device_is_pickled_silently():
    for on_gpu in (tg.to_device(tg.quantize(W)), tg.to_device(W)):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(on_gpu)

"""Weights that users have stored open whole, here and in every later release."""

import copy
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import BFLOAT16, assert_product

import tilegemm as tg
from tilegemm import _stored

# Each file holds what `samples()` gave when its format was current. Never regenerate one.
STORED = sorted((Path(__file__).parents[1] / "stored").glob("weights-*.pickle"))
W = (np.arange(3 * 64).reshape(3, 64) * 37 % 255 - 127).astype("f4")


def samples():
    packed = [tg.pack(W.astype(dtype)) for dtype in ("f2", BFLOAT16, "f4", ">f8", "i1")]
    return [*packed, tg.quantize(W / 3), tg.quantize(W / 3, "f4").T, tg.quantize(W / 3)[::-2]]


def assert_same_weights(got, expected):
    assert (type(got), repr(got)) == (type(expected), repr(expected))
    values = [
        w.dequantize() if isinstance(w, tg.QuantizedMatrix) else np.asarray(w)
        for w in (got, expected)
    ]
    assert_array_equal(*values)
    x = np.arange(got.shape[0], dtype="f8")
    assert_product(x @ got, x, values[1])


def test_the_current_format_has_a_stored_sample():
    assert [path.stem for path in STORED] == [f"weights-{n + 1}" for n in range(_stored.VERSION)]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_stored_weights_open(cpu, path):
    for got, expected in zip(pickle.loads(path.read_bytes()), samples(), strict=True):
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
    weights = make(np.tile(W, (1000, 16)))
    buffers = []
    tracemalloc.start()
    loaded = pickle.loads(pickle.dumps(weights, 5, buffer_callback=buffers.append), buffers=buffers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.nbytes / 10
    assert sum(buffer.raw().nbytes for buffer in buffers) == weights.nbytes
    assert_same_weights(loaded, weights)


@pytest.mark.parametrize("protocol", [4, 5])
def test_any_flipped_bit_in_the_data_is_noticed(protocol):
    rng = np.random.default_rng(0)
    for weights in samples():
        intact = pickle.dumps(weights, protocol)
        for array in weights.__reduce_ex__(4)[1][1:-2]:
            for offset in (0, rng.integers(len(array[2])), len(array[2]) - 1):
                damaged = bytearray(intact)
                damaged[intact.index(array[2]) + offset] ^= 1 << rng.integers(8)
                with pytest.raises(ValueError, match="damaged: their checksum"):
                    pickle.loads(damaged)


def test_the_checksum_covers_the_layout_too():
    load, (version, values, scales, is_transposed, checksum) = samples()[-1].__reduce_ex__(4)
    with pytest.raises(ValueError, match="checksum"):
        load(version, values, scales, not is_transposed, checksum)
    load, (version, (_, *rest), cols, checksum) = samples()[2].__reduce_ex__(4)
    with pytest.raises(ValueError, match="checksum"):
        load(version, ("int32", *rest), cols, checksum)


VALUES, SCALES = ("int8", (2, 32), bytes(64)), ("float16", (2, 1), bytes(4))


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("format 3.*upgrade", (3, VALUES, SCALES)),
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
        tg.QuantizedMatrix._of(np.ones((4, 32), "i1")[::2], np.ones((2, 1), "f2"), False)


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

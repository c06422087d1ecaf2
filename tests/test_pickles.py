"""Weights that users have stored open whole, here and in every later release."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import BFLOAT16, assert_product

import tilegemm as tg
from tilegemm import _stored

# Each file holds what `samples()` gave when its format was current. Never regenerate one.
STORED = sorted((Path(__file__).parent / "stored").glob("weights-*.pickle"))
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


def test_a_pickle_does_not_depend_on_the_cpu(cpu):
    for got, stored in zip(samples(), pickle.loads(STORED[-1].read_bytes()), strict=True):
        assert got.__reduce__() == stored.__reduce__()
    assert b"numpy" not in pickle.dumps(samples())


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip(protocol):
    for weights in samples():
        assert_same_weights(pickle.loads(pickle.dumps(weights, protocol)), weights)
        assert_same_weights(copy.deepcopy(weights), weights)


VALUES, SCALES = ("int8", (2, 32), bytes(64)), ("float16", (2, 1), bytes(4))


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("format 2.*upgrade", (2, VALUES, SCALES)),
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
        tg.PackedMatrix(np.ones((1, 3, 16), "f4"), 17)
    with pytest.raises(ValueError, match="do not match"):
        tg.QuantizedMatrix(np.ones((4, 32), "i1")[::2], np.ones((2, 1), "f2"), False)


def test_nothing_on_a_vulkan_device_is_pickled_silently():
    for on_gpu in (tg.to_device(tg.quantize(W)), tg.to_device(W)):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(on_gpu)

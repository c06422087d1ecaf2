"""Norms and RoPE."""

import layers
import numpy as np
import pytest
from layers import LAYOUTS, call, draw, place
from reference import BFLOAT16
from sweeps import sweep

import tilegemm as tg
from tilegemm import nn

NORMS = pytest.mark.parametrize("norm", [nn.rms_norm, nn.layer_norm], ids=["rms", "layer"])


def assert_close(got, expected, like, spread=1.0):
    assert (got.shape, got.dtype) == (like.shape, like.dtype)
    limit = layers.rounding(like.dtype) * abs(expected) + 6e-7 * (spread + abs(expected))
    np.testing.assert_array_less(abs(got.astype(float) - expected), limit)


def check_norm(device, norm, x, *parameters, **options):
    expected = layers.norm(x, *parameters, **options, centres=norm is nn.layer_norm)
    assert_close(call(device, norm, x, *parameters, **options), expected, x, 2)


def check_rope(device, x, positions, **options):
    expected = layers.rope(x, positions, **options)
    assert_close(call(device, nn.rope, x, positions, **options), expected, x)


def random_rows(rng, least_axes, step=1):
    batch = [int(9 ** rng.random()) for _ in range(rng.integers(least_axes - 1, 5))]
    shape = *batch, step * int(1500 ** rng.random())
    return draw(rng, shape, rng.choice(["f4", "f4", "f2", BFLOAT16]), rng.choice(LAYOUTS))


@NORMS
@pytest.mark.parametrize("seed", sweep([0], [1, 2]))
def test_random_norms(layers_device, norm, seed):
    rng = np.random.default_rng(seed)
    for _ in range(60 if layers_device == "cpu" else 4):
        x = random_rows(rng, 1)
        parameters = [
            draw(rng, x.shape[-1:], rng.choice(["f4", "f2", "f8"]), rng.choice(LAYOUTS))
            if rng.random() < 0.7
            else None
            for _ in range(1 + (norm is nn.layer_norm))
        ]
        check_norm(layers_device, norm, x, *parameters, eps=rng.choice([1e-5, 0.5]))


@pytest.mark.parametrize("seed", sweep([0], [1, 2]))
def test_random_ropes(layers_device, seed):
    rng = np.random.default_rng(seed)
    for _ in range(60 if layers_device == "cpu" else 8):
        x = random_rows(rng, 2, step=2)
        listed = rng.integers(-(10**6), 10**6, 2 * x.shape[-2])[::2]
        positions = listed.astype(rng.choice(["i8", "i4", "i2", "u1"]))
        if rng.random() < 0.4:
            positions = int(listed[0])
        base = rng.choice([1, 10000, 5e5])
        check_rope(layers_device, x, positions, base=base, interleaved=bool(rng.integers(2)))


@NORMS
def test_norms_take_the_whole_range_of_float32(layers_device, norm):
    x = draw(np.random.default_rng(0), (6, 100))
    x *= np.float32([[1e-34], [1e-22], [1e-12], [1e19], [1e30], [8e37]])
    x[-1, ::2] = abs(x[-1, ::2])
    check_norm(layers_device, norm, x, eps=0)
    check_norm(layers_device, norm, x)


def test_layer_norm_of_rows_far_from_zero(layers_device):
    x = draw(np.random.default_rng(0), (3, 100)) + np.float32([[1e3], [-1e5], [0]])
    x[2] = 3e38
    check_norm(layers_device, nn.layer_norm, x)


@NORMS
def test_a_long_row(layers_device, norm):
    check_norm(layers_device, norm, 1 + draw(np.random.default_rng(0), (300_001,)))


@NORMS
def test_nan_stays_in_its_row(layers_device, norm):
    x = draw(np.random.default_rng(0), (3, 100))
    x[1, 7] = np.nan
    got = call(layers_device, norm, x)
    np.testing.assert_array_equal(np.isnan(got), np.broadcast_to([[0], [1], [0]], x.shape))


def rope_from_five(x, **options):
    return nn.rope(x, 5, **options)


FUNCTIONS = pytest.mark.parametrize("function", [nn.rms_norm, nn.layer_norm, rope_from_five])


@FUNCTIONS
@pytest.mark.parametrize("shift", [0, 1])
def test_out_may_overlap(device, function, shift):
    x = draw(np.random.default_rng(0), (41, 64))
    expected = call(device, function, x[:40])
    x = place(device, x)
    function(x[:40], out=x[shift : 40 + shift])
    np.testing.assert_array_equal(np.asarray(x)[shift : 40 + shift], expected)


def test_rope_writes_only_its_part_of_a_narrower_cache(device):
    x = draw(np.random.default_rng(0), (3, 2, 10))
    cache = place(device, np.zeros((3, 9, 12), "f2"))
    nn.rope(place(device, x), 4, out=cache[:, 4:6, :10])
    expected = np.zeros(cache.shape, "f2")
    expected[:, 4:6, :10] = layers.rope(x, 4)
    np.testing.assert_array_equal(np.asarray(cache), expected)


@pytest.mark.parametrize("positions", [np.int32(3), np.array(3), range(3, 5), [3, 4], (3, 4)])
def test_positions_as_users_hold_them(positions):
    x = draw(np.random.default_rng(0), (2, 8))
    np.testing.assert_array_equal(nn.rope(x, positions), nn.rope(x, 3))


@FUNCTIONS
@pytest.mark.parametrize("shape", [(0, 4), (3, 0), (0, 2, 4)])
def test_empty_arrays(device, function, shape):
    assert call(device, function, np.ones(shape, "f4")).shape == shape


@FUNCTIONS
def test_threads_and_byte_order_change_no_bit(cpu, function):
    x = draw(np.random.default_rng(0), (5, 300, 130))
    tg.set_num_threads(1)
    expected = function(x)
    tg.set_num_threads(5)
    np.testing.assert_array_equal(function(x), expected)
    np.testing.assert_array_equal(function(x.astype(">f4")), expected)


@FUNCTIONS
@pytest.mark.parametrize("layout", sweep(["turned"], ["plain"]))
def test_a_vulkan_device_with_small_limits(pretend, function, layout):
    x = draw(np.random.default_rng(0), (5, 30, 64), "f4", layout)
    expected, on_gpu = function(x), place("vulkan", x)
    pretend(buffer_range=4096, max_workgroups_yz=3)
    np.testing.assert_allclose(np.asarray(function(on_gpu, out=on_gpu)), expected, atol=2e-6)


def test_too_long_a_row_is_refused_on_vulkan():
    with pytest.raises(ValueError, match="at most 4194304 long"):
        nn.rms_norm(tg.empty(2**22 + 1, "f2"))


X = np.ones((3, 4), "f4")


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: nn.rms_norm(np.float32(1)), ValueError, "needs an axis"),
        (lambda: nn.rms_norm([1.0]), TypeError, "x has the type float64"),
        (lambda: nn.rms_norm(X, X[0, :1]), ValueError, r"weight has shape \(1,\) .* \(3, 4\)"),
        (lambda: nn.layer_norm(X, None, X), ValueError, r"bias has shape \(3, 4\) but must be 1-D"),
        (lambda: nn.layer_norm(X, X[0] * 1j), TypeError, "weight has the type complex64"),
        (lambda: nn.rms_norm(X, eps=-1), ValueError, "eps must not be negative"),
        (lambda: nn.rms_norm(X, eps=np.inf), ValueError, "eps must be a finite"),
        (lambda: nn.rms_norm(X, out=X.T.copy()), ValueError, "out has shape"),
        (lambda: nn.rope(X[0], 0), ValueError, "an axis of positions"),
        (lambda: nn.rope(X[:, :3], 0), ValueError, "even length"),
        (lambda: nn.rope(X, [1, 2]), ValueError, r"positions has shape \(2,\)"),
        (lambda: nn.rope(X, [1.0, 2, 3]), TypeError, "positions has the type float64"),
        (lambda: nn.rms_norm(X, eps=None), TypeError, "eps must be a real number"),
        (lambda: nn.rope(X, 2**70), ValueError, "must fit in 64 bits"),
        (lambda: nn.rope(X, 1.5), TypeError, "positions must be an integer"),
        (lambda: nn.rope(X, 0, base=0), ValueError, "base must be finite and at least 1"),
        (lambda: nn.rope(X, 0, interleaved="no"), TypeError, "True or False"),
    ],
)
def test_errors(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()

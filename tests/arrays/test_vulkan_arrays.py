"""DeviceArray: views, assignment and queued work."""

import copy
import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_calls import disguise, pick
from reference import TYPES, assert_product, random_array
from sweeps import sweep

import tilegemm as tg


def random_key(rng, shape):
    key = []
    for length in shape[: rng.integers(len(shape) + 1)]:
        ends = [None, None, *rng.integers(-length - 1, length + 2, 3).tolist()]
        key += [None] * (rng.random() < 0.1)
        is_integer = length > 0 and rng.random() < 0.25
        key.append(
            int(rng.integers(-length, length))
            if is_integer
            else slice(pick(rng, ends), pick(rng, ends), pick(rng, [None, 2, -1]))
        )
    return (*key, ...)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_round_trip_and_zeros(dtype):
    rng = np.random.default_rng(0)
    for shape in [(), (0, 3), (5,), (3, 4, 37)] * 2:
        x = disguise(rng, random_array(rng, shape, dtype))
        on_gpu = tg.to_device(x, "vulkan")
        assert (on_gpu.shape, on_gpu.dtype, on_gpu.ndim) == (shape, dtype, len(shape))
        assert_array_equal(tg.to_device(on_gpu, "cpu"), x)
        assert not np.asarray(tg.zeros(shape, dtype)).any()


def test_copies_keep_every_bit():
    x = np.uint32([0x80000000, 0x7FC12345, 1, 0xFF800000]).view("f4")
    assert np.asarray(tg.to_device(x)[::-1].copy()).tobytes() == x[::-1].tobytes()


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "c16"])
def test_views_and_assignments_match_numpy(dtype):
    rng = np.random.default_rng(0)
    for _ in range(40):
        host = random_array(rng, (3, 4, 5, 7), dtype)
        gpu = tg.to_device(host)
        order = rng.permutation(4)
        host_view, gpu_view = host.transpose(order), gpu.transpose(order)
        for _ in range(rng.integers(1, 3)):
            key = random_key(rng, host_view.shape)
            host_view, gpu_view = host_view[key], gpu_view[key]
        assert_array_equal(np.asarray(gpu_view), host_view, strict=True)
        value = random_array(rng, host_view.shape[rng.integers(2) :], dtype)
        host_view[...] = value
        gpu_view[...] = pick(rng, [value, tg.to_device(value)])
        assert_array_equal(np.asarray(gpu), host)


def test_assignment_between_overlapping_views():
    host = np.arange(5000, dtype="f4")
    gpu = tg.to_device(host)
    for x in (host, gpu):
        x[1:] = x[:-1]
        x[:100] = x[99::-1]
        x[7] = 0.5
    assert_array_equal(np.asarray(gpu), host)


def test_reshape_is_a_view_or_an_error():
    host = np.arange(48, dtype="i4").reshape(2, 4, 6)
    gpu = tg.to_device(host)
    for key, shape in [
        (..., (8, -1)),
        (np.s_[:, :, :3], (8, 3, 1)),
        (np.s_[:, :, ::2], 24),
        (np.s_[::-1], (2, 2, 12)),
    ]:
        assert_array_equal(np.asarray(gpu[key].reshape(shape)), host[key].reshape(shape))
    gpu.reshape(-1)[5] = -1
    assert np.asarray(gpu)[0, 0, 5] == -1
    with pytest.raises(ValueError, match="without a copy"):
        gpu.mT.reshape(2, 24)
    with pytest.raises(ValueError, match="cannot reshape"):
        gpu.reshape(5, -1)


def test_a_key_value_cache_on_the_device():
    rng = np.random.default_rng(0)
    xs, w, queries = (
        random_array(rng, (9, 16)),
        random_array(rng, (3, 16, 8)),
        random_array(rng, (3, 1, 8)),
    )
    cache = tg.zeros((3, 12, 8))
    for step, x in enumerate(xs):
        tg.gemm(x, tg.to_device(w), out=cache[:, step])
        scores = queries @ cache[:, : step + 1].mT
    keys = np.asarray(cache)
    assert_product(keys[:, :9], xs, w)
    assert not keys[:, 9:].any()
    assert_product(scores, queries, keys[:, :9], trans_b=True)


def test_queued_calls_chain_while_their_temporaries_die():
    shift = np.roll(np.eye(40, dtype="f4"), 1, 1)
    expected = np.arange(1600, dtype="f4").reshape(40, 40)
    x = tg.to_device(expected)
    for step in range(300):
        addend = np.full(40, step % 7, "f4")
        x = tg.gemm(x, tg.to_device(shift), bias=addend, alpha=(-1) ** step)
        expected = (-1) ** step * np.roll(expected, 1, 1) + addend
        addend[...] = np.nan  # Inputs are done with when the call returns.
        tg.zeros((40, 40))  # Takes memory that queued work is still to read.
        if step % 100 == 0:
            gc.collect()
    assert_array_equal(np.asarray(x), expected)


@pytest.mark.parametrize(
    "use",
    [
        lambda d: np.dot(d, d),
        lambda d: np.concatenate([np.ones((2, 2)), d]),
        lambda d: tg.gemm([d, d], np.ones(2)),
        np.mean,
        np.linalg.norm,
        np.from_dlpack,
    ],
)
def test_nothing_but_asarray_downloads(use):
    with pytest.raises(TypeError, match=r"download.*numpy\.asarray"):
        use(tg.zeros((2, 2)))


def test_numpys_layout_functions_give_views():
    gpu = tg.zeros((2, 3))
    assert (np.shape(gpu), np.ndim(gpu), np.size(gpu), np.size(gpu, 1)) == ((2, 3), 2, 6, 3)
    assert (np.transpose(gpu).strides, np.reshape(gpu, -1).strides) == ((4, 12), (4,))


def test_operators():
    host = np.float32([[1, 2], [3, 4]])
    gpu = tg.to_device(host)
    duplicate = copy.deepcopy(gpu)
    for product in (host @ gpu, gpu @ host, host.tolist() @ gpu):
        assert isinstance(product, tg.DeviceArray)
        assert_array_equal(np.asarray(product), host @ host)
    view = gpu[:]
    gpu @= gpu
    assert_array_equal(np.asarray(view), host @ host)
    assert_array_equal(np.asarray(duplicate), host)
    assert repr(gpu) == "DeviceArray(shape=(2, 2), dtype=float32, device='vulkan:0')"


@pytest.mark.parametrize(
    ("error", "action"),
    [
        (TypeError, lambda d: np.ones(2) + d),
        (TypeError, lambda d: d * 2),
        (TypeError, lambda d: d == d),
        (TypeError, bool),
        (TypeError, np.exp),
        (TypeError, lambda d: list(iter(d[0, 0]))),
        (ValueError, lambda d: d.__imatmul__(np.ones(2, "f4"))),
        (ValueError, lambda d: d[0].__imatmul__(d[0])),
        (IndexError, lambda d: d[2]),
        (IndexError, lambda d: d[0, 0, 0]),
        (IndexError, lambda d: d[[0, 2]]),
        (IndexError, lambda d: d[:, [0, 1]]),
        (IndexError, lambda d: d[True]),
        (ValueError, lambda d: d.transpose(0, 0)),
        (ValueError, lambda d: d.__setitem__(0, np.ones(3))),
        (ValueError, lambda d: tg.gemm(d, d, device="cpu")),
        (ValueError, lambda d: tg.empty(-1)),
        (ValueError, lambda d: tg.zeros(1, device="auto")),
        (MemoryError, lambda d: tg.empty((2**40, 2**40))),
    ],
)
def test_refusals(error, action):
    with pytest.raises(error):
        action(tg.zeros((2, 2)))


@pytest.mark.parametrize("dtype", sweep(["f4", "f2"], ["i1", "f8", "c16"]))
def test_copies_that_turn_or_cast_at_any_size(dtype):
    rng = np.random.default_rng(0)
    for shape in ((2, 48, 64), (1, 37, 601)):
        x = random_array(rng, shape, dtype)
        on_gpu = tg.to_device(x)
        assert_array_equal(np.asarray(on_gpu.mT.copy()), x.swapaxes(1, 2))
        wide = tg.empty((*shape[:2], shape[2] - 4), "c16" if dtype == "c16" else "f8")
        wide[...] = on_gpu[..., 4:]
        assert_array_equal(np.asarray(wide), x[..., 4:])


def test_rows_by_an_index_array(pretend):
    x = random_array(np.random.default_rng(0), (300, 5, 7), "f2")
    on_gpu = tg.to_device(x)
    rows = np.random.default_rng(0).integers(-300, 300, (2, 200))
    assert_array_equal(np.asarray(on_gpu[rows]), x[rows])
    assert_array_equal(np.asarray(on_gpu.T[[6, 0]]), x.T[[6, 0]])
    assert_array_equal(
        np.asarray(on_gpu[::-1, 0, 0][x[:, 0, 0] > 0]), x[::-1, 0, 0][x[:, 0, 0] > 0]
    )
    assert on_gpu[[]].shape == (0, 5, 7)
    with pytest.raises(IndexError):
        on_gpu[[0, 1]] = 0
    q = tg.quantize(x.reshape(300, 35))
    resident_q = tg.to_device(q)
    pretend(buffer_range=4096)
    assert_array_equal(np.asarray(on_gpu[rows]), x[rows])
    assert_array_equal(tg.to_device(resident_q[rows], "cpu").dequantize(), q.dequantize()[rows])


@pytest.mark.parametrize("make", [tg.empty, tg.zeros])
def test_new_arrays_for_the_cpu_are_numpys(make):
    array = make((2, 3), "f2", "cpu")
    assert (type(array), array.shape, array.dtype) == (np.ndarray, (2, 3), "f2")
    assert make is tg.empty or not array.any()


def test_float32_sums_round_straight_into_a_narrow_out():
    x = np.random.default_rng(0).standard_normal((20, 20), "f4")
    on_gpu, out = tg.to_device(x), tg.empty(x.shape, "f2")
    assert not tg.explain(on_gpu, on_gpu, out=out).copies
    expected = np.asarray(on_gpu @ on_gpu).astype("f2")
    np.testing.assert_array_equal(np.asarray(tg.gemm(on_gpu, on_gpu, out=out)), expected)

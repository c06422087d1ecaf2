"""Edges of tiles and blocks, and the path that each class of shape takes."""

import itertools

import numpy as np
import pytest
from reference import BFLOAT16, assert_product, random_array
from sweeps import sweep

import tilegemm as tg

AROUND_POWERS = sorted({2**power + step for power in range(1, 11) for step in (-1, 0, 1)})


@pytest.mark.parametrize("lengths", sweep([[130]], [AROUND_POWERS], only_on_gpu=True))
@pytest.mark.parametrize("axis", range(3), ids=list("mnk"))
def test_each_axis_off_the_tile_alone(backend, axis, lengths):
    rng = np.random.default_rng(axis)
    few_rows = backend.kernel == "gemv"
    dtype = backend.real
    # A software device compiles for seconds, so it gets every fourth length.
    is_slow = backend.device != "cpu" and tg.devices()[1].kind == "software"
    for size in lengths[::4] if is_slow else lengths:
        sizes = [4 if few_rows else 128, 128, 128]
        sizes[axis] = size
        m, n, k = sizes
        a, b = random_array(rng, (m, k), dtype), random_array(rng, (k, n), dtype)
        # A frame around `out` shows any store past its edge.
        # Its rows are aligned whatever `n` is, which invites stores of whole vectors.
        frame = tg.to_device(np.full((m + 8, n // 8 * 8 + 16), 7, dtype), backend.device)
        inside = np.s_[4:-4, 4 : 4 + n]
        backend.gemm(a, b, out=frame[inside])
        frame = np.array(frame)
        assert_product(frame[inside], a, b)
        frame[inside] = 7
        assert (frame == 7).all()


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "i4"])
def test_narrow_sides_in_every_layout(cpu, dtype):
    rng = np.random.default_rng(0)
    for narrow, orders in itertools.product(range(1, 6), itertools.product("CF", repeat=3)):
        for m, n, k in itertools.permutations((narrow, 3, 149)):
            a, b = (random_array(rng, shape, dtype) for shape in ((m, k), (k, n)))
            out = np.zeros((m, n), dtype, orders[2])
            cpu.gemm(a.copy(orders[0]), b.copy(orders[1]), out=out)
            assert_product(out, a, b)


PATHS = [
    ("small", (5, 3), (3, 7), False),
    ("small", (70, 32, 32), (70, 32, 16), False),
    ("across", (700, 2, 3), (700, 3, 2), False),
    ("blocked", (150, 2100), (2100, 1100), False),
    ("blocked", (150, 2100), (2100, 300), True),
    ("blocked", (40, 1101), (1101, 2100), False),
    ("blocked", (5000, 33), (33, 30), False),
    ("blocked", (40, 20001), (20001, 50), False),
    ("stream", (1, 1501), (1501, 4500), False),
    ("stream", (13, 2501), (2501, 1100), False),
    ("stream", (1, 70001), (70001, 3), False),
    ("dot", (1, 4500), (4500, 700), True),
    ("dot", (3, 70001), (70001, 2), True),
]


@pytest.mark.parametrize(("path", "a_shape", "b_shape", "b_by_columns"), PATHS)
@pytest.mark.parametrize(
    "dtype", sweep(["f4", BFLOAT16, "c8", "i1"], ["f8", "f2", "u1", "i4"]), ids=str
)
def test_every_cpu_path_with_every_format(cpu, path, a_shape, b_shape, b_by_columns, dtype):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, a_shape, dtype), random_array(rng, b_shape, dtype)
    b = np.asfortranarray(b) if b_by_columns else b
    tg.set_num_threads(2)  # Many more would cut even the small products into blocks.
    if dtype == "f4":
        assert cpu.explain(a, b).kernel == f"{cpu.kernel}_{path}_f32"
    got = cpu.gemm(a, b, alpha=3)
    # The reference is slow for integers, so it sees a spread of rows and columns.
    rows, cols = slice(None, None, 1 + a.shape[-2] // 20), slice(None, None, 1 + b.shape[-1] // 90)
    assert_product(got[..., rows, cols], a[..., rows, :], b[..., cols], alpha=3)
    assert_product(cpu.gemm(a, b)[..., -3:, -40:], a[..., -3:, :], b[..., -40:])


def test_a_batch_with_a_shared_operand_is_one_product():
    weights = np.ones((64, 48), "f4")
    stacked = tg.explain(np.ones((50, 10, 64), "f4"), weights)
    flat = tg.explain(np.ones((500, 64), "f4"), weights)
    assert stacked._replace(shape=flat.shape) == flat


def test_long_k_is_split_whatever_the_thread_count():
    a, b = np.ones((64, 100_000), "f4"), np.ones((100_000, 64), "f4")
    slices = set()
    for threads in (1, 2, 16):
        tg.set_num_threads(threads)
        slices.add(tg.explain(a, b).slices)
    assert len(slices) == 1
    assert slices.pop() >= 16


def test_tiny_products_are_neither_packed_nor_threaded():
    tg.set_num_threads(8)
    plan = tg.explain(np.ones((16, 16)), np.ones((16, 16)))
    assert (plan.threads, plan.copies) == (1, ())


def test_many_batch_axes(device):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (2, 1, 3, 1, 2, 5, 6)), random_array(rng, (3, 1, 2, 2, 6, 7))
    assert_product(tg.gemm(a, b, device=device), a, b)


def test_the_product_broadcasts_to_out(device):
    a, b = random_array(np.random.default_rng(0), (2, 5, 5))
    out = tg.gemm(a, b, out=np.empty((3, 5, 5), "f4"), device=device)
    assert_product(out, np.broadcast_to(a, out.shape), b)


def test_two_vectors_give_a_scalar(device):
    got = tg.gemm(np.float32([1, 2]), np.float32([3, 4]), device=device)
    assert type(got) is np.float32
    assert got == 11


@pytest.mark.parametrize("dtype", ["f4", "c16", "i4"])
@pytest.mark.parametrize("order", "CF")
def test_tiny_matrices_are_multiplied_across_their_batch(cpu, dtype, order):
    rng = np.random.default_rng(0)
    a, b, c = (random_array(rng, (3, 1100, *shape), dtype) for shape in ((2, 3), (3, 2), (2, 2)))
    a, b = a.copy(order), b.copy(order)
    for right in (b, b[:, :1]):
        options = {"c": c, "bias": c[0, 0, 0], "conj_a": True}
        assert "across" in cpu.explain(a, b, **options).kernel
        assert_product(cpu.gemm(a, right, **options), a, right, **options)


@pytest.mark.parametrize("first_true", [0, 70, 1500, 19_999, None])
def test_a_logical_product_may_stop_early_but_never_too_early(first_true):
    a, b = np.ones((2, 3, 20_000), bool), np.ones((20_000, 4), bool)
    a[1, 2, :first_true] = False
    assert_product(tg.gemm(a, b), a, b)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_real_by_complex_needs_no_complex_copy(cpu, dtype):
    rng = np.random.default_rng(0)
    z = random_array(rng, (200, 200), dtype)
    x = random_array(rng, (200, 200), z.real.dtype)
    for a, b in ((x, z), (z, x)):
        assert "_by_" in cpu.explain(a, b).kernel
        assert_product(cpu.gemm(a, b, conj_a=True, conj_b=True), a, b, conj_a=True, conj_b=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_odd_strides_that_are_used_once_are_not_gathered(cpu, dtype):
    rng = np.random.default_rng(0)
    a, b, c = (random_array(rng, shape, dtype)[..., ::2] for shape in ((203, 6), (6,), (406,)))
    assert "strided" in cpu.explain(a[: 23 if dtype == "c8" else None], b).kernel
    for conj_a, conj_b in itertools.product((False, True), repeat=2):
        options = {"conj_a": conj_a, "conj_b": conj_b}
        assert_product(cpu.gemm(a, b, **options), a, b, **options)
        assert_product(cpu.gemm(b, a.T, c=c.copy(), **options), b, a.T, c=c, **options)

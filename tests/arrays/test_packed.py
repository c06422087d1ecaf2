"""Packed weights."""

import pickle

import numpy as np
import pytest
from backends import CPU_BACKENDS
from numpy.testing import assert_array_equal
from random_calls import SIZES, disguise, pick
from reference import BFLOAT16, REALS, TYPES, assert_product, random_array
from sweeps import sweep

import tilegemm as tg


def test_random_products(cpu):
    for seed in range(500):
        rng = np.random.default_rng(seed)
        m, n, k = (pick(rng, SIZES) for _ in "mnk")
        if rng.random() < 0.1:
            n, k = pick(rng, [(2100, 300), (300, 2100), (20, 9000)])
        dtype = pick(rng, [*REALS, np.dtype("i1"), pick(rng, TYPES)])
        b = disguise(rng, random_array(rng, (k, n), dtype))
        # Half are cut for another instruction set.
        pick(rng, [cpu, pick(rng, CPU_BACKENDS)]).select()
        packed = tg.pack(b)
        cpu.select()
        assert_array_equal(np.asarray(packed), b)
        shape = pick(rng, [(m, k), (m, k), (k,), (3, m, k)])
        a = disguise(
            rng, random_array(rng, shape, pick(rng, [dtype, dtype, "f4", pick(rng, TYPES)]))
        )
        options = {"trans_out": rng.random() < 0.2}
        assert_product(cpu.gemm(a, packed, **options), a, b, **options)


@pytest.mark.parametrize("rows", [1, 16, 200])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_kernels_read_the_panels_in_place(cpu, rows, dtype):
    rng = np.random.default_rng(0)
    a, b, bias = (random_array(rng, shape, dtype) for shape in ((rows, 1100), (1100, 1030), 1030))
    packed = tg.pack(b)
    assert (packed.shape, packed.dtype) == (b.shape, b.dtype)
    assert not any(copy.startswith("b") for copy in cpu.explain(a, packed).copies)
    options = {"bias": bias, "activation": "silu"}
    assert_product(cpu.gemm(a, packed, **options), a, b, **options)


def test_a_batch_that_repeats_a_is_not_folded_into_the_panels():
    rng = np.random.default_rng(0)
    a, b = np.broadcast_to(random_array(rng, (2, 5)), (100, 2, 5)), random_array(rng, (5, 1))
    assert_product(a @ tg.pack(b), a, b)


def test_on_either_side_and_either_way_round(device):
    rng = np.random.default_rng(0)
    x, w = random_array(rng, (70, 70)), random_array(rng, (70, 70), BFLOAT16)
    packed = tg.pack(w)
    assert_product(tg.gemm(x, packed, device=device), x, w)
    assert_product(tg.gemm(x, packed, trans_b=True, device=device), x, w.T)
    assert_product(packed @ x, w, x)
    assert_product(tg.gemm(packed, packed, trans_a=True, device=device), w.T, w)
    assert ("a: unpacked whole" in tg.explain(packed, x, device=device).copies) == (device != "cpu")


@pytest.mark.parametrize("dtype", ["f4", "c16", "i1", BFLOAT16], ids=str)
def test_across_its_panels(cpu, dtype):
    rng = np.random.default_rng(0)
    w = random_array(rng, (53, 4501), dtype)
    packed = tg.pack(w)
    for shape in ((4501,), (4501, 3), (2, 4501, 37)):
        x = random_array(rng, shape, dtype)
        assert_product(cpu.gemm(packed, x, conj_a=True), w, x, conj_a=True)
        options = {"trans_a": True, "trans_b": True, "bias": w[:, 0]}
        assert_product(cpu.gemm(x, packed, **options), x, w, **options)
    x = random_array(rng, (2, 53, 5), dtype)
    assert_product(cpu.gemm(packed, x, trans_a=True, conj_b=True), w.T, x, conj_b=True)


@pytest.mark.parametrize("cols", [1, 2, 3, 5, 17, 33, 65])
def test_a_narrow_matrix_is_not_mostly_padding(cpu, cols):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (7, 3000)), random_array(rng, (3000, cols))
    packed = tg.pack(b)
    assert packed.nbytes < 2 * b.nbytes
    assert_product(cpu.gemm(a, packed), a, b)


def test_it_is_a_copy():
    w = np.ones((3, 3))
    packed = tg.pack(w)
    w[...] = 0
    assert_array_equal(np.ones(3) @ packed, [3, 3, 3])


def test_what_cannot_be_packed():
    with pytest.raises(ValueError, match=r"shape \(2, 2, 2\)"):
        tg.pack(np.ones((2, 2, 2)))
    with pytest.raises(TypeError, match="object"):
        tg.pack(np.ones((2, 2), object))


def test_a_transposed_view_serves_on_either_side(cpu):
    rng = np.random.default_rng(0)
    w, x = random_array(rng, (70, 131)), random_array(rng, (5, 131))
    turned = tg.pack(w).T
    assert (turned.shape, turned.T.shape, turned.device) == ((131, 70), (70, 131), "cpu")
    assert_array_equal(np.asarray(turned), w.T)
    assert_product(x @ turned, x, w.T)
    assert_product(cpu.gemm(turned, x, trans_a=True, trans_b=True), w, x.T)
    assert_product(turned @ w[:, :3], w.T, w[:, :3])
    assert_product(turned @ tg.pack(w), w.T, w)
    assert_product(tg.einsum("ij,jk", x, turned), x, w.T)


@pytest.mark.parametrize("dtype", sweep(["f2"], ["f4", "i1"]))
def test_packing_for_vulkan(dtype):
    rng = np.random.default_rng(0)
    w, x = random_array(rng, (259, 131), dtype), random_array(rng, (3, 259), dtype)
    for packed in (tg.pack(w, "vulkan"), tg.pack(tg.to_device(w)), tg.pack(tg.pack(w), "vulkan")):
        assert (packed.shape, packed.dtype, packed.device) == (w.shape, w.dtype, "vulkan:0")
        assert tg.explain(tg.to_device(x), packed).copies == ()
        assert_product(np.asarray(x @ packed), x, w)
        assert_array_equal(np.asarray(packed.T), w.T)
    assert_array_equal(np.asarray(tg.pack(packed.T, "cpu")), w.T)
    tg.einsum("ij->ji", packed)[...] = 0
    assert_array_equal(np.asarray(packed), w)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(packed)


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "c8"])
def test_a_row_has_the_same_bits_among_any_number_of_others(cpu, dtype):
    rng = np.random.default_rng(0)
    for k, n in ((20, 3), (300, 1), (1000, 5), (40, 16), (700, 70), (20_000, 2), (9000, 40)):
        packed = tg.pack(random_array(rng, (k, n), dtype))
        x = np.asarray(random_array(rng, (200, k), dtype), order="CF"[n % 2])
        whole = x @ packed
        for rows in (1, 2, 7, 30):
            assert_array_equal(x[:rows] @ packed, whole[:rows])
        assert_array_equal(x[5] @ packed, whole[5])

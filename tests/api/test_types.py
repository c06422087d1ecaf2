"""Result types, casts and scalars."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import BFLOAT16, TYPES, assert_product, random_array
from sweeps import sweep

import tilegemm as tg


def test_every_pair_of_types(cpu):
    rng = np.random.default_rng(0)
    for a_type, b_type in itertools.product(TYPES, TYPES):
        a, b = random_array(rng, (35, 37), a_type), random_array(rng, (37, 70), b_type)
        assert_product(cpu.gemm(a, b), a, b)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("rows", sweep([2], [35]))
def test_every_type_on_vulkan(dtype, rows):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (rows, 37), dtype), random_array(rng, (37, 70), dtype)
    assert_product(tg.gemm(a, b, device="vulkan"), a, b)


@pytest.mark.parametrize("codes", ["qq", "QQ", "ll", "lq", "qi", "Iq", "LQ", "qQ", "qf"])
@pytest.mark.sampled_on_gpu
def test_long_long_keeps_its_name(device, codes):
    a, b = (np.ones(2, code) for code in codes)
    assert type(tg.gemm(a, b, device=device)) is type(a @ b)
    assert tg.gemm(a[None], b, device=device).dtype.char == (a[None] @ b).dtype.char
    assert type(tg.gemm([1], [1], dtype="q", device=device)) is np.longlong


def test_a_narrow_dtype_rounds_only_the_result(device):
    a, b = np.array([[1 + 2**-30, -1]]), np.array([[2.0**30], [2.0**30]])
    assert tg.gemm(a, b, dtype="f2", device=device).item() == 1


def test_a_wide_dtype_widens_the_sums(device):
    a, b = np.float32([[2**24, 1]]), np.ones((2, 1), "f4")
    assert tg.gemm(a, b, dtype="f8", device=device).item() == 2**24 + 1
    big = np.full((1, 3), 2**31 - 1, "i4")
    assert tg.gemm(big, np.ones((3, 1), "i4"), dtype="i8", device=device).item() == 3 * (2**31 - 1)


def test_int8_wraps_like_numpy_on_request(device):
    a, b = random_array(np.random.default_rng(0), (2, 40, 40), "i1")
    assert_array_equal(tg.gemm(a, b, dtype="i1", device=device), a @ b, strict=True)


@pytest.mark.parametrize(
    ("operands", "dtype", "out_type"),
    [
        ("?", None, "i4"),
        ("?", "i4", "i4"),
        ("u4", "u4", "f8"),
        ("i8", None, "f4"),
        ("i4", "i1", "i8"),
        ("u4", "u1", "f4"),
        ("f4", "f2", "f8"),
        ("f4", None, "c16"),
        ("u1", None, "u1"),
        ("u1", "u1", "i4"),
    ],
)
@pytest.mark.sampled_on_gpu
def test_out_is_cast_as_numpy_casts_it(device, operands, dtype, out_type):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (2, 21, 21), operands)
    if operands == "f4":
        a, b = np.round(a * 50), np.round(b * 8).astype("f4")
    a = a.astype(operands)
    exact = a.astype(dtype) @ b if operands == "?" and dtype else a @ b
    expected = exact.astype(dtype or exact.dtype).astype(out_type)
    out = tg.to_device(np.zeros((21, 21), out_type), device)
    tg.gemm(a, b, dtype=dtype, out=out, device=device)
    assert_array_equal(np.asarray(out), expected, strict=True)


@pytest.mark.operands("?")
@pytest.mark.sampled_on_gpu("gemv")
def test_any_nonzero_byte_is_true(backend):
    a = np.array([[2, 128, 0], [0, 0, 0]], "u1").view(bool)
    assert_array_equal(backend.gemm(a, a.T).view("u1"), [[1, 0], [0, 0]])
    assert_array_equal(backend.gemm(a, a.T, dtype="i4"), [[2, 0], [0, 0]])


@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
def test_every_16_bit_float_is_read_exactly(backend, dtype):
    values = np.arange(2**16, dtype="u2").view(dtype)
    expected = values.astype("f4")
    if dtype == BFLOAT16 and backend.device != "cpu":  # Some drivers flush float32's subnormals.
        keep = ~(abs(expected) < np.finfo("f4").tiny)
        values, expected = values[keep], expected[keep]
    got = backend.gemm(values[:, None], np.ones((1, 1), dtype), dtype="f4")
    assert_array_equal(got[:, 0], expected)


@pytest.mark.operands("f4")
@pytest.mark.parametrize("source", ["f4", "f8"])
@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
@pytest.mark.sampled_on_gpu("gemv")
def test_results_round_once_to_nearest_even(backend, source, dtype):
    first = 0 if dtype == "f2" else 0x80
    infinity = int(np.array(np.inf, dtype).view("u2"))
    codes = np.arange(first, infinity, dtype="u2")
    lower = codes.view(dtype).astype("f8")
    gaps = np.diff(lower, append=2 * lower[-1] - lower[-2])
    ties = (lower + gaps / 2).astype(source)
    values = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    expected = np.stack([codes, codes + codes % 2, codes + 1])
    got = backend.gemm(np.eye(3, dtype=source), values, dtype=dtype)
    assert_array_equal(got.view("u2"), expected)


@pytest.mark.parametrize("alpha", [2, 2.0, np.float64(2), np.int8(2), np.array(2.0), 2 + 0j])
@pytest.mark.parametrize("dtype", ["i4", "f4", "c8"])
def test_alpha_never_widens_the_result(alpha, dtype):
    x = np.full((1, 1), 3, dtype)
    assert_array_equal(tg.gemm(x, x, alpha=alpha), np.full((1, 1), 18, dtype), strict=True)


def test_scalars_keep_all_their_bits(device):
    one = np.ones((1, 1), "u8")
    assert tg.gemm(one, one, alpha=2**64 - 3, c=one, beta=2, device=device).item() == 2**64 - 1
    assert tg.gemm([[1.0]], [[1.0]], alpha=0.1, device=device).item() == 0.1


def test_wide_c_and_bias_are_cast_to_the_sums(device):
    x = np.ones((1, 1), "f4")
    got = tg.gemm(x, x, c=[[-(2**40)]], bias=[2.0**40 + 2**20], device=device)
    assert_array_equal(got, np.float32([[2**20]]), strict=True)

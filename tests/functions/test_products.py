"""matmul, dot, tensordot and transpose, beside NumPy's."""

import itertools

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_calls import disguise
from reference import BFLOAT16, TYPES

import tilegemm as tg

pytestmark = pytest.mark.filterwarnings("ignore:numpy.dot received:DeprecationWarning")

NUMPYS_TYPES = [dtype for dtype in TYPES if dtype != BFLOAT16]


def whole_numbers(rng, shape, dtype="f8"):
    """Their products are exact in any order, and wrap in the narrow types."""
    return np.asarray(rng.integers(0, 12, shape)).astype(dtype)


def assert_same(name, *arguments, **options):
    """The same value, type and class, or the same class of error."""

    def outcome(library):
        own = {key: x.copy("K") if key == "out" else x for key, x in options.items()}
        try:
            return getattr(library, name)(*arguments, **own)
        except (ValueError, TypeError, IndexError) as error:
            return error

    got, expected = outcome(tg), outcome(np)
    if isinstance(expected, Exception):
        for kind in (ValueError, TypeError):
            assert isinstance(got, kind) or not isinstance(expected, kind), (got, expected)
        assert isinstance(got, Exception)
    else:
        assert type(got) is type(expected), got
        assert_array_equal(got, expected, strict=True)
    return got


@pytest.mark.parametrize("name", ["matmul", "dot", "tensordot"])
def test_every_pair_of_types(name):
    rng = np.random.default_rng(0)
    for types in itertools.product(NUMPYS_TYPES, NUMPYS_TYPES):
        assert_same(name, *(whole_numbers(rng, (3, 3), dtype) for dtype in types))


def test_dask_arrays_of_unknown_length():
    z = da.ones((4, 4), chunks=2)
    filtered = z[z[:, 0] > 0]
    assert_array_equal(tg.dot(filtered, z).compute(), np.full((4, 4), 4))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tg.einsum("ij,jk", filtered, z)


def test_bfloat16():
    x = np.ones((2, 2), BFLOAT16)
    assert_same("matmul", x, np.ones(2), dtype="i4", casting="unsafe")
    assert [f(x, x).dtype for f in (tg.matmul, tg.dot)] == [
        f(x, x).dtype for f in (np.matmul, np.dot)
    ]


@pytest.mark.parametrize("name", ["matmul", "dot"])
def test_every_pair_of_shapes(name):
    rng = np.random.default_rng(0)
    shapes = [(), (3,), (1,), (0,), (2, 3), (3, 1), (3, 0), (0, 3), (4, 3, 3), (2, 1, 3, 2)]
    for pair in itertools.product(shapes, shapes):
        assert_same(name, *(disguise(rng, whole_numbers(rng, shape, "i2")) for shape in pair))
        assert_same(name, *(whole_numbers(rng, shape) for shape in pair))
    assert_same(name, [[1, 2]], [3.0, 4])


@pytest.mark.parametrize("casting", ["no", "safe", "same_kind", "unsafe"])
def test_matmuls_dtype_and_out(casting):
    rng = np.random.default_rng(0)
    for source, dtype, out in itertools.product(
        ["i1", "i8", "f8"], [None, "i1", "f4"], [None, "i4", "f8"]
    ):
        x = (whole_numbers(rng, (3, 3)) * 1.5).astype(source)
        options = {"out": np.zeros((3, 3), out)} if out else {}
        assert_same("matmul", x, x.T, dtype=dtype, casting=casting, **options)


def test_matmuls_axes_and_order():
    rng = np.random.default_rng(0)
    a, b = whole_numbers(rng, (3, 4, 5)), whole_numbers(rng, (2, 5, 4))
    axes = [(0, 1), (2, 0), (-1, 0)]
    assert_same("matmul", a, b, axes=axes)
    assert_same("matmul", a, b, axes=axes, out=np.zeros((2, 5, 3)))
    assert_same("matmul", a, b[0, 0], axes=[(0, 1), 0, 0])
    for bad in ([(0, 1), (2, 0)], [(0, 7), (2, 0), (0, 1)], [(0, 0), (2, 0), (0, 1)]):
        assert_same("matmul", a, b, axes=bad)
    assert assert_same("matmul", a, b[0], order="F").flags.f_contiguous


def test_dots_out():
    a = whole_numbers(np.random.default_rng(0), (2, 3, 3))
    for out in (np.zeros((3, 3)), np.zeros((3, 3), "f4"), np.zeros((3, 3), order="F"), np.zeros(3)):
        assert_same("dot", a[0], a[1], out=out)
    assert_same("dot", a, a, out=np.zeros((2, 3, 2, 3)))
    assert_same("dot", a[0, 0], a[0, 0], out=np.zeros(()))
    assert tg.dot(a, a).flags.c_contiguous
    assert tg.tensordot(a.T, a, 1).flags.c_contiguous


def test_tensordots_axes():
    rng = np.random.default_rng(0)
    a, b = whole_numbers(rng, (2, 3, 4, 1)), whole_numbers(rng, (4, 1, 3, 2))
    choices = [
        0,
        1,
        2,
        (2, 0),
        ([1, 0], [2, -1]),
        ([0, 1, 2, 3], [3, 2, 0, 1]),
        ([], []),
        ([3], [0]),
    ]
    for axes in [*choices, ([0, 1], [3]), ([9], [0]), ([0, 0], [3, 3])]:
        assert_same("tensordot", disguise(rng, a), disguise(rng, b), axes)


def test_every_kind_of_operand(device):
    rng = np.random.default_rng(0)
    x, q = whole_numbers(rng, (2, 3, 64), "f4"), tg.quantize(rng.standard_normal((70, 64)))
    w = q.dequantize()
    kinds = [tg.to_device(q, device), tg.to_device(w, device), tg.pack(w)]
    for weights in kinds + [da.from_array(w, 40)] * (device == "cpu"):
        for got in (
            tg.matmul(x, tg.transpose(weights), device=device),
            tg.dot(x, tg.transpose(weights), device=device),
            tg.tensordot(x, weights, (2, 1), device=device),
            tg.einsum("nk,btk->btn", weights, x, device=device),
        ):
            assert isinstance(got, da.Array) == isinstance(weights, da.Array)
            assert_allclose(np.asarray(got), x @ w.T, atol=1e-3)
            assert got.dtype == "f4"
        assert_allclose(np.asarray(tg.einsum("nk,nk->n", weights, w)), (w * w).sum(1), rtol=1e-5)

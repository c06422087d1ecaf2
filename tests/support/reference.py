"""Random arrays, and what their products should be."""

import math

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(code) for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]
REALS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
TYPES = [np.dtype(bool), *INTEGERS, *REALS, np.dtype("c8"), np.dtype("c16")]

_erfc = np.vectorize(math.erfc, otypes=[float])


def _logistic(x):
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * _erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * _logistic(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    "silu": lambda x: x * _logistic(x),
    "tanh": np.tanh,
    "sigmoid": _logistic,
}


def is_exact(dtype):
    return np.dtype(dtype).kind in "biu"


def random_array(rng, shape, dtype="f4"):
    """Integers cover their whole range."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.1)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def result_type(a, b, k=1):
    """NumPy's, but for the widening of small integers."""
    a, b = np.dtype(a), np.dtype(b)
    promoted = np.matmul(np.ones((1, 1), a), np.ones((1, 1), b)).dtype
    widest = max(a.itemsize, b.itemsize)
    if promoted.kind in "iu" and widest <= 2:
        largest = [1 if t.kind == "b" else max(-np.iinfo(t).min, np.iinfo(t).max) for t in (a, b)]
        return np.dtype("i4" if widest == 1 and k * math.prod(largest) < 2**31 else "i8")
    return promoted


def _transposed(array, wanted):
    return np.swapaxes(array, -1, -2) if wanted and np.ndim(array) >= 2 else array


def _sum_error(k, total, magnitudes):
    """The most that rounding may move a sum of `k` terms, in units of epsilon.

    Terms of mixed signs keep the running sum small, and its roundings cancel: together they stay
    within a few units of the terms' magnitudes. Terms of one sign can round the same way each time,
    but only for the length of a chunk. So the bound stays under a single term of random data.
    """
    longest_chunk = 4096
    return 12 * magnitudes + min(k, longest_chunk) / 4 * abs(total)


def assert_product(
    got,
    a,
    b,
    *,
    c=0,
    alpha=1,
    beta=1,
    bias=0,
    activation=None,
    gate=1,
    conj_a=False,
    conj_b=False,
    trans_a=False,
    trans_b=False,
    trans_out=False,
    dtype=None,
):
    """Integers must match exactly. Floats must be within `_sum_error`, plus one rounding to the
    result's type."""
    got, a, b = np.asarray(got), _transposed(a, trans_a), _transposed(b, trans_b)
    natural = result_type(a.dtype, b.dtype, a.shape[-1])
    dtype = np.dtype(natural if dtype is None else dtype)
    assert got.dtype.newbyteorder("=") == dtype
    wide = np.dtype("i8" if is_exact(dtype) else "c16" if dtype.kind == "c" else "f8")
    a, b, c, bias, alpha, gate = (
        np.asarray(x).astype(wide) for x in (a, b, c if beta else 0, bias, alpha, gate)
    )
    a, b = a.conj() if conj_a else a, b.conj() if conj_b else b
    with np.errstate(over="ignore"):
        product = alpha * _transposed(a @ b, trans_out)
        expected = product + beta * c + bias
    assert got.shape == expected.shape
    if is_exact(dtype):
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(got, (expected * gate).astype(dtype))
        return

    has_double_sums = any(t in ("f8", "c16") for t in (natural, dtype))
    sum_epsilon = np.finfo("f8" if has_double_sums else "f4").eps
    scale = abs(alpha) * _transposed(abs(a) @ abs(b), trans_out) + abs(beta * c) + abs(bias)
    expected = ACTIVATIONS[activation](expected)
    scale = scale + abs(expected) * (activation == "sigmoid")  # Which is not zero at zero.
    expected = expected * gate
    limits = ml_dtypes.finfo(dtype)
    bound = sum_epsilon * _sum_error(a.shape[-1], product, scale) * abs(gate)
    bound += float(limits.eps) * abs(expected) + float(limits.smallest_subnormal)
    overflows = abs(expected) + bound > float(limits.max)
    with np.errstate(invalid="ignore"):
        error = abs(got.astype(wide) - expected)
    wrong = ~((error <= bound) | overflows & np.isinf(got.astype(wide)))
    assert not wrong.any(), f"{wrong.sum()} of {wrong.size} wrong, first at {np.argwhere(wrong)[0]}"


def relative_error(got, a, b):
    expected = a.astype("f8") @ b.astype("f8")
    return np.linalg.norm(np.asarray(got).astype("f8") - expected) / np.linalg.norm(expected)

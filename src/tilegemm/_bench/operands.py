"""Random inputs for a case, and the check of what a library made of them."""

import functools
import importlib
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm import _tilegemm
from tilegemm._arrays import formats
from tilegemm._bench.cases import Case


class WrongResult(Exception):
    """tilegemm's result is not within the error limit, so its time means nothing."""


class Operands(NamedTuple):
    a: NDArray[Any]
    b: NDArray[Any]
    bias: NDArray[Any] | None


def _random(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    if dtype.startswith("int"):
        return rng.integers(-100, 100, shape, np.dtype(dtype))
    if dtype.startswith("complex"):
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)
    if dtype == "bfloat16":
        importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
    if dtype == "float64":
        return rng.standard_normal(shape)
    return rng.standard_normal(shape, np.float32).astype(dtype, copy=False)


@functools.lru_cache(1)
def _random_b(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Cases in a row often share it, and a large one takes a second to draw."""
    return _random(np.random.default_rng(2), shape, dtype)


def random_weights(case: Case) -> tilegemm.QuantizedMatrix:
    return random_blocks(case.weights, case.n, case.k)


@functools.lru_cache(8)
def random_blocks(name: str, n: int, k: int) -> tilegemm.QuantizedMatrix:
    """N by K. Formats that we cannot write get random bits, with about the scales of a model."""
    rng = np.random.default_rng(0)
    format = formats.IN_GGUF[name]
    if format.can_be_encoded:
        return tilegemm.quantize(rng.standard_normal((n, k), np.float32), format=name)
    weights = tilegemm.QuantizedMatrix._blank(format, n, k)
    words = weights._words
    words[...] = rng.integers(0, 2**32, words.shape, np.uint32)
    scales = words[:, :: format.block_words]
    # Two float16 from 2**-10 to 2**-9, or four exponents.
    kept, set_ = (
        (0x03FF03FF, 0x14001400) if format.scale_dtype == "f2" else (0x01010101, 0x78787878)
    )
    scales[...] = scales & kept | set_
    # Some of those bits have no place in a file.
    return tilegemm.QuantizedMatrix.from_blocks(weights.to_gguf(), name)


def make_operands(case: Case) -> Operands:
    rng = np.random.default_rng(0)
    batch = (case.batch,) * (case.batch > 1)
    a = _random(rng, (*batch, case.m, case.k), case.dtype)
    if case.is_quantized:
        # Peers that lack the format start from the same values, in the case's type.
        b = np.empty((case.n, case.k), case.dtype)
        _tilegemm.copy(random_weights(case), b)
    else:
        b = _random_b((*batch, *(case.k, case.n)[:: -1 if case.trans_b else 1]), case.dtype)
    if case.style == "chained":
        b = np.linalg.qr(b)[0]  # Orthogonal, so that a long chain neither overflows nor vanishes.
    if case.bias_gelu:
        b = b / math.sqrt(case.k)  # Keeps the sums where GELU bends.
    b = b.swapaxes(-1, -2) if case.trans_b else b
    return Operands(a, b, _random(rng, (case.n,), case.dtype) if case.bias_gelu else None)


def relative_error(case: Case, operands: Operands, result: NDArray[Any]) -> float:
    """Against float64. Both sides are applied to a random vector, which sees every element of the
    result for much less than the cost of a product."""
    wide = np.complex128 if "complex" in case.dtype else np.float64
    a, b = operands.a, operands.b
    probe = np.random.default_rng(1).standard_normal(case.n)

    def apply(matrix: NDArray[Any], vector: NDArray[Any]) -> Any:
        return np.einsum("...ij,...j->...i", matrix, vector, dtype=wide)

    if operands.bias is not None:
        sums = a.astype(wide) @ b.astype(wide) + operands.bias
        expected = sums * np.vectorize(math.erfc)(-sums / math.sqrt(2)) / 2
    elif case.m <= 16 and case.batch == 1:
        expected = a.astype(wide) @ b.astype(wide)
    else:
        expected, result = apply(a, apply(b, probe)), apply(result, probe)
    return float(np.linalg.norm(result.astype(wide) - expected) / np.linalg.norm(expected))


def error_limit(case: Case) -> float:
    """Loose enough for any sound order of summation, and far below what a wrong term causes."""
    if (case.is_quantized and case.precision == "fast") or case.dtype == "bfloat16":
        return 2e-2
    if case.dtype == "float16":
        return 2e-3
    return 1e-4 if case.dtype in ("float32", "complex64") else 1e-10

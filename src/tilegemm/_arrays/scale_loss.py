"""Finds out whether scales that underflowed have spoiled quantised weights on the host."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilegemm._arrays import row_groups
from tilegemm._tilegemm import GROUP_ROWS

if TYPE_CHECKING:
    from tilegemm._arrays.quantized import QuantizedMatrix

_MOST_LOSS = 0.01
# Outliers or a coarse format can cost a matrix over 1%, and other scales would not help with that.
_LEAST_LOSS_BY_SCALES = 0.006
_LEAST_GROWTH_OF_LOSS = 1.05
_PIECE_ELEMENTS = 2**18


def is_possible(weights: QuantizedMatrix) -> NDArray[np.bool_]:
    """A quick test that nearly all matrices pass, for each one of a stack.

    The bits of a subnormal scale count its steps, and it is off by about half of one. The norm
    of a block is from 1 to √32 times its largest value.
    """
    format = weights._format
    lane = weights._first_row % GROUP_ROWS
    end = lane + weights._row_count
    groups = row_groups.holding(weights._words, weights._first_row, weights._row_count)
    headers = groups[:, :: format.block_words]
    by_row = headers.transpose(0, 2, 1).reshape(len(headers) * GROUP_ROWS, headers.shape[1])
    bits: Any = np.ascontiguousarray(by_row[lane:end]).view(f"u{format.scale_dtype.itemsize}")
    scales = bits[:, :: 2 if format.has_offsets else 1] & (np.iinfo(bits.dtype).max >> 1)
    steps = np.minimum(scales, 2048).astype(np.float32)
    count = math.prod(weights.shape[-2:-1]) * steps.shape[1]
    squares = np.square(steps).reshape(*weights.shape[:-2], count).sum(-1)
    return np.asarray(squares * _LEAST_LOSS_BY_SCALES**2 < format.length * count / 4)


def is_serious(original: ArrayLike, weights: QuantizedMatrix) -> bool:
    """Compares the loss with that of the same weights at a size that suits the scales."""
    rows = np.asarray(original).reshape(weights._row_count, weights.shape[-1])
    stored = weights._with_rows(weights._words, rows.shape, weights._first_row)
    largest = max(float(rows.max()), -float(rows.min()))
    exponent = 8 - math.frexp(largest)[1]
    total = lost = unavoidable = 0.0
    step = max(_PIECE_ELEMENTS // rows.shape[1], GROUP_ROWS)
    with np.errstate(all="ignore"):
        for first in range(0, len(rows), step):
            piece = slice(first, first + step)
            exact = np.ldexp(rows[piece].astype(np.float64), exponent)
            got = np.ldexp(stored[piece].dequantize().astype(np.float64), exponent)
            total += np.square(exact).sum()
            lost += np.square(exact - got).sum()
            unavoidable += np.square(
                exact - weights._rounded(exact, weights._format).dequantize()
            ).sum()
    return bool(
        lost > _MOST_LOSS**2 * total
        and lost - unavoidable > _LEAST_LOSS_BY_SCALES**2 * total
        and lost > _LEAST_GROWTH_OF_LOSS**2 * unavoidable
    )

"""Finds out whether scales that underflowed have spoiled a quantised matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK = 32
_MOST_LOSS = 0.01
# Outliers alone can cost a matrix over 1%, and other scales would not help with that.
_LEAST_LOSS_BY_SCALES = 0.006
_PIECE_ELEMENTS = 2**18


def is_possible(scales: NDArray[Any]) -> bool:
    """A quick test that nearly all matrices pass.

    The bits of a subnormal scale count its steps, and it is off by about half of one. The norm
    of a block is from 1 to √32 times its largest value.
    """
    steps = np.minimum(scales.view(f"u{scales.itemsize}"), 2048).astype(np.float32)
    return bool(np.square(steps).sum() * _LEAST_LOSS_BY_SCALES**2 < _BLOCK * scales.size / 4)


def is_serious(weights: NDArray[Any], values: NDArray[np.int8], scales: NDArray[Any]) -> bool:
    """Compares the loss with what exact scales would have lost."""
    weights, values, scales = np.atleast_2d(weights, values, scales)
    # In this unit no square underflows.
    unit = max(float(weights.max()), -float(weights.min()))
    if unit == 0:
        return False
    total = lost = unavoidable = 0.0
    step = max(_PIECE_ELEMENTS // weights.shape[-1], 1)
    with np.errstate(all="ignore"):
        for first in range(0, len(weights), step):
            rows = slice(first, first + step)
            blocks = weights[rows].astype(np.float64).reshape(-1, _BLOCK) / unit
            stored = scales[rows].astype(np.float64).reshape(-1, 1) / unit
            exact = np.maximum(abs(blocks).max(1, keepdims=True) / 127, np.finfo(float).tiny)
            total += np.square(blocks).sum()
            lost += np.square(blocks - values[rows].reshape(blocks.shape) * stored).sum()
            unavoidable += np.square(blocks - np.rint(blocks / exact) * exact).sum()
    return bool(
        lost > _MOST_LOSS**2 * total and lost - unavoidable > _LEAST_LOSS_BY_SCALES**2 * total
    )

"""The memory of quantised weights: 32-bit words, with the rows of each group interleaved.

The axes of such an array are the group, the word, and the row in the group. It is on any device.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilegemm import _tilegemm
from tilegemm._arrays.device_array import empty, zeros
from tilegemm._tilegemm import GROUP_ROWS

_NO_ROW = 2**31


def allocate(rows: int, row_words: int, device: str = "cpu") -> Any:
    """The rows that only fill the last group are zero, because the kernels read them too."""
    shape = -(-rows // GROUP_ROWS), row_words, GROUP_ROWS
    if device != "cpu":
        return (zeros if rows % GROUP_ROWS else empty)(shape, np.uint32, device)
    words = empty(shape, np.uint32, "cpu")
    spare_rows(words, rows)[...] = 0
    return words


def spare_rows(words: NDArray[np.uint32], rows: int) -> NDArray[np.uint32]:
    """The part of the last group that is past the given number of rows."""
    return words[rows // GROUP_ROWS :, :, rows % GROUP_ROWS :]


def holding(words: NDArray[np.uint32], first: int, count: int) -> NDArray[np.uint32]:
    """The groups that hold `count` rows from number `first` on."""
    return words[first // GROUP_ROWS : -(-(first + count) // GROUP_ROWS)]


def copy_rows(source: Any, start: int, target: Any, first: int, count: int) -> None:
    """Copies `count` rows from number `start` on, to those from number `first` on."""
    # Between two of these cuts, rows are neighbours on both sides, in one group after another.
    cuts = {0, GROUP_ROWS, -start % GROUP_ROWS, -first % GROUP_ROWS, count % GROUP_ROWS}
    for low, high in itertools.pairwise(sorted(cuts)):
        groups = -((low - count) // GROUP_ROWS)
        if groups > 0:
            _tilegemm.copy(
                _lanes(source, start + low, high - low, groups),
                _lanes(target, first + low, high - low, groups),
            )


def _lanes(words: Any, row: int, lanes: int, groups: int) -> Any:
    group, lane = divmod(row, GROUP_ROWS)
    return words[group : group + groups, :, lane : lane + lanes]


def take(words: Any, rows: NDArray[np.intp]) -> Any:
    """New words that hold the given rows, in that order."""
    taken = allocate(len(rows), words.shape[1], getattr(words, "device", "cpu"))
    numbers = np.full(len(taken) * GROUP_ROWS, _NO_ROW, np.uint32)
    numbers[: len(rows)] = rows
    _tilegemm.take(words, numbers, taken)
    return taken

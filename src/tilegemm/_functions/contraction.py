"""Sums two arrays over the axes that they share, as one strided batch of products."""

import functools
import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilegemm import _tilegemm
from tilegemm._arrays.device_array import DeviceArray
from tilegemm._functions import operands
from tilegemm._integrations import foreign

Letters = tuple[Hashable, ...]

# A matrix with fewer rows spends too much of its time on packing the other one.
_ENOUGH_ROWS = 64
# Products with fewer multiply-adds are fastest with their batch in the vector lanes.
_TINY_PRODUCT = 2048


class Term(NamedTuple):
    """An array with a letter for each axis. Axes with one letter are walked together."""

    array: Any
    letters: Letters


def tidied(term: Term) -> Term:
    """A view with each letter once, and without the axes of length 1, which broadcast."""
    x, letters = term
    if 1 not in x.shape and len(set(letters)) == len(letters):
        return term
    x = operands.dense(x)
    lengths = {letter: n for letter, n in zip(letters, x.shape, strict=True) if n != 1}
    if foreign.is_dask(x):
        names = {letter: number for number, letter in enumerate(dict.fromkeys(letters))}
        view = np.einsum(x, [names[letter] for letter in letters], [names[n] for n in lengths])
        return Term(view, tuple(lengths))
    strides = [
        sum(stride for its, stride in zip(letters, x.strides, strict=True) if its == letter)
        for letter in lengths
    ]
    shape = list(lengths.values())
    if isinstance(x, DeviceArray):
        return Term(x._view(shape, strides, x._offset), tuple(lengths))
    if len(lengths) == sum(n != 1 for n in x.shape):
        return Term(x.reshape(shape), tuple(lengths))
    if x.dtype.kind in "Vf" and x.dtype.num > 23:  # as_strided cannot describe ml_dtypes' types.
        bits = np.lib.stride_tricks.as_strided(x.view(f"u{x.itemsize}"), shape, strides)
        return Term(bits.view(x.dtype), tuple(lengths))
    return Term(np.lib.stride_tricks.as_strided(x, shape, strides), tuple(lengths))


def summed(term: Term, kept: Collection[Hashable], dtype: np.dtype[Any], device: Any) -> Term:
    """Sums over the letters that are not kept, as a product with ones."""
    letters = tuple(letter for letter in term.letters if letter not in kept)
    if not letters:
        return term
    shape = [term.array.shape[term.letters.index(letter)] for letter in letters]
    ones = np.broadcast_to(
        np.ones((), np.finfo(dtype).dtype if dtype.kind == "c" else dtype), shape
    )
    return contract(term, Term(ones, letters), tuple(dict.fromkeys(kept)), dtype, device)


def arranged(term: Term, letters: Letters, lengths: dict[Hashable, int]) -> Any:
    """A view with these axes. Those that the term lacks have length 1."""
    if term.letters == letters:
        return term.array
    order = [term.letters.index(letter) for letter in letters if letter in term.letters]
    x = term.array.transpose(order)
    return x if len(order) == len(letters) else x.reshape([lengths[letter] for letter in letters])


def contract(x: Term, y: Term, kept: Letters, dtype: np.dtype[Any], device: Any) -> Term:
    """The terms are tidy, and each of their letters is shared or kept. The result has its letters
    in the order of `kept` wherever that costs nothing."""
    if _should_swap(x.letters, y.letters, kept):
        x, y = y, x
    x, y = _multipliable(x, y, kept), _multipliable(y, x, kept)
    if all(isinstance(term.array, _tilegemm.QuantizedWeights) for term in (x, y)):
        x = Term(operands.dense(x.array), x.letters)
    plan = _plan(_layout_of(x), _layout_of(y), kept)
    return Term(plan.run(x.array, y.array, dtype, device), plan.letters)


def contract_plain(
    x: Any, y: Any, letters: tuple[Letters, ...], output: Letters, dtype: np.dtype[Any], device: Any
) -> Any:
    """A short route to the result, or None unless one product of two NumPy arrays gives it."""
    if type(x) is not np.ndarray or type(y) is not np.ndarray:
        return None
    found = _plain_plan(
        letters, output, (x.shape, y.shape), (x.strides, y.strides), (x.itemsize, y.itemsize)
    )
    if found is None:
        return None
    swaps, plan, order = found
    return plan.run(*((y, x) if swaps else (x, y)), dtype, device).transpose(order)


def _multipliable(term: Term, other: Term, kept: Letters) -> Term:
    """Weights have no views, so they stay what they are only as the matrix of a plain product."""
    if not isinstance(term.array, _tilegemm.Weights):
        return term
    roles = sorted((letter in other.letters, letter in kept) for letter in term.letters)
    is_matrix = roles == [(False, True), (True, False)] and not foreign.is_dask(other.array)
    return term if is_matrix else Term(operands.dense(term.array), term.letters)


def _should_swap(x: Letters, y: Letters, kept: Letters) -> bool:
    """The last axis of the result comes from the right operand."""
    return bool(kept) and kept[-1] in x and kept[-1] not in y


class _Layout(NamedTuple):
    letters: Letters
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In elements. None for weights and Dask arrays."""

    @classmethod
    def in_elements(
        cls, letters: Letters, shape: tuple[int, ...], strides: tuple[int, ...], size: int
    ) -> "_Layout":
        return cls(letters, shape, tuple([stride // size for stride in strides]))

    def stride(self, letter: Hashable) -> int:
        axis = self.letters.index(letter)
        return self.strides[axis] if self.strides else math.prod(self.shape[axis + 1 :])

    def length(self, letters: Sequence[Hashable]) -> int:
        return math.prod(self.shape[self.letters.index(letter)] for letter in letters)

    def slowest_first(self, letters: Collection[Hashable]) -> list[Hashable]:
        return sorted(letters, key=lambda letter: -abs(self.stride(letter)))

    def runs(self, letters: Sequence[Hashable]) -> list[list[Hashable]]:
        """Cuts the letters, in this order, into those that can be walked as one axis."""
        runs: list[list[Hashable]] = []
        for letter in letters:
            reach = self.stride(letter) * self.length([letter])
            if runs and (self.strides is None or self.stride(runs[-1][-1]) == reach):
                runs[-1].append(letter)
            else:
                runs.append([letter])
        return runs


def _layout_of(term: Term) -> _Layout:
    x = term.array
    if not isinstance(x, (np.ndarray, DeviceArray)):
        return _Layout(term.letters, x.shape, None)
    return _Layout.in_elements(term.letters, x.shape, x.strides, x.dtype.itemsize)


class _Side(NamedTuple):
    """How an operand becomes a batch of matrices: it is transposed to `order`, copied if need be,
    and reshaped to `shape`."""

    order: tuple[int, ...]
    is_copied: bool
    shape: tuple[int, ...]
    is_transposed: bool
    """Whether K is then the last axis but one, rather than the last."""

    def matrices(self, x: Any) -> Any:
        if isinstance(x, _tilegemm.Weights):
            return x
        x = x.transpose(self.order)
        return (operands.copy_of(x) if self.is_copied else x).reshape(self.shape)


class _Plan(NamedTuple):
    a: _Side
    b: _Side
    letters: Letters
    shape: tuple[int, ...]

    def run(self, x: Any, y: Any, dtype: np.dtype[Any], device: Any) -> Any:
        a, b = self.a, self.b
        return _tilegemm.gemm(
            a.matrices(x),
            b.matrices(y),
            trans_a=a.is_transposed,
            trans_b=not b.is_transposed,
            dtype=dtype,
            device=device,
        ).reshape(self.shape)


@functools.lru_cache(1024)
def _plain_plan(
    letters: tuple[Letters, ...],
    output: Letters,
    shapes: tuple[tuple[int, ...], ...],
    strides: tuple[tuple[int, ...], ...],
    sizes: tuple[int, ...],
) -> tuple[bool, _Plan, tuple[int, ...]] | None:
    """Whether the operands change places, their plan, and the order of the result's axes."""
    x, y = map(_Layout.in_elements, letters, shapes, strides, sizes)
    is_tidy = all(
        1 not in side.shape and len({*side.letters}) == len(side.shape) for side in (x, y)
    )
    if not is_tidy or not {*x.letters} ^ {*y.letters} <= {*output}:
        return None
    swaps = _should_swap(x.letters, y.letters, output)
    plan = _plan(y, x, output) if swaps else _plan(x, y, output)
    return swaps, plan, tuple(map(plan.letters.index, output))


@functools.lru_cache(1024)
def _plan(x: _Layout, y: _Layout, kept: Letters) -> _Plan:
    shared = [letter for letter in x.letters if letter in y.letters]
    summed = [letter for letter in shared if letter not in kept]
    # K must be one run in both operands. If that takes a copy, the smaller one pays.
    by_size = sorted(
        (x, y), key=lambda side: -math.prod(side.shape) * (0 not in (side.strides or ()))
    )
    orders = [side.slowest_first(summed) for side in by_size]
    depth = min(orders, key=lambda order: [len(side.runs(order)) > 1 for side in by_size])
    own = [[letter for letter in side.letters if letter not in shared] for side in (x, y)]
    rows, copies_x = _choose_rows(x, own[0], depth, y.length(own[1]), kept)
    cols, copies_y = _choose_rows(y, own[1], depth, x.length(own[0]), kept)
    batch = [
        letter
        for letter in kept
        if (letter in x.letters or letter in y.letters) and letter not in rows + cols
    ]
    letters = (*batch, *rows, *cols)
    return _Plan(
        _side(x, batch, rows, depth, copies_x),
        _side(y, batch, cols, depth, copies_y),
        letters,
        tuple((x if letter in x.letters else y).length([letter]) for letter in letters),
    )


def _choose_rows(
    side: _Layout, own: list[Hashable], depth: list[Hashable], other_rows: int, kept: Letters
) -> tuple[list[Hashable], bool]:
    """The letters of the matrix's own axis, and whether the operand is copied to make it one. Its
    other letters become batch axes, over which the other operand repeats."""
    if side.strides is None:
        return sorted(own, key=kept.index), False
    everything = side.slowest_first(own)
    if len(side.runs(depth)) > 1:
        return everything, True
    fastest = side.slowest_first(side.letters)[-1:]
    runs = side.runs(everything) or [[]]
    rows = runs[-1] if fastest and fastest[0] in own else max(runs[::-1], key=side.length)
    work = side.length(rows) * side.length(depth) * other_rows
    # A copy pays if the matrices would be very low, or have no axis that is contiguous in memory.
    is_too_low = len(runs) > 1 and side.length(rows) < _ENOUGH_ROWS and other_rows > 8
    is_gathered = work > _TINY_PRODUCT and not set(fastest) & {*rows, *depth}
    return (everything, True) if is_too_low or is_gathered else (rows, False)


def _side(
    side: _Layout,
    batch: list[Hashable],
    rows: list[Hashable],
    depth: list[Hashable],
    is_copied: bool,
) -> _Side:
    # The fastest axis stays the fastest, which keeps a copy cheap.
    is_transposed = bool(rows and depth) and abs(side.stride(rows[-1])) < abs(
        side.stride(depth[-1])
    )
    first, second = (depth, rows) if is_transposed else (rows, depth)
    letters = [letter for letter in batch if letter in side.letters] + first + second
    lengths = [side.length([letter]) if letter in side.letters else 1 for letter in batch]
    shape = (*lengths, side.length(first), side.length(second))
    return _Side(tuple(map(side.letters.index, letters)), is_copied, shape, is_transposed)

"""Checks that the labels of pandas and xarray arguments agree with pairing them by position."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilegemm._integrations import foreign

# An axis's place in the result is its distance from the end, from -1. The summed axis has this one.
_SUMMED = 0


class _Axis(NamedTuple):
    argument: str
    name: Hashable | None
    index: Any
    """A pandas index, or None."""


def without_labels(
    arguments: dict[str, Any], trans_a: bool, trans_b: bool, trans_out: bool
) -> list[Any]:
    """The arrays of a call, each xarray replaced by the array that it wraps, which may be lazy."""
    others = {
        name: x for name, x in arguments.items() if x is not None and type(x) is not np.ndarray
    }
    # One argument has nothing to disagree with.
    axes = {
        name: found
        for name, x in others.items()
        if len(others) > 1 and (found := _axes_of(x, name))
    }
    if len(axes) > 1:
        a_ndim, b_ndim = (_ndim(arguments[name], name) for name in "ab")
        places = _operand_places(a_ndim, b_ndim, trans_a, trans_b, trans_out)
        by_place = defaultdict(list)
        for argument, its_axes in axes.items():
            for axis, place in zip(
                its_axes, places.get(argument, range(-len(its_axes), 0)), strict=True
            ):
                by_place[place].append(axis)
        for meeting in by_place.values():
            _require_agreement(meeting)
        _require_one_place_for_each_name(by_place)
    for name, x in others.items():
        if foreign.is_xarray(x):
            others[name] = x.data
    return list((arguments | others).values())


def require_equal_indexes(operands: Sequence[Any], letters: Sequence[Sequence[Hashable]]) -> None:
    """For contractions, whose caller has said which axes meet by giving them the same letter."""
    by_letter = defaultdict(list)
    for number, (x, its_letters) in enumerate(zip(operands, letters, strict=True)):
        for axis, letter in zip(_axes_of(x, f"operand {number}"), its_letters, strict=False):
            by_letter[letter].append(axis._replace(name=None))
    for meeting in by_letter.values():
        _require_agreement(meeting)


def _axes_of(x: Any, argument: str) -> list[_Axis]:
    if foreign.is_pandas(x):
        return [_Axis(argument, None, index) for index in x.axes]
    if foreign.is_xarray(x):
        indexes = getattr(x, "indexes", {})
        return [_Axis(argument, name, indexes.get(name)) for name in x.dims]
    return []


def _ndim(x: Any, name: str) -> int:
    return int(x.ndim if hasattr(x, "ndim") else foreign.as_numpy(x, name).ndim)


def _operand_places(
    a_ndim: int, b_ndim: int, trans_a: bool, trans_b: bool, trans_out: bool
) -> dict[str, list[int]]:
    """Where each axis of `a` and of `b` goes."""
    rank = (a_ndim > 1) + (b_ndim > 1)
    swaps = {-1: -2, -2: -1} if trans_out and max(a_ndim, b_ndim, 2) - 2 + rank > 1 else {}

    def places(ndim: int, kept: int, sums_last_axis: bool) -> list[int]:
        matrix = [kept, _SUMMED] if sums_last_axis else [_SUMMED, kept]
        found = [*range(2 - ndim - rank, -rank), *matrix] if ndim > 1 else [_SUMMED]
        return [swaps.get(place, place) for place in found]

    return {"a": places(a_ndim, -rank, not trans_a), "b": places(b_ndim, -1, trans_b)}


def _require_agreement(meeting: list[_Axis]) -> None:
    named = [axis for axis in meeting if axis.name is not None]
    for axis in named[1:]:
        if axis.name != named[0].name:
            raise ValueError(
                f"axis {named[0].name!r} of {named[0].argument} would be paired with axis "
                f"{axis.name!r} of {axis.argument}; transpose one, or pass .data"
            )
    # A single element that is broadcast is paired with nothing in particular.
    indexed = [axis for axis in meeting if axis.index is not None]
    longest = max((len(axis.index) for axis in indexed), default=0)
    indexed = [axis for axis in indexed if len(axis.index) == longest]
    # pandas numbers what nobody has labelled, and such numbers cannot contradict words.
    if any(axis.index.dtype.kind not in "iuf" for axis in indexed):
        indexed = [axis for axis in indexed if not _is_default(axis.index)]
    for axis in indexed[1:]:
        if not axis.index.equals(indexed[0].index):
            raise ValueError(
                f"the labels of {indexed[0].argument}, {indexed[0].index}, differ from those of "
                f"{axis.argument}, {axis.index}; reindex one, or pass .to_numpy()"
            )


def _is_default(index: Any) -> bool:
    return foreign.is_instance(index, "pandas", "RangeIndex") and (index.start, index.step) == (
        0,
        1,
    )


def _require_one_place_for_each_name(by_place: dict[int, list[_Axis]]) -> None:
    """xarray's own product sums over every name that both operands have, and adds by name."""
    seen: dict[Hashable, tuple[_Axis, int]] = {}
    for place, meeting in by_place.items():
        for axis in meeting:
            if axis.name is None:
                continue
            first, first_place = seen.setdefault(axis.name, (axis, place))
            is_shared = {first.argument, axis.argument} == {"a", "b"}
            if place != first_place or (is_shared and place != _SUMMED):
                role = "not the summed axis" if is_shared else "in different places"
                raise ValueError(
                    f"{first.argument} and {axis.argument} both have an axis {axis.name!r}, but it "
                    f"is {role}; rename or transpose one, or pass .data to pair by position"
                )

"""Reads einsum's notation."""

import functools
import operator
import string
from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

from tilegemm._functions.contraction import Letters

# In the order of NumPy's numbers for them, which is also that of an implicit output.
ALPHABET = string.ascii_uppercase + string.ascii_lowercase


class Subscripts(NamedTuple):
    """The axes that an ellipsis stands for have their places from the end, from -1, as letters."""

    inputs: tuple[Letters, ...]
    output: Letters
    lengths: dict[Hashable, int]


def split_arguments(arguments: tuple[Any, ...]) -> tuple[str, list[Any]]:
    """The text and the operands, also where each operand is followed by a list of numbers."""
    if arguments and isinstance(arguments[0], (str, bytes)):
        text, *arrays = arguments
        if arrays:
            return text.decode() if isinstance(text, bytes) else text, arrays
    if len(arguments) < 2:
        raise ValueError("einsum needs subscripts and at least one operand")
    text = ",".join(map(_spell, arguments[1::2]))
    if len(arguments) % 2:
        text += "->" + _spell(arguments[-1])
    return text, list(arguments[: len(arguments) // 2 * 2 : 2])


def _spell(numbers: Any) -> str:
    def letter(number: Any) -> str:
        if not 0 <= operator.index(number) < len(ALPHABET):
            raise ValueError(f"subscript {number} is not from 0 to {len(ALPHABET) - 1}")
        return ALPHABET[number]

    return "".join("..." if number is Ellipsis else letter(number) for number in numbers)


@functools.lru_cache(1024)
def parse(text: str, shapes: tuple[tuple[int, ...], ...]) -> Subscripts:
    left, arrow, right = text.replace(" ", "").partition("->")
    words = left.split(",")
    if len(words) != len(shapes):
        raise ValueError(f"{text!r} has subscripts for {len(words)} operands, not {len(shapes)}")
    inputs = tuple(
        _letters(word, len(shape) - len(word.replace("...", "")))
        for word, shape in zip(words, shapes, strict=True)
    )
    lengths: dict[Hashable, int] = {}
    for word, letters, shape in zip(words, inputs, shapes, strict=True):
        if len(letters) != len(shape):
            raise ValueError(f"the subscripts {word!r} do not fit an operand of shape {shape}")
        own: dict[Hashable, int] = {}
        for letter, length in zip(letters, shape, strict=True):
            known = lengths.get(letter, 1)
            if own.setdefault(letter, length) != length or len({known, length} - {1}) > 1:
                axes = f"axes {letter!r}" if isinstance(letter, str) else "axes of the ellipsis"
                raise ValueError(f"the {axes} of {text!r} differ in length, for shapes {shapes}")
            lengths[letter] = length if known == 1 else known

    unnamed = sum(isinstance(letter, int) for letter in lengths)
    counts = Counter(left)
    implicit = "..." + "".join(letter for letter in ALPHABET if counts[letter] == 1)
    output = _letters(right if arrow else implicit, unnamed)
    if unnamed and -1 not in output:
        raise ValueError(f"the output of {text!r} needs an ellipsis for the operands' other axes")
    if len(set(output)) < len(output) or not lengths.keys() >= set(output):
        raise ValueError(f"the output of {text!r} repeats a letter, or has one that no operand has")
    return Subscripts(inputs, output, lengths)


def _letters(word: str, unnamed: int) -> Letters:
    before, ellipsis, after = word.partition("...")
    if not set(before + after) <= set(ALPHABET):
        raise ValueError(f"subscripts must be letters and at most one '...', not {word!r}")
    return (*before, *range(-unnamed if ellipsis else 0, 0), *after)

"""einsum, as a series of contractions of two terms each."""

import functools
import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from tilegemm import _tilegemm
from tilegemm._devices import Device
from tilegemm._functions import contraction, operands, subscripts
from tilegemm._functions.contraction import Letters, Term
from tilegemm._integrations import labels

# For more operands, the best order takes longer to find than it saves.
_MOST_FOR_BEST_ORDER = 4


def einsum(
    *arguments: Any,
    out: Any = None,
    dtype: Any = None,
    order: str | None = "K",
    casting: str = "safe",
    optimize: Any = False,
    device: str | Device | None = None,
) -> Any:
    """`numpy.einsum`, for every operand that `gemm` takes.

    It always contracts two operands at a time, in the order that `numpy.einsum_path` finds.
    `optimize` may name that function's method, or be a path.

    >>> tilegemm.einsum("bij,bkj->bik", numpy.ones((5, 2, 3)), numpy.ones((5, 4, 3))).shape
    (5, 2, 4)
    """
    text, given = subscripts.split_arguments(arguments)
    arrays = [operands.as_operand(x, "an operand") for x in given]
    inputs, output, lengths = subscripts.parse(text, tuple(map(operands.known_shape, arrays)))
    if any(map(operator.is_not, given, arrays)):
        labels.require_equal_indexes(given, inputs)

    target = None if out is None else operands.as_out(out)
    is_view = len(arrays) == 1 and len(output) == len(lengths)
    if dtype is None and is_view and target is None:
        result_type = arrays[0].dtype
    elif dtype is None:
        result_type = operands.common_type(arrays if target is None else [*arrays, target])
    else:
        result_type = _tilegemm.read_dtype(dtype)
    if dtype is not None or casting != "safe":
        arrays = operands.cast_operands(arrays, result_type, casting)
    if target is not None:
        operands.require_cast(result_type, target.dtype, casting, "the result")
        shape = tuple(lengths[letter] for letter in output)
        if target.ndim != len(shape) or np.broadcast_shapes(shape, target.shape) != target.shape:
            raise ValueError(f"out has shape {target.shape}, but the result has {shape}")

    result = evaluate(arrays, inputs, output, lengths, result_type, device, optimize)
    if target is not None:
        operands.assign(target, result)
        return out
    # A sum over axes of length 1 computes nothing, but must not be a view either.
    sums_nothing = (
        len(arrays) == 1
        and not is_view
        and all(n == 1 for letter, n in lengths.items() if letter not in output)
    )
    if sums_nothing or result.dtype != result_type:
        result = operands.copy_of(result, result_type)
    result = operands.in_order(result, order, arrays)
    return result[()] if isinstance(result, np.ndarray) and not output else result


def evaluate(
    arrays: list[Any],
    inputs: tuple[Letters, ...],
    output: Letters,
    lengths: dict[Hashable, int],
    dtype: np.dtype[Any],
    device: Any,
    optimize: Any = False,
) -> Any:
    if device is not None:
        _tilegemm.device_index(device)
    if len(arrays) > 1 and 0 in lengths.values():
        # The result is empty or a sum of no terms, whatever infinities the other operands hold.
        arrays = [
            np.broadcast_to(np.zeros((), x.dtype), x.shape) if isinstance(x, np.ndarray) else x
            for x in arrays
        ]
    if len(arrays) == 2 and type(optimize) is bool:
        result = contraction.contract_plain(arrays[0], arrays[1], inputs, output, dtype, device)
        if result is not None:
            return result
    terms = list(map(Term, arrays, inputs))
    return contraction.arranged(_reduce(terms, output, dtype, device, optimize), output, lengths)


def _reduce(
    terms: list[Term], output: Letters, dtype: np.dtype[Any], device: Any, optimize: Any
) -> Term:
    """The result, with its axes in any order and without those of length 1."""
    terms = [contraction.tidied(term) for term in terms]
    if len(terms) == 1:
        return contraction.summed(
            Term(operands.dense(terms[0].array), terms[0].letters), output, dtype, device
        )
    # Only the last step rounds to 16 bits.
    inner_type = np.dtype(np.float32) if dtype.itemsize == 2 and dtype.kind in "fV" else dtype
    for step in _path(terms, output, optimize):
        x, *others = (terms[index] for index in step)
        terms = [term for index, term in enumerate(terms) if index not in step]
        while others:
            y = others.pop(0)
            waiting = [letter for term in terms + others for letter in term.letters]
            kept = tuple(dict.fromkeys([*output, *waiting]))
            x = contraction.summed(x, kept + y.letters, inner_type, device)
            y = contraction.summed(y, kept + x.letters, inner_type, device)
            x = contraction.contract(x, y, kept, inner_type if terms or others else dtype, device)
        terms.append(x)
    return terms[0]


def _path(terms: list[Term], output: Letters, optimize: Any) -> list[tuple[int, ...]]:
    if isinstance(optimize, (list, tuple)) and optimize and not _is_method(optimize[0]):
        steps = [tuple(step) for step in optimize[optimize[0] == "einsum_path" :]]
        count = len(terms)
        for step in steps:
            if not step or len(set(step)) < len(step) or not set(step) <= set(range(count)):
                raise ValueError(f"the path's step {step} does not fit {count} operands")
            count -= len(step) - 1
        if count != 1:
            raise RuntimeError(f"the path leaves {count} operands, where it must leave one")
        return steps
    method = optimize[0] if isinstance(optimize, (list, tuple)) and optimize else optimize
    if method is None or isinstance(method, (bool, np.bool_)):
        method = "optimal" if len(terms) <= _MOST_FOR_BEST_ORDER else "greedy"
    if not _is_method(method):
        raise TypeError(f"optimize must be a bool, 'greedy', 'optimal' or a path, not {optimize!r}")
    if len(terms) == 2:
        return [(0, 1)]
    return _find_path(tuple((term.letters, term.array.shape) for term in terms), output, method)


def _is_method(value: object) -> bool:
    return isinstance(value, str) and value in ("greedy", "optimal")


@functools.lru_cache(1024)
def _find_path(
    layouts: tuple[tuple[Letters, tuple[int, ...]], ...], output: Letters, method: str
) -> list[tuple[int, ...]]:
    used = dict.fromkeys(letter for letters, _ in layouts for letter in letters)
    names = dict(zip(used, subscripts.ALPHABET, strict=False))
    inputs = ",".join("".join(map(names.__getitem__, letters)) for letters, _ in layouts)
    text = f"{inputs}->{''.join(names.get(letter, '') for letter in output)}"
    stand_ins = [np.broadcast_to(0, [max(n, 1) for n in shape]) for _, shape in layouts]
    # With a limit on memory it would propose steps of many operands, and those need no less.
    path, _ = np.einsum_path(text, *stand_ins, optimize=(method, 2**62))
    return path[1:]

"""gemm on Dask arrays: a lazy graph whose tasks call our kernels."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray

from tilegemm import _tilegemm
from tilegemm._arrays.device_array import DeviceArray
from tilegemm._integrations import foreign

# Dask is only partly typed.
da: Any = dask.array

# Stands for an unknown K while the call is checked. It is long enough to widen any 8-bit sum.
_UNKNOWN_DEPTH = 2**25
# Sums of bytes stay exact integers until the epilogue.
_LONGEST_INT32_SUM = 2**31 // 255**2


def lazy_gemm(a: Any, b: Any, *, out: Any, device: Any, **options: Any) -> Any:
    """Each pair of blocks gives a partial sum in the accumulator's type. These are added up along
    K, and only the total meets the epilogue."""
    if out is not None:
        raise ValueError("out cannot receive a lazy result; use dask.array.store on it")
    a, b = _as_lazy(a, "a", options.pop("trans_a")), _as_lazy(b, "b", options.pop("trans_b"))
    names = ["c", "bias", "gate"] + ["alpha"] * _tilegemm.is_array_alpha(options["alpha"])
    inputs = {name: _as_lazy(x, name) for name in names if (x := options.pop(name)) is not None}
    # A 0-d array could change before the result is computed.
    for name in ("alpha", "beta"):
        if options.get(name) is not None:
            options[name] = _tilegemm.plain_number(options[name], name)
    device = getattr(device, "id", device)
    if device is not None and not str(device).startswith("vulkan"):
        _tilegemm.device_index(device)  # Whether a GPU exists is for the workers to find out.

    plan = _explain(a, b, inputs, options)
    sum_type = plan["accumulator"]
    if sum_type.kind == "c" and "c" not in (a.dtype.kind, b.dtype.kind):
        sum_type = np.finfo(sum_type).dtype
    if sum_type.kind == "f" and _has_bytes(a) and _has_bytes(b):
        sum_type = np.dtype(np.int32 if a.shape[-1] <= _LONGEST_INT32_SUM else np.int64)
    multiply = functools.partial(
        _tilegemm.gemm,
        device=device,
        dtype=sum_type,
        **{name: options[name] for name in ("conj_a", "conj_b", "precision")},
    )
    sums = _sum_of_products(a, b, multiply, sum_type)
    if options["trans_out"] and sums.ndim > 1:
        sums = sums.swapaxes(-1, -2)

    if options["beta"] == 0:
        inputs.pop("c", None)
    epilogue = {name: options[name] for name in ("alpha", "beta", "activation") if name in options}
    if not inputs and (epilogue.get("alpha"), epilogue["activation"], sum_type) == (
        1,
        None,
        plan["dtype"],
    ):
        return sums
    finish = functools.partial(
        _finish, tuple(inputs), accumulator=plan["accumulator"], dtype=plan["dtype"], **epilogue
    )
    axes = list(range(sums.ndim))
    arrays = {"the product": sums} | inputs
    terms = {name: (x, axes[sums.ndim - x.ndim :]) for name, x in arrays.items()}
    return _blockwise(finish, axes, terms, plan["dtype"], token="gemm-epilogue")


def _has_bytes(x: Any) -> bool:
    dtype = _tilegemm.counts_as(x.dtype, "an operand")
    return dtype.kind in "biu" and dtype.itemsize == 1


def _as_lazy(value: Any, name: str, transposed: bool = False) -> Any:
    if isinstance(value, (DeviceArray, _tilegemm.QuantizedWeights)):
        raise TypeError(
            f"{name} is a {type(value).__name__}, which Dask cannot cut into blocks; use map_blocks"
        )
    if isinstance(value, da.Array):
        foreign.as_numpy(value._meta, name)  # Refuses masked, sparse and CUDA blocks.
    else:
        value = da.from_array(foreign.as_numpy(value, name))
    # Dask repeats an axis of length 1 once for each of its blocks, even the empty ones.
    for axis, length in enumerate(value.shape):
        if length == 1 and value.numblocks[axis] > 1:
            value = value.blocks[(slice(None),) * axis + (value.chunks[axis].index(1),)]
    return value.swapaxes(-1, -2) if transposed and value.ndim > 1 else value


def _explain(a: Any, b: Any, inputs: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Checks the call on arrays of the same shapes and types that take no memory."""

    def stand_in(x: Any, summed_axis: int | None = None) -> NDArray[Any]:
        shape = [2 if math.isnan(length) else length for length in x.shape]
        if summed_axis is not None and x.ndim and math.isnan(x.shape[summed_axis]):
            shape[summed_axis] = _UNKNOWN_DEPTH
        return np.broadcast_to(np.zeros((), x.dtype), shape)

    try:
        return _tilegemm.explain(
            stand_in(a, -1),
            stand_in(b, -min(b.ndim, 2)),
            **{name: stand_in(x) for name, x in inputs.items()},
            **options,
        )
    except ValueError as error:
        arrays = {"a": a, "b": b} | inputs
        if not any(np.isnan(x.shape).any() for x in arrays.values()):
            raise
        shapes = ", ".join(f"{name} {x.shape}" for name, x in arrays.items())
        raise ValueError(
            f"this call cannot be checked with the shapes {shapes}; call compute_chunk_sizes()"
        ) from error


def _blockwise(
    function: Any,
    axes: list[Any],
    terms: dict[str, tuple[Any, list[Any]]],
    dtype: np.dtype[Any],
    **options: Any,
) -> Any:
    """Blocks of unknown length are paired in order, and must turn out equally long."""
    meetings = defaultdict(list)
    for position, (x, its_axes) in enumerate(terms.values()):
        for axis, label in enumerate(its_axes):
            if x.shape[axis] != 1:
                meetings[label].append((position, axis, x.chunks[axis]))
    unknown = [found for found in meetings.values() if any(np.isnan(c[0]) for *_, c in found)]
    for found in unknown:
        if len({(len(chunks), math.isnan(chunks[0])) for *_, chunks in found}) > 1:
            names = " and ".join(list(terms)[position] for position, *_ in found)
            raise ValueError(f"the chunks of {names} cannot be paired; call compute_chunk_sizes()")
    pairs = [[(position, axis) for position, axis, _ in found] for found in unknown]
    return da.blockwise(
        functools.partial(_on_equal_blocks, function, pairs),
        axes,
        *itertools.chain.from_iterable(terms.values()),
        meta=np.empty((0,) * len(axes), dtype),
        **options,
    )


def _on_equal_blocks(function: Any, pairs: list[list[tuple[int, int]]], *blocks: Any) -> Any:
    for paired in pairs:
        lengths = {blocks[position].shape[axis] for position, axis in paired}
        if len(lengths) > 1:
            raise ValueError(
                f"chunks of unknown size turned out to differ, {sorted(lengths)}; "
                "call compute_chunk_sizes() first"
            )
    return function(*blocks)


def _sum_of_products(a: Any, b: Any, multiply: Any, sum_type: np.dtype[Any]) -> Any:
    batch = [f"batch{axis}" for axis in range(max(a.ndim, b.ndim) - 2)]
    a_axes = [*batch, "m", "k"][-a.ndim :]
    b_axes = [*batch, "k", "n"][-b.ndim :] if b.ndim > 1 else ["k"]
    kept = [*batch, *"m" * (a.ndim > 1), *"n" * (b.ndim > 1)]
    partial_sums = _blockwise(
        functools.partial(_block_product, multiply),
        ["k", *kept],
        {"a": (a, a_axes), "b": (b, b_axes)},
        sum_type,
        adjust_chunks={"k": 1},
        token="gemm",
    )
    if partial_sums.numblocks[0] == 1:
        return partial_sums[0]
    # Adding in pairs, with no concatenation, keeps few partial sums alive at once.
    return da.reduction(
        partial_sums,
        _add_blocks,
        _add_blocks,
        axis=0,
        dtype=sum_type,
        concatenate=False,
        split_every=2,
        meta=np.empty((0,) * len(kept), sum_type),
        name="gemm-sum",
    )


def _block_product(multiply: Any, a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(multiply(a, b))[None]


def _add_blocks(blocks: Any, keepdims: bool, **_: object) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        total: NDArray[Any] = (
            functools.reduce(np.add, blocks) if isinstance(blocks, list) else blocks
        )
    return total if keepdims else total[0, ...]


def _finish(names: tuple[str, ...], sums: Any, *inputs: Any, **epilogue: Any) -> NDArray[Any]:
    sums = np.asarray(sums)
    blocks = {
        name: np.broadcast_to(foreign.as_numpy(block, name), sums.shape)
        for name, block in zip(names, inputs, strict=True)
    }
    return _tilegemm.apply_epilogue(sums, **blocks, **epilogue)

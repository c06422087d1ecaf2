"""gemm on Dask arrays: a lazy graph whose tasks call our kernels."""

from __future__ import annotations

import functools
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray

from tilegemm import _foreign, _tilegemm
from tilegemm._device_array import DeviceArray

# Dask is only partly typed.
da: Any = dask.array


def lazy_gemm(a: Any, b: Any, *, out: Any, device: Any, **options: Any) -> Any:
    """Each pair of blocks gives a partial sum in the accumulator's type. These are added up along
    K, and only the total meets the epilogue."""
    if out is not None:
        raise ValueError("out cannot receive a lazy result; use dask.array.store on it")
    a, b = _as_lazy(a, "a"), _as_lazy(b, "b")
    c, bias = (
        None if options[name] is None else _as_lazy(options[name], name) for name in ("c", "bias")
    )
    stand_ins = {"c": _stand_in(c), "bias": _stand_in(bias)}
    plan = _tilegemm.explain(_stand_in(a), _stand_in(b), **options | stand_ins)
    device = getattr(device, "id", device)
    if device is not None and not str(device).startswith("vulkan"):
        _tilegemm.device_index(device)  # Whether a GPU exists is for the workers to find out.

    multiply = functools.partial(
        _tilegemm.gemm, device=device, dtype=plan["accumulator"], precision=options["precision"]
    )
    a = a.swapaxes(-1, -2) if options["trans_a"] and a.ndim > 1 else a
    b = b.swapaxes(-1, -2) if options["trans_b"] and b.ndim > 1 else b
    sums = _sum_of_products(a, b, multiply, plan["accumulator"])
    if options["trans_out"] and sums.ndim > 1:
        sums = sums.swapaxes(-1, -2)

    beta = 1 if options["beta"] is None else options["beta"]
    terms = [(x, factor) for x, factor in ((c, beta), (bias, 1)) if x is not None and factor != 0]
    if not terms and (options["alpha"], options["activation"], sums.dtype) == (
        1,
        None,
        plan["dtype"],
    ):
        return sums
    finish = functools.partial(
        _finish,
        factors=[options["alpha"], *(factor for _, factor in terms)],
        activation=options["activation"],
        result_type=plan["dtype"],
    )
    aligned = [da.broadcast_to(x, sums.shape).rechunk(sums.chunks) for x, _ in terms]
    return da.map_blocks(
        finish,
        sums,
        *aligned,
        meta=np.empty((0,) * sums.ndim, plan["dtype"]),
        token="gemm-epilogue",
    )


def _as_lazy(value: Any, name: str) -> Any:
    if isinstance(value, (DeviceArray, _tilegemm.QuantizedWeights)):
        raise TypeError(
            f"{name} is a {type(value).__name__}, which Dask cannot cut into blocks; use map_blocks"
        )
    if not isinstance(value, da.Array):
        return da.from_array(_foreign.as_numpy(value, name))
    if np.isnan(value.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call compute_chunk_sizes() on it")
    _foreign.as_numpy(value._meta, name)  # Refuses masked, sparse and CUDA blocks.
    return value


def _stand_in(array: Any) -> Any:
    """The same shape and type in no memory, to check the call with."""
    return None if array is None else np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _sum_of_products(a: Any, b: Any, multiply: Any, accumulator: np.dtype[Any]) -> Any:
    batch = [f"batch{axis}" for axis in range(max(a.ndim, b.ndim) - 2)]
    a_axes = [*batch, "m", "k"][-a.ndim :]
    b_axes = [*batch, "k", "n"][-b.ndim :] if b.ndim > 1 else ["k"]
    kept = [*batch, *"m" * (a.ndim > 1), *"n" * (b.ndim > 1)]
    partial_sums = da.blockwise(
        functools.partial(_block_product, multiply),
        ["k", *kept],
        a,
        a_axes,
        b,
        b_axes,
        adjust_chunks={"k": 1},
        meta=np.empty((0,) * (len(kept) + 1), accumulator),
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
        dtype=accumulator,
        concatenate=False,
        split_every=2,
        meta=np.empty((0,) * len(kept), accumulator),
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


def _finish(
    sums: NDArray[Any],
    *terms: NDArray[Any],
    factors: list[Any],
    activation: Any,
    result_type: np.dtype[Any],
) -> NDArray[Any]:
    """`factors` has one for the sums, and one for each term."""
    with np.errstate(all="ignore"):
        scaled = [
            np.asarray(x, sums.dtype)
            if factor == 1
            else np.asarray(x, sums.dtype)
            * sums.dtype.type(factor if np.imag(factor) else np.real(factor))
            for x, factor in zip((sums, *terms), factors, strict=True)
        ]
        total: NDArray[Any] = np.asarray(functools.reduce(np.add, scaled))
        if activation is None:
            return total.astype(result_type, copy=False)
    one = np.ones(1, total.dtype)
    activated = _tilegemm.gemm(one, total.reshape(1, -1), activation=activation, dtype=result_type)
    return np.asarray(activated).reshape(total.shape)

"""`tilegemm info --check`: each kernel of each device, against NumPy in wider types."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm import _kernel_settings, _tilegemm, nn
from tilegemm._arrays import formats
from tilegemm._bench.operands import random_blocks


class Outcome(NamedTuple):
    kernel: str
    fault: str
    """Empty if it was right."""


class _Trial(NamedTuple):
    kernel: str
    run: Callable[[], Any]
    expected: NDArray[Any]
    limit: float = 0
    """Of each element's error, beside the largest element."""

    def outcome(self) -> Outcome:
        try:
            got = np.asarray(self.run()).astype(self.expected.dtype)
        except (tilegemm.DeviceError, MemoryError) as error:
            return Outcome(self.kernel, str(error))
        finite = np.isfinite(self.expected)
        limit = self.limit * abs(self.expected[finite]).max()
        wrong = ~np.isclose(got, self.expected, rtol=0, atol=limit, equal_nan=True)
        if not wrong.any():
            return Outcome(self.kernel, "")
        at = tuple(map(int, np.argwhere(wrong)[0]))
        first = f"at {at}, {got[at]:.7g} should be {self.expected[at]:.7g}"
        return Outcome(self.kernel, f"{wrong.sum()} of {wrong.size} are wrong; {first}")


def _integers(shape: tuple[int, ...], dtype: Any, seed: int = 0) -> NDArray[Any]:
    """So small that every type holds them and their sums exactly, in any order."""
    real, imaginary = np.random.default_rng(seed).integers(-2, 3, (2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray(
        real + 1j * imaginary if kind == "c" else abs(real) if kind == "u" else real, dtype
    )


def _product(device: str, a: NDArray[Any], b: Any, **options: Any) -> _Trial:
    is_quantised = isinstance(b, tilegemm.QuantizedMatrix)
    wide = complex if b.dtype.kind == "c" else float
    with np.errstate(invalid="ignore"):
        dense = b.dequantize() if is_quantised else b
        expected = np.einsum("...ik,...kj->...ij", a.astype(wide), dense.astype(wide))
    kernel = tilegemm.explain(a, b, device=device, **options).kernel
    run = functools.partial(tilegemm.gemm, a, b, device=device, **options)
    if not is_quantised:
        return _Trial(kernel, run, expected)
    is_rough = "precision" in options or a.dtype != np.float32
    return _Trial(f"{kernel} {b.format}", run, expected, 2e-2 if is_rough else 2e-5)


def _dense(
    device: str, shape: tuple[int, ...], dtype: Any, b_dtype: Any = None, **options: Any
) -> _Trial:
    *batch, m, n, k = shape
    a, b = _integers((*batch, m, k), dtype), _integers((*batch, k, n), b_dtype or dtype, 1)
    if np.dtype(b_dtype or dtype).kind not in "iuc" and m > 2:
        # Some drivers assume that every number is finite.
        a[..., 0, 0], a[..., -1, -1] = np.nan, np.inf
    return _product(device, a, b, **options)


def _quantised(device: str, rows: int, dtype: Any, format: str, **options: Any) -> _Trial:
    return _product(
        device, _integers((rows, 256), dtype), random_blocks(format, 136, 256).T, **options
    )


def _layers(device: str, dtype: str) -> Iterator[_Trial]:
    q, k, v = (
        _integers(shape, dtype, seed)
        for seed, shape in enumerate([(2, 30, 16), (1, 300, 16), (1, 300, 16)])
    )
    limit = 2e-3 if dtype == "float16" else 1e-5
    weights = np.exp(np.einsum("htd,sd->hts", q, k[0], dtype=float) / 4) * np.tri(30, 300, 270)
    attended = np.einsum("hts,se->hte", weights / weights.sum(-1, keepdims=True), v[0])
    there = [tilegemm.to_device(x, device) for x in (q, k, v)]
    yield _Trial(f"attention {dtype}", lambda: nn.attention(*there, causal=True), attended, limit)
    if dtype != "float32":
        return
    last = there[0][:, -1:]
    yield _Trial(
        "attention, one query", lambda: nn.attention(last, *there[1:]), attended[:, -1:], limit
    )
    x = q.astype(float)
    centred = x - x.mean(-1, keepdims=True)
    normed = centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    yield _Trial("layer_norm", lambda: nn.layer_norm(there[0]), normed, limit)
    angles = np.outer(10**6 + np.arange(30), 1e4 ** (-np.arange(8) / 8))
    turned = (x.view(complex) * np.exp(1j * angles)).view(float)
    yield _Trial("rope", lambda: nn.rope(there[0], 10**6, interleaved=True), turned, limit)


def _narrow_types() -> list[Any]:
    has_bfloat16 = importlib.util.find_spec("ml_dtypes") is not None
    return [
        "f2",
        "i1",
        "u1",
        *([importlib.import_module("ml_dtypes").bfloat16] if has_bfloat16 else []),
    ]


def _cpu_trials() -> Iterator[_Trial]:
    for dtype in ("f4", "f8", "c8", "c16", "i2", "i4", "i8", *_narrow_types()):
        for shape in ((45, 75, 133), (70, 1, 133), (2, 600, 140), (300, 3, 3, 3)):
            yield _dense("cpu", shape, dtype)
    for real, complex_ in (("f4", "c8"), ("f8", "c16")):
        yield _dense("cpu", (45, 75, 133), real, complex_)
    for format in formats.IN_GGUF:
        for rows in (1, 7, 70):
            yield _quantised("cpu", rows, "f4", format)
            yield _quantised("cpu", rows, "f4", format, precision="fast")
    yield from (*_layers("cpu", "float32"), *_layers("cpu", "float16"))


def _gpu_trials(device: tilegemm.Device) -> Iterator[_Trial]:
    """Each shader takes long to compile, so families that share one get only float32."""
    wide = ["f4", "f8", "c8", "c16", "i4", "i8"]
    halves = [dtype for dtype in _narrow_types() if dtype not in ("i1", "u1")]
    dense, quantised = (functools.partial(make, device.id) for make in (_dense, _quantised))
    by_family: dict[str, list[Callable[[], _Trial]]] = {
        "register": [functools.partial(dense, (45, 75, 133), dtype) for dtype in wide],
        "coopmat": [
            *(functools.partial(dense, (45, 75, 133), dtype) for dtype in _narrow_types()),
            functools.partial(dense, (45, 75, 133), "f4", precision="fast"),
        ],
        "fragments": [
            *(functools.partial(dense, (20, 136, 264), dtype) for dtype in halves),
            *(functools.partial(quantised, 20, dtype, "Q4_K") for dtype in (*halves, "f4")),
        ],
        "weights": [
            functools.partial(quantised, 1, "f4", f) for f in ("Q8_0", "Q5_K", "Q6_K", "IQ4_XS")
        ],
        "gemv": [functools.partial(dense, (3, 75, 1033), dtype) for dtype in wide],
        "interleaved": [functools.partial(dense, (5, 7, 9000), "f4")],
        "batched": [functools.partial(dense, (300, 3, 3, 3), "f4")],
    }
    for family in device.kernels:
        _tilegemm.select_gpu_kernel(family)
        for make in by_family[family]:
            with contextlib.suppress(tilegemm.DeviceError):  # It lacks the type.
                if (trial := make()).kernel.startswith(family):
                    yield trial
    x, weights = _integers((45, 75), "f4"), random_blocks("Q4_K", 136, 256)
    there: Callable[[Any], Any] = functools.partial(tilegemm.to_device, device=device)
    yield _Trial("copy", lambda: there(x).T.copy(), x.T.astype(float))
    yield _Trial("take", lambda: there(x)[[7, 2]], x[[7, 2]].astype(float))
    yield _Trial("decode", lambda: there(weights).dequantize(), weights.dequantize().astype(float))
    yield from (*_layers(device.id, "float32"), *_layers(device.id, "float16"))


def of_instruction_set(name: str) -> Iterator[Outcome]:
    _tilegemm.select_cpu_kernel(name)
    try:
        yield from (trial.outcome() for trial in _cpu_trials())
    finally:
        _kernel_settings.apply()


def of_gpu(device: tilegemm.Device) -> Iterator[Outcome]:
    _tilegemm.force_compiling("at once")
    try:
        yield from (trial.outcome() for trial in _gpu_trials(device))
    finally:
        _tilegemm.force_compiling(None)
        _kernel_settings.apply()

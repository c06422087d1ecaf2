"""Measures the rates and costs by which ``device="auto"`` chooses."""

import functools

import numpy as np

import tilegemm
from tilegemm import _tilegemm
from tilegemm._bench.cases import Case
from tilegemm._tuning.choices import within_range
from tilegemm._tuning.profiles import describe_gpu
from tilegemm._tuning.stopwatch import Stopwatch

_LARGEST_SIDE = 4096
_LONG_ENOUGH = 1e-3
_TRANSFERRED_BYTES = 32 * 2**20


def _multiply_adds_a_second(stopwatch: Stopwatch, side: int, dtype: str = "float32") -> float:
    product = stopwatch.product(Case(side, side, side, dtype))
    product.check()
    return side**3 / stopwatch.seconds_of(product.run, 3)


def large_side(stopwatch: Stopwatch) -> int:
    """That of a cube which keeps the device busy for a few milliseconds."""
    side = 256
    while (
        side < _LARGEST_SIDE and side**3 / _multiply_adds_a_second(stopwatch, side) < _LONG_ENOUGH
    ):
        side *= 2
    return side


def of_cpu(stopwatch: Stopwatch) -> dict[str, float]:
    plan = stopwatch.product(Case(1024, 1024, 1024)).plan()
    cycles = _multiply_adds_a_second(stopwatch, 1024) / _tilegemm.float32_lanes_per_cycle()
    return {"cycles_per_second": within_range("cycles_per_second", cycles / plan.threads)}


def of_gpu(stopwatch: Stopwatch, side: int) -> dict[str, float]:
    device = stopwatch.device
    gpu = describe_gpu(device)
    rate = _multiply_adds_a_second(stopwatch, side)
    host, tiny = np.ones(_TRANSFERRED_BYTES // 4, "f4"), np.ones((4, 4), "f4")
    there_and_back = stopwatch.seconds_of(lambda: np.asarray(tilegemm.to_device(host, device)))
    stream = stopwatch.product(Case(1, 2 * side, 2 * side, trans_b=True))
    rates = {
        "multiply_adds_per_unit": rate / gpu["compute_units"],
        "transfer_bytes_per_second": 2 * host.nbytes / there_and_back,
        "round_trip_seconds": stopwatch.seconds_of(
            functools.partial(tilegemm.gemm, tiny, tiny, device=device)
        ),
        "bytes_per_nanosecond": stream.b.nbytes
        / (1e9 * stopwatch.seconds_of(stream.run) * gpu["compute_units"]),
    }
    if gpu["fragments"]:
        rates["matrix_unit_speedup"] = _multiply_adds_a_second(stopwatch, side, "float16") / rate
    if gpu["has_float64"]:
        rates["wide_slowness"] = rate / _multiply_adds_a_second(
            stopwatch, max(side // 2, 256), "float64"
        )
    return {name: within_range(name, value) for name, value in rates.items()}

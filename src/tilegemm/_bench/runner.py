"""Runs the libraries in turn and gathers their times."""

import contextlib
import importlib.util
import multiprocessing
import os
import statistics
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple
from unittest import mock

import numpy as np

import tilegemm
from tilegemm import _tilegemm
from tilegemm._bench import worker
from tilegemm._bench.cases import Case
from tilegemm._bench.libraries import Unsupported
from tilegemm._bench.operands import error_limit

# A software device needs minutes for the larger shapes.
SOFTWARE_OPERATIONS = 3e9


class WrongResult(Exception):
    """tilegemm's result is not within the error limit, so its time means nothing."""


class Result(NamedTuple):
    group: str
    case: Case
    seconds: dict[str, float]
    errors: dict[str, float]

    @property
    def ratio(self) -> float | None:
        """Our speed over that of the best peer."""
        peers = [seconds for name, seconds in self.seconds.items() if name != "tilegemm"]
        return min(peers) / self.seconds["tilegemm"] if peers else None


class Report(NamedTuple):
    device: tilegemm.Device
    threads: int
    libraries: dict[str, str]
    limits: dict[str, float]
    results: list[Result]
    skipped: list[str]


def _environment(hold_openblas: str | None) -> dict[str, str]:
    """Some machines pin OpenBLAS to an old kernel, which would flatter us."""
    pins = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    kept = {name: value for name, value in os.environ.items() if name not in pins}
    return kept | ({pins[0]: hold_openblas} if hold_openblas else {})


@contextlib.contextmanager
def _workers(
    device: str, threads: int, hold_openblas: str | None
) -> Iterator[tuple[dict[str, ProcessPoolExecutor], dict[str, str]]]:
    workers, descriptions = {}, {}
    with contextlib.ExitStack() as stack:

        def launch(name: str, place: str) -> None:
            pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            with mock.patch.dict(os.environ, _environment(hold_openblas), clear=True):
                started = pool.submit(worker.start, name, place, threads)
            with contextlib.suppress(Unsupported):
                descriptions[name] = started.result()
                workers[name] = pool

        launch("tilegemm", device)
        if importlib.util.find_spec("torch") and not hold_openblas:
            launch("PyTorch", device)
        if device == "cpu" or "PyTorch" not in workers:
            launch("NumPy", "cpu")
        yield workers, descriptions


def _cpu_limits() -> dict[str, float]:
    memory = np.ones(worker.ROTATED_BYTES, np.uint8)
    return {
        "float32 GFLOP/s": max(_tilegemm.measure_peak() for _ in range(3)) * 2e-9,
        "read GB/s": max(_tilegemm.measure_read_rate(memory) for _ in range(5)) * 1e-9,
    }


def _measure(
    workers: dict[str, ProcessPoolExecutor], group: str, case: Case, rounds: int, seconds: float
) -> Result:
    errors = {}
    preparing = {name: pool.submit(worker.prepare, case) for name, pool in workers.items()}
    for name, future in preparing.items():
        with contextlib.suppress(Unsupported):
            errors[name] = future.result()
    if not errors["tilegemm"] <= error_limit(case):
        raise WrongResult(f"{case.label} has a relative error of {errors['tilegemm']:.1e}")
    # A peer that got it wrong did not do the same job.
    times: dict[str, list[float]] = {
        name: [] for name in errors if errors[name] <= error_limit(case)
    }
    for _ in range(rounds):
        for name, samples in times.items():
            # One slow sample says enough, and leaves the time for close races.
            is_costly = sum(samples) > 2 * rounds * seconds
            if not (is_costly and _is_far_behind(name, times)):
                samples.append(workers[name].submit(worker.measure, seconds).result())
    return Result(group, case, {name: statistics.median(times[name]) for name in times}, errors)


def _is_far_behind(name: str, times: dict[str, list[float]]) -> bool:
    return min(times[name]) > 10 * min(times["tilegemm"])


def run(
    device: tilegemm.Device,
    cases: list[tuple[str, Case]],
    *,
    rounds: int,
    seconds: float,
    hold_openblas: str | None,
    progress: Callable[[list[tuple[str, Case]]], Iterable[tuple[str, Case]]],
) -> Report:
    threads = tilegemm.get_num_threads()
    limits = _cpu_limits() if device.id == "cpu" else {}
    results, skipped = [], []
    with _workers(device.id, threads, hold_openblas) as (workers, descriptions):
        for group, case in progress(cases):
            if device.kind == "software" and case.operations > SOFTWARE_OPERATIONS:
                skipped.append(f"{case.label}: too slow on a software device")
            elif case.dtype == "bfloat16" and not importlib.util.find_spec("ml_dtypes"):
                skipped.append(f"{case.label}: needs ml_dtypes")
            else:
                try:
                    results.append(_measure(workers, group, case, rounds, seconds))
                except (tilegemm.DeviceError, MemoryError) as error:
                    skipped.append(f"{case.label}: {error}")
    return Report(device, threads, descriptions, limits, results, skipped)

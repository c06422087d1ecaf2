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
from tilegemm._bench import ggml, worker
from tilegemm._bench.cases import Case
from tilegemm._bench.library import Unsupported
from tilegemm._bench.operands import WrongResult
from tilegemm._bench.tasks import Task

# A software device needs minutes for the larger shapes.
SOFTWARE_OPERATIONS = 3e9


class UnknownKernel(Exception):
    """OpenBLAS does not run the kernel that it was to be held to."""


class Result(NamedTuple):
    group: str
    case: Case | Task
    seconds: dict[str, float]
    errors: dict[str, float]
    methods: dict[str, str]
    has_fast_peer: bool
    """False if the best that any peer can do is to multiply in another type."""

    @property
    def best_peer(self) -> str | None:
        return min(self.seconds.keys() - {"tilegemm"}, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """Our speed over that of the best peer."""
        return self.seconds[self.best_peer] / self.seconds["tilegemm"] if self.best_peer else None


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
        if ggml.find_folder() and not hold_openblas:
            launch("ggml", device)
        # OpenBLAS ignores a name that it does not know.
        if hold_openblas and hold_openblas.lower() not in descriptions["NumPy"].lower().split():
            raise UnknownKernel(
                f"NumPy has no OpenBLAS kernel {hold_openblas!r}; it runs {descriptions['NumPy']}"
            )
        yield workers, descriptions


def _cpu_limits() -> dict[str, float]:
    memory = np.ones(worker.ROTATED_BYTES, np.uint8)
    return {
        "float32 GFLOP/s": max(_tilegemm.measure_peak() for _ in range(3)) * 2e-9,
        "read GB/s": max(_tilegemm.measure_read_rate(memory) for _ in range(5)) * 1e-9,
    }


def _measure(
    workers: dict[str, ProcessPoolExecutor],
    group: str,
    case: Case | Task,
    rounds: int,
    seconds: float,
) -> Result:
    prepared = {}
    for name, pool in workers.items():
        if isinstance(case, Task) and name not in ("tilegemm", *case.peers):
            continue
        try:
            prepared[name] = pool.submit(worker.prepare, case).result()
        except Unsupported as failure:
            if name == "tilegemm":
                raise WrongResult(f"{case.label}: {failure}") from None
    times: dict[str, list[float]] = {name: [] for name in prepared}
    for _ in range(rounds):
        for name, samples in times.items():
            # One slow sample says enough, and leaves the time for close races.
            is_costly = sum(samples) > 2 * rounds * seconds
            if not (is_costly and _is_far_behind(name, times)):
                samples.append(workers[name].submit(worker.measure, seconds).result())
    medians = {name: statistics.median(times[name]) for name in times}
    errors = {name: found.error for name, found in prepared.items()}
    methods = {name: found.method for name, found in prepared.items()}
    result = Result(group, case, medians, errors, methods, has_fast_peer=False)
    peer = result.best_peer
    return result._replace(has_fast_peer=peer is not None and prepared[peer].has_kernel)


def _is_far_behind(name: str, times: dict[str, list[float]]) -> bool:
    return min(times[name]) > 10 * min(times["tilegemm"])


def run(
    device: tilegemm.Device,
    cases: list[tuple[str, Case | Task]],
    *,
    rounds: int,
    seconds: float,
    hold_openblas: str | None,
    progress: Callable[[list[tuple[str, Case | Task]]], Iterable[tuple[str, Case | Task]]],
) -> Report:
    threads = tilegemm.get_num_threads()
    limits = _cpu_limits() if device.id == "cpu" else {}
    results, skipped = [], []
    with _workers(device.id, threads, hold_openblas) as (workers, descriptions):
        for group, case in progress(cases):
            if device.kind == "software" and case.operations > SOFTWARE_OPERATIONS:
                skipped.append(f"{case.label}: too slow on a software device")
            elif not importlib.util.find_spec(case.needs):
                skipped.append(f"{case.label}: needs {case.needs}")
            else:
                try:
                    results.append(_measure(workers, group, case, rounds, seconds))
                except (tilegemm.DeviceError, MemoryError) as error:
                    skipped.append(f"{case.label}: {error}")
    return Report(device, threads, descriptions, limits, results, skipped)

"""Times products under different profiles, within one deadline."""

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tilegemm
from tilegemm import _tilegemm
from tilegemm._bench import operands
from tilegemm._bench.cases import Case
from tilegemm._bench.timing import GPU_WARM_UP_SECONDS, seconds_per_call
from tilegemm._tuning import profiles
from tilegemm._tuning.profiles import Profile

_SHORTEST_SAMPLE = 2e-3
_LONGEST_PAUSE = 0.02  # After a longer one, as for a shader or a check, a GPU is warmed up again.


class OutOfTime(Exception):
    pass


class Product:
    """A case with its operands on a device."""

    def __init__(self, case: Case, device: str) -> None:
        self.case, self.operands = case, operands.make_operands(case)
        self.a = tilegemm.to_device(self.operands.a, device)
        self.b: Any = (
            tilegemm.to_device(operands.random_weights(case), device).T
            if case.is_quantized
            else tilegemm.to_device(self.operands.b, device)
        )

    def run(self) -> Any:
        return tilegemm.gemm(self.a, self.b, precision=self.case.precision)

    def plan(self) -> tilegemm.Plan:
        return tilegemm.explain(self.a, self.b, precision=self.case.precision)

    def check(self) -> None:
        error = operands.relative_error(self.case, self.operands, np.asarray(self.run()))
        if not error <= operands.error_limit(self.case):
            raise operands.WrongResult(f"{self.case.label} has a relative error of {error:.1e}")


class Stopwatch:
    def __init__(self, device: str, seconds: float, report: Callable[[str], None]) -> None:
        self.device, self.report = device, report
        self.identity = profiles.identity_of(device)
        self.deadline = time.monotonic() + seconds
        self.product = functools.lru_cache(8)(lambda case: Product(case, device))
        self.needs_warming = device != "cpu" and profiles.describe_gpu(device)["kind"] != "software"
        self.last_busy = -math.inf

    def use(self, profile: Profile) -> None:
        profiles.apply(self.identity, profile)

    def built_in(self) -> Profile:
        """With all of its values spelt out."""
        self.use(profiles.BUILT_IN)
        if self.device == "cpu":
            return Profile(_tilegemm.cpu_tuning(), {})
        tuning = _tilegemm.gpu_tuning(_tilegemm.device_index(self.device))
        return Profile(tuning["numbers"], tuning["tiles"])

    def mind_the_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def seconds_of(self, run: Callable[[], object], samples: int = 2) -> float:
        """The best of a few samples, after a call to warm up."""
        sample = functools.partial(seconds_per_call, run, tilegemm.synchronize)
        self.mind_the_time()
        calls = math.ceil(_SHORTEST_SAMPLE / sample(1))
        if self.needs_warming and (now := time.monotonic()) > self.last_busy + _LONGEST_PAUSE:
            while time.monotonic() < now + GPU_WARM_UP_SECONDS:
                calls = math.ceil(_SHORTEST_SAMPLE / sample(calls))
        seconds = min(sample(calls) for _ in range(samples))
        self.last_busy = time.monotonic()
        return seconds

    def race(
        self, rivals: Sequence[Profile], cases: Sequence[Case], rounds: int
    ) -> list[list[float]]:
        """The seconds of each case under each profile. They take turns, as speeds drift."""
        times: list[list[float]] = [[] for _ in rivals]
        for product in map(self.product, cases):
            samples: list[list[float]] = [[] for _ in rivals]
            for _ in range(rounds):
                for rival, own in zip(rivals, samples, strict=True):
                    self.use(rival)
                    own.append(self.seconds_of(product.run, 1))
            for own_times, own in zip(times, samples, strict=True):
                own_times.append(statistics.median(own))
        return times

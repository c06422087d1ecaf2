"""Times one library, in a process of its own."""

import contextlib
import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm._bench.cases import Case
from tilegemm._bench.libraries import LIBRARIES, NUMPY_CALLS
from tilegemm._bench.library import Library, Method, Unsupported
from tilegemm._bench.operands import error_limit, make_operands, random_weights, relative_error
from tilegemm._bench.tasks import Task
from tilegemm._bench.timing import GPU_WARM_UP_SECONDS, seconds_per_call

# More than any last-level cache, so that weights which a model would stream come from memory.
ROTATED_BYTES = 512 * 2**20
CHAIN_LENGTH = 1000
QUEUE_LENGTH = 100
TRIAL_SECONDS = 0.05

_library: Library
_sample: Callable[[], float]
_setting: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext


def start(name: str, device: str, threads: int) -> str:
    global _library
    _library = LIBRARIES[name](device, threads)
    return _library.describe()


class Prepared(NamedTuple):
    method: str
    has_kernel: bool
    error: float


def prepare(case: Case | Task) -> Prepared:
    """Finds the library's fastest method that gives the right result, for `measure`."""
    global _sample, _setting
    _setting = contextlib.nullcontext
    if isinstance(case, Task):
        return _prepare_task(case)
    if not _library.takes(case):
        raise Unsupported
    operands = make_operands(case)
    bias = None if operands.bias is None else _library.load(operands.bias, case)
    a = _library.load(operands.a, case)
    methods = list(_library.methods(case, bias))
    least, best, failures = math.inf, None, []
    for method in methods:
        try:
            result = method.multiply(a, method.load_weights(operands.b))
        except (RuntimeError, AttributeError) as failure:
            if len(methods) == 1:
                raise
            failures.append(f"{method.name}: {failure}")  # Not every build has every back end.
            continue
        error = relative_error(case, operands, _library.to_numpy(result))
        if not error <= max(error_limit(case), method.error_limit):
            failures.append(f"{method.name} has a relative error of {error:.1e}")
            continue
        sample = _sampler(case, method, a, operands.b)
        seconds = min(_samples_over(sample, TRIAL_SECONDS)) if len(methods) > 1 else 0
        if seconds < least:
            least, best, _sample = seconds, Prepared(method.name, method.has_kernel, error), sample
    _settle()
    if best is None:
        raise Unsupported("; ".join(failures))
    return best


def _prepare_task(task: Task) -> Prepared:
    global _sample, _setting
    calls = _library.calls()
    rng = np.random.default_rng(0)
    reference = task.reference(rng) if task.reference else task.ways(rng, NUMPY_CALLS)[0]()
    expected = np.ravel(reference)
    size = max(float(np.linalg.norm(expected)), 1)
    limit = task.error_limit or (1e-4 if expected.dtype in ("f4", "c8") else 1e-9)
    if task.is_program and calls.name == "tilegemm":
        _setting = tilegemm.accelerate
    samplers = {}
    with _setting():
        try:
            for run in task.ways(np.random.default_rng(0), calls):
                result = _library.to_numpy(run()).ravel()[-expected.size :].astype(complex)
                error = float(np.linalg.norm(result - expected)) / size
                if not error <= limit:
                    raise Unsupported(f"it has a relative error of {error:.1e}")
                samplers[_task_sampler(run)] = error
        except (RuntimeError, ValueError) as failure:  # PyTorch lacks some types and layouts.
            raise Unsupported(str(failure)) from None
        _sample, *others = samplers
        if others:
            _sample = min(samplers, key=lambda sample: min(_samples_over(sample, TRIAL_SECONDS)))
    _settle()
    method = "accelerate" if _setting is tilegemm.accelerate else "its own"
    return Prepared(method, True, samplers[_sample])


def _task_sampler(run: Callable[[], Any]) -> Callable[[], float]:
    sample = functools.partial(seconds_per_call, run, _library.wait)
    count = max(1, int((1e-3 if _library.device == "cpu" else 1e-2) / sample(1)))
    return lambda: sample(count)


def _sampler(case: Case, method: Method, a: Any, b: NDArray[Any]) -> Callable[[], float]:
    weights = [method.load_weights(b)]
    if case.m <= 16 and b.nbytes >= ROTATED_BYTES // 32:
        is_quantized = _library.keeps_weights_quantized(case, method)
        copies = -(-ROTATED_BYTES // (random_weights(case).nbytes if is_quantized else b.nbytes))
        weights += [method.load_weights(b) for _ in range(copies - 1)]
    rotation = itertools.cycle(weights)

    def sample(calls: int) -> float:
        x, product, wait = a, method.multiply, _library.wait
        rights = list(itertools.islice(rotation, calls))
        begin = time.perf_counter()
        if case.style == "chained":
            for b in rights:
                x = product(x, b)
        elif case.style == "waited":
            for b in rights:
                product(x, b)
                wait()
        else:
            for b in rights:
                product(x, b)
        wait()
        return (time.perf_counter() - begin) / calls

    _library.wait()
    once = min(sample(1) for _ in range(2))
    if case.style == "chained":
        calls = CHAIN_LENGTH
    elif _library.device == "cpu" or case.style == "host":
        calls = max(1, int(1e-3 / once))
    else:
        calls = max(1, min(QUEUE_LENGTH, int(0.03 / once)))
    return lambda: sample(calls)


def measure(seconds: float) -> float:
    """The median time of a call, over about this long."""
    if _library.device != "cpu":
        _samples_over(_sample, GPU_WARM_UP_SECONDS)
    with _setting():
        samples = _samples_over(_sample, seconds)
    _settle()
    # The first sample wakes the threads and refills the caches.
    return statistics.median(samples[1:] or samples)


def _samples_over(sample: Callable[[], float], seconds: float) -> list[float]:
    deadline = time.perf_counter() + seconds
    samples = [sample()]
    while time.perf_counter() < deadline:
        samples.append(sample())
    return samples


def _settle() -> None:
    """Waits for idle threads to stop spinning, which would slow the library that runs next."""
    for _ in range(100):
        busy = time.process_time()
        time.sleep(0.01)
        if time.process_time() - busy < 0.002:
            return

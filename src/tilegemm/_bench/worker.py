"""Times one library, in a process of its own."""

import itertools
import statistics
import time
from collections.abc import Callable

from tilegemm._bench.cases import Case
from tilegemm._bench.libraries import LIBRARIES, Library
from tilegemm._bench.operands import make_operands, relative_error

# More than any last-level cache, so that weights which a model would stream come from memory.
ROTATED_BYTES = 512 * 2**20
CHAIN_LENGTH = 1000
QUEUE_LENGTH = 100
# An idle GPU drops its clocks, and takes a while under load to raise them.
GPU_WARM_UP_SECONDS = 0.15

_library: Library
_sample: Callable[[], float]


def start(name: str, device: str, threads: int) -> str:
    global _library
    _library = LIBRARIES[name](device, threads)
    return _library.describe()


def prepare(case: Case) -> float:
    """Loads the case, warms it up, and gives the error of its result."""
    global _sample
    operands = make_operands(case)
    bias = None if operands.bias is None else _library.load(operands.bias, case)
    product = _library.product(case, bias)
    a = _library.load(operands.a, case)
    weights = [_library.load_weights(operands.b, case)]
    if case.m <= 16 and operands.b.nbytes >= ROTATED_BYTES // 32:
        copies = -(-ROTATED_BYTES // weights[0].nbytes)
        weights += [_library.load_weights(operands.b, case) for _ in range(copies - 1)]
    rotation = itertools.cycle(weights)

    def seconds_per_call(calls: int) -> float:
        x, wait = a, _library.wait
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

    error = relative_error(case, operands, _library.to_numpy(product(a, weights[0])))
    once = seconds_per_call(1)
    if case.style == "chained":
        calls = CHAIN_LENGTH
    elif _library.device == "cpu" or case.style == "host":
        calls = max(1, int(1e-3 / once))
    else:
        calls = max(1, min(QUEUE_LENGTH, int(0.03 / once)))
    _sample = lambda: seconds_per_call(calls)  # noqa: E731
    _settle()
    return error


def measure(seconds: float) -> float:
    """The median time of a call, over about this long."""
    if _library.device != "cpu":
        _samples_over(GPU_WARM_UP_SECONDS)
    samples = _samples_over(seconds)
    _settle()
    # The first sample wakes the threads and refills the caches.
    return statistics.median(samples[1:] or samples)


def _samples_over(seconds: float) -> list[float]:
    deadline = time.perf_counter() + seconds
    samples = [_sample()]
    while time.perf_counter() < deadline:
        samples.append(_sample())
    return samples


def _settle() -> None:
    """Waits for idle threads to stop spinning, which would slow the library that runs next."""
    for _ in range(100):
        busy = time.process_time()
        time.sleep(0.01)
        if time.process_time() - busy < 0.002:
            return

"""How the benchmark and the tuner time a call."""

import time
from collections.abc import Callable

# An idle GPU drops its clocks, and takes a while under load to raise them.
GPU_WARM_UP_SECONDS = 0.15


def seconds_per_call(run: Callable[[], object], wait: Callable[[], object], calls: int) -> float:
    """The calls share one wait for the device."""
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait()
    return (time.perf_counter() - start) / calls

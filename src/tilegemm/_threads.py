"""How many threads to use."""

import contextlib
import math
import operator
import os
import warnings
from collections.abc import Iterator

from tilegemm import _tilegemm

MAX_THREADS = 1024


def set_num_threads(n: int) -> None:
    """Sets the most threads that one call may use. Results do not depend on it.

    >>> before = tilegemm.get_num_threads()
    >>> tilegemm.set_num_threads(1)
    >>> tilegemm.get_num_threads()
    1
    >>> tilegemm.set_num_threads(before)
    """
    if not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, not {n}")
    _tilegemm.set_thread_count(n)


def default_thread_count(root: str = "/") -> int:
    for variable in ("TILEGEMM_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP takes a list, with the outermost level first.
        text = os.environ.get(variable, "").partition(",")[0].strip()
        if text.isdecimal() and int(text) > 0:
            return min(int(text), MAX_THREADS)
        if text and variable == "TILEGEMM_NUM_THREADS":
            warnings.warn(f"ignoring {variable}={text!r}: not a positive integer", stacklevel=2)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MAX_THREADS, *_cgroup_core_limits(root))


def _words(path: str) -> list[str]:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read().split()
    return []


def _cgroup_core_limits(root: str) -> Iterator[int]:
    """The quota of this process's control group and of each above it, in whole cores."""
    groups = {"/"}
    for line in _words(f"{root}/proc/self/cgroup"):
        parts = line.split(":", 2)[-1].split("/")
        groups.update("/".join(parts[: depth + 1]) for depth in range(1, len(parts)))
    mount = f"{root}/sys/fs/cgroup"
    for group in groups:
        version_1 = f"{mount}/cpu{group}/cpu.cfs"
        limit = _words(f"{mount}{group}/cpu.max") or (
            _words(f"{version_1}_quota_us") + _words(f"{version_1}_period_us")
        )
        if len(limit) == 2 and all(word.isdecimal() and int(word) > 0 for word in limit):
            yield math.ceil(int(limit[0]) / int(limit[1]))

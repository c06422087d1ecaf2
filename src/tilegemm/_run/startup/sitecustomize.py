"""Turns accelerate() on as soon as the program has imported NumPy.

Until then nothing is loaded, so settings that the program makes first still take effect.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib.machinery
import importlib.util
import os
import sys
import time
from types import ModuleType


class _Watcher:
    """A finder that leaves the finding to the others, and waits for the end of the import."""

    def __init__(self, reports: bool) -> None:
        self.reports = reports

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        # tilegemm imports NumPy, and cannot be used from the middle of that.
        if name not in ("numpy", "tilegemm"):
            return None
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec is not None and spec.loader is not None:
            loader, execute = spec.loader, spec.loader.exec_module

            def execute_and_accelerate(module: ModuleType) -> None:
                del loader.exec_module
                is_first = self in sys.meta_path
                if is_first:
                    sys.meta_path.remove(self)
                execute(module)
                if is_first:
                    self.accelerate()

            loader.exec_module = execute_and_accelerate  # type: ignore[method-assign]
        return spec

    def accelerate(self) -> None:
        import tilegemm

        if self.reports:
            tilegemm._tilegemm.start_timing_shapes()
        tilegemm.accelerate()


def _report(start: float, process: int) -> None:
    seconds = time.perf_counter() - start
    if os.getpid() == process:
        importlib.import_module("tilegemm._run.report").print_report(seconds)


def _start() -> None:
    # A Python of another environment may not have tilegemm.
    if os.environ.get("TILEGEMM_RUN_PREFIX") == sys.prefix:
        reports = os.environ.get("TILEGEMM_RUN_REPORTER") == str(os.getpid())
        if reports:
            atexit.register(_report, time.perf_counter(), os.getpid())
        sys.meta_path.insert(0, _Watcher(reports))

    # This module stands in the way of any other of its name.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this)


_start()

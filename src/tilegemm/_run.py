"""`tilegemm run`: another program, unchanged, under accelerate()."""

import atexit
import os
import runpy
import sys
import time

from rich import box
from rich.console import Console
from rich.table import Table

from tilegemm import _tilegemm
from tilegemm._accelerate import accelerate

REPORTED_SHAPES = 15


def run(target: str, arguments: list[str], *, is_module: bool, reports: bool) -> None:
    """Sets up what `python` would. It stays on to the end, for threads and exit handlers."""
    if reports:
        _tilegemm.start_timing_shapes()
        atexit.register(_report, time.perf_counter(), os.getpid())
    accelerate()
    sys.argv[:] = [target, *arguments]
    if not getattr(sys.flags, "safe_path", False) and not sys.flags.isolated:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(target))
    if is_module:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(target, run_name="__main__")


def _report(start: float, process: int) -> None:
    if os.getpid() != process:
        return
    shapes = sorted(_tilegemm.timed_shapes(), key=lambda shape: -shape[3])
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("MxNxK", "type", "calls", "ms", "GFLOP/s"):
        table.add_column(heading, justify="left" if heading in ("MxNxK", "type") else "right")
    for dtype, (items, m, n, k), calls, seconds in shapes[:REPORTED_SHAPES]:
        operations = (8 if dtype.kind == "c" else 2) * calls * items * m * n * k
        table.add_row(
            f"{items} of " * (items != 1) + f"{m}x{n}x{k}",
            dtype.name,
            f"{calls:,}",
            f"{seconds * 1e3:,.2f}",
            f"{operations / seconds / 1e9:,.1f}" if seconds else "-",
        )
    console = Console(stderr=True, markup=False, highlight=False)
    console.print(
        f"tilegemm did {sum(shape[2] for shape in shapes):,} products in "
        f"{sum(shape[3] for shape in shapes):.3f} s of {time.perf_counter() - start:.3f} s."
    )
    if shapes:
        console.print(table)

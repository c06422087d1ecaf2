"""What `tilegemm run --report` prints."""

from rich import box
from rich.console import Console
from rich.table import Table

from tilegemm import _tilegemm

REPORTED_SHAPES = 15


def print_report(program_seconds: float) -> None:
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
        f"{sum(shape[3] for shape in shapes):.3f} s of {program_seconds:.3f} s."
    )
    if shapes:
        console.print(table)

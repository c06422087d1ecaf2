"""The steps of `tilegemm tune`, and what it prints."""

import contextlib
import functools
import statistics
from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from tilegemm import _tilegemm
from tilegemm._bench.cases import Case
from tilegemm._tuning import choices, profiles, rates, thresholds, tiles
from tilegemm._tuning.profiles import Profile
from tilegemm._tuning.stopwatch import OutOfTime, Stopwatch

# A step may overrun by the time that one shader takes to compile.
SEARCH_SECONDS = 85.0
_COMPARISON_SECONDS = 25.0

_Step = Callable[[Profile], Profile]
_CPU_COMPARISON = (
    Case(72, 72, 72),
    Case(1000, 1000, 1000),
    Case(700, 700, 700, "float64"),
    Case(1, 3584, 3584),
    Case(8, 3584, 3584),
    Case(100, 3584, 1792),
    Case(256, 1792, 1792, trans_b=True, weights="Q4_0", precision="fast"),
)


def _gpu_comparison(side: int) -> list[Case]:
    cube = 3 * side // 4
    return [
        Case(cube, cube, cube),
        Case(cube // 3, cube, cube),
        Case(cube, cube, cube, "float16", trans_b=True),
        Case(32, 2 * cube, 2 * cube, "float16", trans_b=True, weights="Q4_0"),
        Case(3, 2 * cube, 2 * cube, trans_b=True),
    ]


def reset(device: str, console: Console) -> None:
    path = profiles.path_of(profiles.identity_of(device))
    console.print(f"Removed {path}" if path.exists() else f"{device} has no profile.")
    path.unlink(missing_ok=True)


def tune(device: str, console: Console) -> None:
    stopwatch = Stopwatch(device, SEARCH_SECONDS, console.print)
    before = profiles.read(stopwatch.identity) or profiles.BUILT_IN
    # A folder that cannot be made should not cost the wait.
    profiles.path_of(stopwatch.identity).parent.mkdir(parents=True, exist_ok=True)
    _tilegemm.force_compiling("at once")
    steps: list[_Step] = []
    if device == "cpu":
        names, comparison, measure = choices.CPU_THRESHOLDS, list(_CPU_COMPARISON), rates.of_cpu
    else:
        side = rates.large_side(stopwatch)
        names, comparison = choices.GPU_THRESHOLDS, _gpu_comparison(side)
        measure = functools.partial(rates.of_gpu, side=side)
        steps += [
            functools.partial(tiles.retime, table, side=side, stopwatch=stopwatch)
            for table in tiles.KINDS
        ]
    # Thresholds come after the commonest tiles, and before the rest.
    steps[1:1] = [functools.partial(thresholds.choose, name, stopwatch=stopwatch) for name in names]

    stopwatch.use(profiles.BUILT_IN)
    after = with_rates = before.with_numbers(**measure(stopwatch))
    # Redrawing on a timer would take a core from what is being timed.
    progress = track(steps, "Tuning", console=Console(stderr=True), auto_refresh=False)
    try:
        for step in progress:
            after = step(after)
    except OutOfTime:
        console.print("The time ran out, so the last settings stay as they were.")
    stopwatch.deadline += _COMPARISON_SECONDS
    with contextlib.suppress(OutOfTime):
        times = stopwatch.race([before, after], comparison, rounds=7)
        _print_comparison(comparison, times, console)
        if statistics.geometric_mean(times[1]) > statistics.geometric_mean(times[0]):
            console.print("That is no gain, so only the measured rates are kept.")
            after = with_rates
    console.print(f"Saved {profiles.save(stopwatch.identity, after)}")


def _print_comparison(cases: Sequence[Case], times: list[list[float]], console: Console) -> None:
    table = Table(
        "MxNxK",
        box=box.SIMPLE_HEAD,
        caption="Microseconds, on shapes that were not used to choose.",
    )
    for heading in ("before", "after", "gain"):
        table.add_column(heading, justify="right")
    gains = [before / after for before, after in zip(*times, strict=True)]
    for case, before, after, gain in zip(cases, *times, gains, strict=True):
        table.add_row(case.label, f"{before * 1e6:,.1f}", f"{after * 1e6:,.1f}", f"{gain:.2f}")
    table.add_row("geometric mean", "", "", f"{statistics.geometric_mean(gains):.2f}", style="bold")
    console.print(table)

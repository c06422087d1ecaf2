"""Times each tile of a GPU, and fits the planner's model of it.

The planner expects (workgroups for each unit + ramp) × area × (depth + fixed_depth) / speed
nanoseconds. A large, a shallow and a small product give those three numbers.
"""

import math
from typing import Any, NamedTuple

import tilegemm
from tilegemm import _tilegemm
from tilegemm._bench.cases import Case
from tilegemm._bench.operands import WrongResult
from tilegemm._tuning.choices import within_range
from tilegemm._tuning.profiles import Profile, describe_gpu
from tilegemm._tuning.stopwatch import Product, Stopwatch

# What each table serves, most used first.
KINDS = {
    "register_tiles": Case(0, 0, 0),
    "coopmat_tiles": Case(0, 0, 0, "float16"),
    "fragments_tiles": Case(0, 0, 0, "float16", trans_b=True),
    "quantised_fragments_tiles": Case(0, 0, 0, "float16", trans_b=True, weights="Q4_0"),
    "split_fragments_tiles": Case(0, 0, 0, trans_b=True, weights="Q4_0"),
    "wide_register_tiles": Case(0, 0, 0, "float64"),
    "widest_register_tiles": Case(0, 0, 0, "complex128"),
}


class Timing(NamedTuple):
    workgroups: int
    """For each unit."""
    depth: float
    nanoseconds: float
    """For each element of the tile."""


def fit(large: Timing, shallow: Timing, small: Timing) -> dict[str, float]:
    def intercept(x: tuple[float, float], y: tuple[float, float]) -> float:
        """How far left of zero the line through two points would reach zero."""
        return y[0] * (x[0] - x[1]) / (y[0] - y[1]) - x[0] if y[0] > y[1] and x[0] > x[1] else 0

    by_workgroup = large.nanoseconds / large.workgroups, shallow.nanoseconds / shallow.workgroups
    fixed = within_range("fixed_depth", intercept((large.depth, shallow.depth), by_workgroup))
    by_step = large.nanoseconds / (large.depth + fixed), small.nanoseconds / (small.depth + fixed)
    ramp = within_range("ramp", intercept((large.workgroups, small.workgroups), by_step))
    speed = within_range("speed", (large.workgroups + ramp) / by_step[0])
    return {"speed": speed, "ramp": ramp, "fixed_depth": fixed}


def _timing(product: Product, units: int, stopwatch: Stopwatch) -> Timing:
    plan, case = product.plan(), product.case
    rows, cols, _ = plan.tile
    tiles = math.ceil(case.m / rows) * math.ceil(case.n / cols) * plan.slices
    nanoseconds = 1e9 * stopwatch.seconds_of(product.run, 3)
    return Timing(math.ceil(tiles / units), case.k / plan.slices, nanoseconds / (rows * cols))


def retime(table: str, profile: Profile, side: int, stopwatch: Stopwatch) -> Profile:
    """`side` is that of a large product. A table that the device has no use for stays as it is."""
    family = table.split("_")[-2]
    units = describe_gpu(stopwatch.device)["compute_units"]
    known = [row["tile"] for row in _tilegemm.gpu_tables()[table]]
    candidates = [row["tile"] for row in stopwatch.built_in().tiles[table] if row["tile"] in known]
    depth = max(side // 2, 512)
    shapes = (
        (side, side, depth),
        (side, side, depth // 4),
        (max(side // 8, 128), max(side // 4, 256), depth),
    )
    rows: list[dict[str, Any]] = []
    faults = 0
    try:
        for tile in candidates:
            _tilegemm.select_gpu_kernel(family, tuple(tile.values()))
            try:
                products = [
                    stopwatch.product(KINDS[table]._replace(m=m, n=n, k=k)) for m, n, k in shapes
                ]
                if products[0].plan().kernel.startswith(family):
                    for product in products:
                        stopwatch.mind_the_time()
                        product.check()
                    rows.append(
                        {"tile": tile, **fit(*(_timing(p, units, stopwatch) for p in products))}
                    )
            except WrongResult as error:
                faults += 1
                stopwatch.report(f"Dropped {tuple(tile.values())} of {table}: {error}")
            except ValueError:  # The tile does not fit this device.
                continue
    except tilegemm.DeviceError:
        tilegemm.synchronize()  # Raises again if it was lost, rather than lacking the type.
    finally:
        _tilegemm.select_gpu_kernel("")
    if faults and not rows:
        raise WrongResult(f"every one of {table} gives a wrong result")
    return profile._replace(tiles=profile.tiles | {table: rows}) if rows else profile

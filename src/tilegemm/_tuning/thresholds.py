"""Chooses each threshold of a profile in turn, on shapes that it bears on."""

import statistics
from collections.abc import Sequence

from tilegemm._bench.cases import Case
from tilegemm._bench.operands import WrongResult
from tilegemm._tuning import choices
from tilegemm._tuning.profiles import Profile
from tilegemm._tuning.stopwatch import Stopwatch

LEAST_GAIN = 1.03
"""Any less may be noise, and the built-in values have been tried on far more shapes."""

_LARGE = Case(768, 1280, 1536), Case(640, 896, 1152, "float64", trans_b=True)
_SOME_ROWS = Case(48, 3000, 2560), Case(144, 2048, 3072), Case(300, 2560, 1536)
_CASES: dict[str, Sequence[Case]] = {
    "level2_bytes": (*_LARGE, _SOME_ROWS[0], Case(200, 1536, 2048, trans_b=True, weights="Q4_0")),
    "most_b_bytes": _LARGE,
    "strip_rows": (*_LARGE, Case(20_000, 48, 48)),
    "prefetches_out": (Case(1536, 1536, 12), Case(1200, 1800, 96)),
    "few_rows": (
        Case(6, 3000, 2560),
        Case(14, 3000, 2560),
        Case(26, 3000, 2560),
        Case(8, 3000, 2560, "float16"),
    ),
    "most_rows_to_prefetch": _SOME_ROWS,
    "least_prefetched_depth": _SOME_ROWS[:2],
    "prefetched_b_bytes": _SOME_ROWS[:2],
    "stream_depth": (Case(1, 3000, 5000), Case(2, 4096, 3072)),
    "prefetched_stream_depth": (Case(5, 3000, 5000), Case(12, 3000, 2560)),
    "conflicting_stream_depth": (Case(5, 4096, 3072), Case(12, 4096, 3072)),
    "weights_strip_rows": (
        Case(384, 1536, 2048, trans_b=True, weights="Q4_0", precision="fast"),
        Case(192, 2048, 1024, trans_b=True, weights="Q8_0", precision="fast"),
    ),
    "thread_cycles": (Case(56, 56, 56), Case(80, 96, 88), Case(160, 144, 152), Case(1, 640, 512)),
    "gemv_rows": tuple(Case(rows, 3072, 2048, trans_b=True) for rows in (2, 4, 8)),
    "rows_without_matrix_units": tuple(
        Case(rows, 3072, 2048, "float16", trans_b=True) for rows in (2, 4, 8)
    ),
    "threads_per_unit": (
        Case(1, 3072, 2048, trans_b=True),
        Case(1, 3072, 2048, trans_b=True, weights="Q4_0"),
    ),
}


def choose(name: str, profile: Profile, stopwatch: Stopwatch) -> Profile:
    usual = stopwatch.built_in().numbers[name]
    others = (choices.CPU_THRESHOLDS | choices.GPU_THRESHOLDS)[name]
    rivals = {}
    for value in dict.fromkeys((usual, *others)):
        stopwatch.use(rival := profile.with_numbers(**{name: value}))
        try:
            for case in _CASES[name]:
                stopwatch.mind_the_time()
                stopwatch.product(case).check()
            rivals[value] = rival
        except WrongResult as error:
            stopwatch.report(f"Dropped {name} = {value:g}: {error}")
    if not rivals:
        raise WrongResult(f"every value of {name} gives a wrong result")
    times = stopwatch.race(list(rivals.values()), _CASES[name], rounds=7)
    scores = dict(zip(rivals, map(statistics.geometric_mean, times), strict=True))
    return rivals[
        min(scores, key=lambda value: scores[value] / (LEAST_GAIN if value == usual else 1))
    ]

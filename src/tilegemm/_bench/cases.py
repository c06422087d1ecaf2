"""The shapes that are measured."""

import math
import random
from typing import Literal, NamedTuple


class Case(NamedTuple):
    m: int
    n: int
    k: int
    dtype: str = "float32"
    batch: int = 1
    trans_b: bool = False
    weights: str = "plain"  # Or "packed", or the name of a format.
    precision: Literal["full", "fast"] = "full"
    bias_gelu: bool = False
    # On a GPU: many calls and one wait, a wait after each, each result feeding the next call, or
    # arrays that start and end on the host.
    style: Literal["queued", "waited", "chained", "host"] = "queued"

    @property
    def label(self) -> str:
        words = [f"{self.batch} of"] * (self.batch > 1)
        words.append(f"{self.m}x{self.n}x{self.k}{'T' * self.trans_b}")
        words += [self.dtype] * (self.dtype != "float32")
        words += [self.weights] * (self.weights != "plain")
        words += ["fast"] * (self.precision == "fast") + ["bias+GELU"] * self.bias_gelu
        words += [self.style] * (self.style != "queued")
        return " ".join(words)

    @property
    def is_quantized(self) -> bool:
        return self.weights not in ("plain", "packed")

    @property
    def needs(self) -> str:
        return "ml_dtypes" if self.dtype == "bfloat16" else "numpy"

    @property
    def operations(self) -> int:
        """Real multiplications and additions."""
        return (8 if "complex" in self.dtype else 2) * self.batch * self.m * self.n * self.k


def _cube(side: int, dtype: str = "float32") -> Case:
    return Case(side, side, side, dtype)


def _random_cases(largest: int, most_work: float, count: int = 40) -> list[Case]:
    """Sides are log-uniform, and a third of them are a power of two or just past one."""
    rng = random.Random(1)

    def side() -> int:
        exponent = rng.uniform(0, math.log2(largest))
        return 2 ** round(exponent) + rng.randrange(2) if rng.random() < 1 / 3 else int(2**exponent)

    cases: list[Case] = []
    while len(cases) < count:
        dtype = rng.choice(["float32", "float32", "float64"])
        case = Case(side(), side(), side(), dtype, trans_b=rng.random() < 0.4)
        if most_work / 1e6 <= case.operations <= most_work:
            cases.append(case)
    return cases


def _quantized(
    formats: tuple[str, ...], rows: tuple[int, ...], precision: Literal["full", "fast"]
) -> list[Case]:
    return [
        Case(m, 4096, 4096, trans_b=True, weights=format, precision=precision)
        for m in rows
        for format in formats
    ]


def _quantized_on_gpu(formats: tuple[str, ...], rows: tuple[int, ...]) -> list[Case]:
    return [c._replace(n=14336, dtype="float16") for c in _quantized(formats, rows, "full")]


_COMMON_FORMATS = ("Q4_0", "Q4_K", "Q5_0", "Q5_K", "Q6_K", "Q8_0")
_OTHER_FORMATS = ("Q2_K", "Q3_K", "MXFP4", "IQ4_XS", "IQ4_NL", "Q4_1", "Q5_1")
_CPU_TYPES = ("float16", "bfloat16", "int8", "int32", "int64", "complex64", "complex128")
CPU_GROUPS = {
    "large": [
        *map(_cube, (256, 512, 1024)),
        Case(1024, 1024, 1024, trans_b=True),
        Case(1025, 1023, 1021),
        _cube(2048),
        _cube(512, "float64"),
        _cube(2048, "float64"),
    ],
    "small": [*map(_cube, (4, 16, 32, 64, 128)), _cube(8, "float64")],
    "skinny": [
        Case(1, 4096, 4096),
        Case(1, 4096, 4096, trans_b=True),
        Case(4, 4096, 4096, trans_b=True),
        Case(16, 4096, 4096),
        Case(128, 3072, 768),
        Case(64, 64, 100_000),
        Case(100_000, 32, 32),
        Case(2048, 2048, 16),
    ],
    "batched": [
        Case(4, 4, 4, batch=10_000),
        Case(16, 16, 16, batch=2000),
        Case(128, 128, 64, batch=96, trans_b=True),
    ],
    "types": [_cube(512, dtype) for dtype in _CPU_TYPES],
    "weights": [
        *_quantized(_COMMON_FORMATS, (1, 256), "full"),
        *_quantized(_COMMON_FORMATS, (1, 8, 32, 128, 512), "fast"),
        Case(256, 4096, 4096, trans_b=True),
    ],
    "formats": [
        *_quantized(_OTHER_FORMATS, (1, 256), "full"),
        *_quantized(_OTHER_FORMATS, (1, 128), "fast"),
    ],
    "packed": [Case(rows, 4096, 4096, weights="packed") for rows in (1, 16, 256)],
    "epilogue": [Case(1024, 3072, 768), Case(1024, 3072, 768, bias_gelu=True)],
    "huge": [_cube(4096, dtype) for dtype in ("float32", "bfloat16", "int8")],
    "random": _random_cases(8192, 2e10),
}
DEFAULT_CPU_GROUPS = ("large", "small", "skinny", "batched", "types", "programs")

_GPU_TYPES = ("float32", "float16", "bfloat16", "int8", "float64")
GPU_GROUPS = {
    "large": [
        # Matrix units want int8 weights transposed.
        *(
            Case(side, side, side, dtype, trans_b=dtype == "int8")
            for dtype in _GPU_TYPES
            for side in (1024, 4096)
        ),
        *(Case(side, side, side, "float16", trans_b=True) for side in (2048, 4096, 8192)),
        Case(4096, 4096, 4096, "bfloat16", trans_b=True),
        Case(5120, 5120, 5120, "int8", trans_b=True),
        Case(2048, 2048, 2048, "complex128", trans_b=True),
        Case(700, 700, 700, trans_b=True),
        Case(4096, 4096, 4096, trans_b=True),
        Case(4097, 4095, 4093),
        Case(4097, 4095, 4093, "float16"),
        Case(4096, 4096, 4096, precision="fast"),
    ],
    "skinny": [
        *(Case(rows, 14336, 4096, "float16", trans_b=True) for rows in (1, 2, 8, 16, 512)),
        *(Case(rows, 14336, 4096, "float16", weights="packed") for rows in (2, 32, 64, 512)),
        Case(128, 3072, 768, trans_b=True),
        Case(4096, 4096, 64, "float16", trans_b=True),
        Case(1, 14336, 4096, "float16"),
        Case(64, 64, 1_000_000),
    ],
    "weights": [
        *_quantized_on_gpu(_COMMON_FORMATS, (1,)),
        *_quantized_on_gpu(("Q4_0", "Q4_K", "Q8_0"), (4, 16, 64, 512)),
        Case(512, 14336, 4096, "float16", trans_b=True, weights="Q4_K", precision="fast"),
        *(Case(512, 14336, 4096, trans_b=True, weights=format) for format in ("Q4_K", "Q8_0")),
    ],
    "formats": _quantized_on_gpu(_OTHER_FORMATS, (1, 64)),
    "batched": [
        Case(*sides, dtype, batch=batch, trans_b=batch == 96)
        for dtype in ("float32", "float16")
        for batch, sides in ((96, (512, 512, 64)), (4096, (64, 64, 64)), (100_000, (8, 8, 8)))
    ],
    "overhead": [
        Case(64, 64, 64, style="waited"),
        Case(64, 64, 64, style="chained"),
        Case(4096, 4096, 4096, style="host"),
    ],
    "random": _random_cases(16384, 2e11),
}
DEFAULT_GPU_GROUPS = ("large", "skinny", "weights", "batched", "overhead")

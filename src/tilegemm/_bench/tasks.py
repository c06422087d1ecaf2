"""Work that a shape alone does not describe: programs, contractions and odd inputs."""

import dataclasses
import functools
import importlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm._bench import programs

_Run = Callable[[], Any]
_Rng = np.random.Generator


class Calls(NamedTuple):
    """A library's own way to do each thing."""

    name: str
    load: Callable[[NDArray[Any]], Any]
    matmul: Callable[[Any, Any], Any]
    einsum: Callable[..., Any]
    device: str = "cpu"


class Task(NamedTuple):
    label: str
    set_up: Callable[[_Rng, Calls], _Run | list[_Run]]
    """It must pickle, to reach the processes that time it. Of several ways, the fastest counts."""
    peers: tuple[str, ...] = ("NumPy", "PyTorch")
    needs: str = "numpy"
    is_program: bool = False
    reference: Callable[[_Rng], NDArray[Any]] | None = None
    """The last elements of the right result. By default, all that `set_up` gives with NumPy."""
    error_limit: float | None = None
    operations: float = 0
    """Roughly, if it may be too many for a software device."""

    def ways(self, rng: _Rng, calls: Calls) -> list[_Run]:
        runs = self.set_up(rng, calls)
        return runs if isinstance(runs, list) else [runs]


def _random(rng: _Rng, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.ones(shape, bool)
    values = rng.standard_normal(shape) if kind in "fc" else rng.integers(-1, 2, shape)
    return np.asarray(values + 1j * rng.standard_normal(shape) if kind == "c" else values, dtype)


def _operand(rng: _Rng, shape: tuple[int, ...], dtype: str, layout: str) -> NDArray[Any]:
    if layout == "gaps":
        return _random(rng, (*shape[:-1], 2 * shape[-1]), dtype)[..., ::2]
    return np.asarray(_random(rng, shape, dtype), order="F" if layout == "F" else "C")


@dataclasses.dataclass
class _Product:
    a: tuple[int, ...]
    b: tuple[int, ...]
    dtype: str = "f8"
    b_dtype: str = ""
    layouts: tuple[str, str] = ("C", "C")

    def __call__(self, rng: _Rng, calls: Calls) -> _Run:
        a = calls.load(_operand(rng, self.a, self.dtype, self.layouts[0]))
        b = calls.load(_operand(rng, self.b, self.b_dtype or self.dtype, self.layouts[1]))
        return functools.partial(calls.matmul, a, b)

    def task(self) -> Task:
        sides = zip(
            (self.a, self.b), (self.dtype, self.b_dtype or self.dtype), self.layouts, strict=True
        )
        words = [
            f"{'x'.join(map(str, shape))} {dtype}" + f" {layout}" * (layout != "C")
            for shape, dtype, layout in sides
        ]
        return Task(" @ ".join(words), self)


def _program(program: Callable[[_Rng], _Run], rng: _Rng, _: Calls) -> _Run:
    return program(rng)


def _gram(rows: int, cols: int, dtype: str, rng: _Rng, calls: Calls) -> _Run:
    x = calls.load(_random(rng, (rows, cols), dtype))
    return functools.partial(calls.matmul, x.T, x)


def _einsum(text: str, lengths: dict[str, int], dtype: str, rng: _Rng, calls: Calls) -> _Run:
    words = text.partition("->")[0].split(",")
    arrays = [_random(rng, tuple(map(lengths.__getitem__, word)), dtype) for word in words]
    return functools.partial(calls.einsum, text, *map(calls.load, arrays))


def _after_numpy(rng: _Rng, calls: Calls) -> _Run:
    v, x = rng.standard_normal(100_000), rng.standard_normal((600, 600))
    return lambda: (v @ v, calls.matmul(x, x))[1]


def _wrapping_int16(rng: _Rng, calls: Calls) -> _Run:
    matmul = tilegemm.matmul if calls.name == "tilegemm" else calls.matmul
    return functools.partial(matmul, *map(calls.load, _random(rng, (2, 100_000), "i2")))


def _rank_one_update(rng: _Rng, calls: Calls) -> _Run:
    u, v, total = (calls.load(rng.random(shape)) for shape in ((1000, 1), (1, 1000), (1000, 1000)))
    if calls.name == "tilegemm":
        return lambda: tilegemm.gemm(u, v, c=total, out=total)
    if calls.name == "PyTorch":
        return lambda: total.addmm_(u, v)
    return lambda: np.add(total, u * v, out=total)


def _frame(rows: int, types: tuple[str, ...], rng: _Rng, calls: Calls) -> _Run:
    frame = importlib.import_module("pandas").DataFrame(rng.integers(9, size=(rows, 12)))
    frame = frame.astype({column: types[column % len(types)] for column in frame}).copy()
    w = rng.standard_normal(12)
    if calls.name == "tilegemm":
        return lambda: calls.matmul(frame, w)
    return lambda: frame.to_numpy(float) @ w


def _tensors(rng: _Rng, calls: Calls) -> _Run:
    a, b = importlib.import_module("torch").from_numpy(rng.standard_normal((2, 8, 8)))
    return functools.partial(calls.matmul, a, b)


def _packed(
    left: tuple[int, ...], right: tuple[int, ...], side: int, rng: _Rng, calls: Calls
) -> _Run:
    arrays = [calls.load(rng.standard_normal(shape)) for shape in (left, right)]
    if calls.name == "tilegemm":
        arrays[side] = tilegemm.pack(arrays[side])
    return functools.partial(calls.matmul, *arrays)


def _sweep(count: int) -> list[Task]:
    """Vectors, tiny batches, complex and mixed types, and odd strides."""
    rng = np.random.default_rng(2)
    tasks: list[Task] = []
    while len(tasks) < count:
        is_batch = rng.random() < 0.35
        m, n, k = (int(2 ** rng.uniform(0, 5.5 if is_batch else 13)) for _ in "mnk")
        batch = (int(2 ** rng.uniform(1, 16)),) * is_batch
        a = (k,) if rng.random() < 0.15 else (*batch, m, k)
        b = (k,) if rng.random() < 0.15 else (*batch[: rng.random() < 0.7], k, n)
        work = max(math.prod(a) * (n if b[1:] else 1), math.prod(b) * (m if a[1:] else 1))
        if work > 2e8 or max(math.prod(a), math.prod(b), math.prod(batch) * m * n) > 4e6:
            continue
        types = [str(name) for name in rng.choice(["f4", "f8", "f8", "c8", "c16"], 2)]
        first, second = (str(name) for name in rng.choice(["C", "C", "C", "F", "gaps"], 2))
        mixed = types[1] if rng.random() < 0.2 else ""
        tasks.append(_Product(a, b, types[0], mixed, (first, second)).task())
    return tasks


_ORBITALS = dict.fromkeys("ijkl", 12) | dict.fromkeys("abcd", 48) | dict.fromkeys("pqrs", 48)
_ATTENTION = {"b": 4, "h": 8, "t": 256, "s": 256, "d": 64, "e": 512}
_CONTRACTIONS = [
    *(
        (text, _ORBITALS, "f8")
        for text in (
            "abcd,ijcd->ijab",
            "kbcj,ikac->ijab",
            "klij,klab->ijab",
            "ikcd,akcd->ia",
            "klcd,ikac,jlbd->ijab",
            "pqrs,rs->pq",
            "prqs,rs->pq",
            "pqrs,pi,qa,rj,sb->iajb",
        )
    ),
    *(
        (text, _ATTENTION, "f4")
        for text in ("bthd,bshd->bhts", "bhts,bshd->bthd", "bte,ehd->bhtd", "bhd,bshd->bhs")
    ),
]

_AWKWARD_PRODUCTS = [
    _Product((10_000,), (10_000,), "c16"),
    _Product((1_000_000,), (1_000_000,), "c8"),
    _Product((1000,), (1000, 1000), "c16"),
    _Product((800, 800), (800, 800), "f8", "c16"),
    _Product((800, 800), (800, 800), "c16", "f8"),
    _Product((100_000, 2, 2), (100_000, 2, 2), "c16"),
    _Product((2, 2), (131_072, 2, 4), "c16"),
    _Product((10_000,), (10_000,)),
    _Product((1_000_000,), (1_000_000, 3)),
    *(_Product((100_000, side, side), (100_000, side, 1)) for side in (2, 3, 8)),
    *(_Product((100_000, 1, k), (100_000, k, 1)) for k in (3, 50)),
    _Product((20_000, 4, 4), (20_000, 4, 4), layouts=("F", "F")),
    _Product((1_000_000,), (1_000_000,), "?"),
    _Product((200, 200), (200, 200), ">f8"),
    _Product((1000, 1000), (1000,), ">f8"),
]

_partial = functools.partial
GROUPS = {
    "programs": [
        Task(
            program.__name__.replace("_", " "),
            _partial(_program, program),
            ("NumPy",),
            "sklearn" if program in programs.WITH_SCIKIT_LEARN else "numpy",
            is_program=True,
        )
        for program in programs.PROGRAMS
    ],
    "gram": [
        Task(f"x.T @ x, {rows}x{cols} {dtype}", _partial(_gram, rows, cols, dtype))
        for dtype in ("f8", "c16")
        for rows, cols in ((5000, 100), (300, 300), (2000, 700), (1500, 2000))
    ],
    "einsum": [Task(row[0], _partial(_einsum, *row), ("NumPy",)) for row in _CONTRACTIONS],
    "awkward": [
        *(product.task() for product in _AWKWARD_PRODUCTS),
        # gemm widens these sums where the peers let them wrap, as matmul does.
        _Product((100_000,), (100_000,), "i2").task()._replace(peers=("NumPy",)),
        Task("the same, wrapping", _wrapping_int16),
        Task("600x600x600 after NumPy's v @ v", _after_numpy, ("NumPy",)),
        Task("rank-one update", _rank_one_update),
        *(
            Task(f"pandas, {name}", _partial(_frame, rows, types), ("NumPy",), "pandas")
            for name, rows, types in (
                ("small", 100, ("f8",)),
                ("mixed", 100_000, ("f8", "i8", "bool")),
                ("nullable", 100_000, ("Float64", "Int64")),
            )
        ),
        Task("8x8x8 tensors", _tensors, ("PyTorch",), "torch"),
        Task("packed 2000x2000 @ 2000", _partial(_packed, (2000, 2000), (2000,), 0)),
        Task("packed 1000x1000 @ 1000x64", _partial(_packed, (1000, 1000), (1000, 64), 0)),
        Task("2000x2000 @ packed 2000x1", _partial(_packed, (2000, 2000), (2000, 1), 1)),
    ],
    "sweep": _sweep(500),
}

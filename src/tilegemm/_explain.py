"""Shows how a call would run."""

from typing import Any, NamedTuple

import numpy as np

from tilegemm import _tilegemm


class Plan(NamedTuple):
    """How `gemm` would run a call. Sizes are M, N, K of the problem as the kernel sees it."""

    device: str
    kernel: str
    """Starts with the instruction set on the CPU, and with the family on a GPU."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    accumulator: np.dtype[Any]
    tile: tuple[int, ...]
    """The kernel's innermost step."""
    block: tuple[int, ...]
    """One task on the CPU, or one dispatch on a GPU."""
    slices: int
    """Parts of K that are summed side by side."""
    threads: int
    """CPU threads, or threads in a workgroup."""
    transposed: bool
    """Whether the product is computed as ``(b.T @ a.T).T``."""
    copies: tuple[str, ...]
    mirrored: bool
    """Whether only one triangle of a symmetric or Hermitian result is computed."""

    def __repr__(self) -> str:
        shown = self._asdict() | {
            "tile": " x ".join(map(str, self.tile)),
            "block": " x ".join(map(str, self.block)),
            "copies": "; ".join(self.copies) or "none",
        }
        return "\n".join(f"{field:<12}{value}" for field, value in shown.items())


def explain(a: Any, b: Any, **options: Any) -> Plan:
    """The plan that ``gemm(a, b, **options)`` would run. Nothing is computed.

    >>> plan = tilegemm.explain(numpy.ones((2, 3), "int8"), numpy.ones(3, "int8"))
    >>> plan.device, plan.shape, plan.dtype
    ('cpu', (2,), dtype('int32'))
    """
    fields = _tilegemm.explain(a, b, **options)
    for sequence in ("shape", "tile", "block", "copies"):
        fields[sequence] = tuple(fields[sequence])
    return Plan(**fields)

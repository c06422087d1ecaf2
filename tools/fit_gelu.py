"""Fits the polynomials behind GELU and writes them out for C++ and GLSL. Needs mpmath.

With t = |x| and q = (t - 4) / (t + 4), the normal distribution's tail is
exp(-t*t/2) * P(q) / (t + 4). P is smooth and nearly flat, so one polynomial keeps its relative
accuracy all the way out to where the tail underflows.
"""

from pathlib import Path

import mpmath as mp

CENTRE = 4
# Bits of the type, number of terms, and the t past which the tail is zero.
FITS = ((32, 10, 16), (64, 23, 40))
OUTPUT = Path(__file__).parents[1] / "src/lists/gelu_tail.inc"


def scaled_tail(q: mp.mpf) -> mp.mpf:
    t = CENTRE * (1 + q) / (1 - q)
    return mp.ncdf(-t) * mp.exp(t * t / 2) * (t + CENTRE)


def macro(bits: int, terms: int, limit: int) -> str:
    last = mp.mpf(limit - CENTRE) / (limit + CENTRE)
    coefficients, error = mp.chebyfit(scaled_tail, [-1, last], terms, error=True)
    lines = [f"// Off by at most {float(error):.1e}.\n#define GELU_TAIL_FLOAT{bits}(TERM)"]
    lines += [f"TERM({float(c)!r}, {float(c)!r}{'LF' * (bits == 64)})" for c in coefficients]
    return " \\\n  ".join(lines)


def main() -> None:
    mp.mp.dps = 60
    parts = ["// Written by tools/fit_gelu.py. Highest power first, as C++ and as GLSL spell it."]
    OUTPUT.write_text("\n\n".join(parts + [macro(*fit) for fit in FITS]) + "\n")


if __name__ == "__main__":
    main()

"""Fits the polynomials behind GELU and writes them out for C++ and GLSL. Needs mpmath.

With t = |x| and q = (t - 4) / (t + 4), the normal distribution's tail is
exp(-t*t/2) * P(q) / (t + 4). P is smooth and nearly flat, so one polynomial keeps its relative
accuracy all the way out to where the tail underflows.
"""

from pathlib import Path

import mpmath as mp

ROOT = Path(__file__).parents[1]
CENTRE = 4
# Bits of the type, number of terms, and the t past which the tail is zero.
FITS = ((32, 10, 16), (64, 23, 40))
# Each file, and what marks a float64 literal in its language.
OUTPUTS = (("src/cpp/cpu/kernels/gelu_tail.inc", ""), ("shaders/include/gelu_tail.inc", "LF"))


def scaled_tail(q: mp.mpf) -> mp.mpf:
    t = CENTRE * (1 + q) / (1 - q)
    return mp.ncdf(-t) * mp.exp(t * t / 2) * (t + CENTRE)


def macro(bits: int, terms: int, limit: int, suffix: str) -> str:
    last = mp.mpf(limit - CENTRE) / (limit + CENTRE)
    coefficients, error = mp.chebyfit(scaled_tail, [-1, last], terms, error=True)
    lines = [f"// Off by at most {float(error):.1e}.\n#define GELU_TAIL_FLOAT{bits}(TERM)"]
    lines += [f"TERM({float(c)!r}{suffix if bits == 64 else ''})" for c in coefficients]
    return " \\\n  ".join(lines)


def main() -> None:
    mp.mp.dps = 60
    for path, suffix in OUTPUTS:
        parts = ["// Written by tools/fit_gelu.py. Highest power first."]
        parts += [macro(*fit, suffix) for fit in FITS]
        (ROOT / path).write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    main()

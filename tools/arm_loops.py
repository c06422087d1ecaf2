"""Estimates how busy the main loops of the Arm kernels keep a core's multipliers, with llvm-mca.

A loop's share is the time of its multiply-adds at their issue rate, over that of the whole loop.
It fails if a loop touches the stack, or falls short of its least share.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CORES = ("neoverse-n2", "neoverse-v2")


class Kernel(NamedTuple):
    name: str
    file: str
    function: str
    """A pattern for the name of its largest tile."""
    instruction: str
    least_share: float = 0.85


_FULL_TILE = r"OuterProductTile<.*{}.*PlainReader.*, {}, 4, false, 1>::run"
KERNELS = (
    Kernel("f32", "neon", _FULL_TILE.format("PlainLanes<[^<]*float", 5), "fmla"),
    Kernel("f64", "neon", _FULL_TILE.format("PlainLanes<[^<]*double", 5), "fmla"),
    Kernel("c64", "neon", _FULL_TILE.format("ComplexLanes<[^<]*float[^>]*2>", 2), "fmla"),
    Kernel("c128", "neon", _FULL_TILE.format("ComplexLanes<[^<]*double[^>]*2>", 2), "fmla"),
    Kernel("i8x4", "neon_dot", _FULL_TILE.format("ByteQuads", 5), "sdot"),
    Kernel("i8x8_squares", "neon_i8mm", r"multiply_tile<3>", "smmla"),
    Kernel("bf16x2", "neon_bf16", _FULL_TILE.format("Bfloat16Pairs", 5), "bfdot"),
    # Each run of eight dot products is then converted, scaled and added, on the same pipes.
    Kernel("q8x4", "neon_dot", r"true> ?>::add_tile<.*Unpacked<1, false>, 5>", "sdot", 0.5),
    Kernel(
        "q8x8_squares", "neon_i8mm", r"true> ?>::add_tile<.*Unpacked<1, false>, 6>", "smmla", 0.3
    ),
)


def loops_of(listing: str, function: str) -> Iterator[list[str]]:
    """The instructions of each loop that has no branch but its last."""
    for heading, body in re.findall(r"^\w+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        if not re.search(function, heading):
            continue
        lines = [(int(at, 16), text) for at, text in re.findall(r"(\w+): +\t(.*)", body)]
        run: list[tuple[int, str]] = []
        for address, text in lines:
            branch = re.match(r"(?:b|b\.\w+|[ct]bn?z)\t.*?0x(\w+) <", text)
            if not branch:
                run.append((address, text.partition("//")[0]))
                continue
            if run and run[0][0] <= (target := int(branch[1], 16)) <= address:
                yield [text for at, text in run if at >= target]
            run = []


def summary(tools: Path, core: str, instructions: list[str]) -> dict[str, float]:
    command = [f"{tools}/llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=200", "-json"]
    printed = subprocess.check_output(command, input="\n".join(instructions), text=True)
    return dict(json.loads(printed)["CodeRegions"][0]["SummaryView"])


def share_of(products: list[str], loop: list[str], tools: Path, core: str) -> float:
    whole = summary(tools, core, loop)
    return (
        summary(tools, core, products)["BlockRThroughput"]
        * whole["Iterations"]
        / whole["TotalCycles"]
    )


def check(kernel: Kernel, build: Path, tools: Path) -> bool:
    [compiled] = build.rglob(f"{kernel.file}.cpp.o")
    command = [f"{tools}/llvm-objdump", "-dC", "--no-show-raw-insn", str(compiled)]

    def products_in(loop: list[str]) -> list[str]:
        return [text for text in loop if text.startswith(kernel.instruction)]

    loops = loops_of(subprocess.check_output(command, text=True), kernel.function)
    loop = max(loops, key=lambda loop: len(products_in(loop)))
    spills = sum("[sp" in text for text in loop)
    shares = [share_of(products_in(loop), loop, tools, core) for core in CORES]
    by_core = ", ".join(f"{core} {share:.0%}" for core, share in zip(CORES, shares, strict=True))
    counts = f"{len(products_in(loop))} of {len(loop)} instructions, {spills} spills"
    print(f"{kernel.name}: {counts}; {by_core}")
    return spills == 0 and min(shares) >= kernel.least_share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of a build for Arm")
    parser.add_argument("tools", type=Path, help="the folder of llvm-mca and llvm-objdump")
    arguments = parser.parse_args()
    failed = [k.name for k in KERNELS if not check(k, arguments.build, arguments.tools)]
    sys.exit(f"too slow, or spilling: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

"""Installs conda-forge packages in a folder, for the tools and drivers that PyPI lacks."""

import argparse
import asyncio
import os
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    virtual_packages = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual_packages)
    await rattler.install(records, prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    arguments = parser.parse_args()
    asyncio.run(install(arguments.prefix.resolve(), arguments.specs))
    (arguments.prefix / "complete").touch()
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()

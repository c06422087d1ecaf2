"""`tilegemm run`: another program, unchanged, under accelerate()."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def run(python_arguments: list[str], *, reports: bool) -> NoReturn:
    """Becomes a fresh interpreter, so that the program starts exactly as it would without us.

    Python imports the `sitecustomize` of our startup folder by itself, as do the interpreters that
    the program starts in its turn.
    """
    folders = [str(Path(__file__).parent / "startup"), os.environ.get("PYTHONPATH", "")]
    settings = {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "TILEGEMM_RUN_PREFIX": sys.prefix,
        "TILEGEMM_RUN_REPORTER": str(os.getpid()) if reports else "",
    }
    os.execve(sys.executable, [sys.executable, *python_arguments], os.environ | settings)

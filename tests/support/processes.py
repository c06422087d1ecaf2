"""Runs a program in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap

PRELUDE = "import os, sys, threading, time\nimport numpy as np\nimport tilegemm as tg\n"


def run_python(program, *, prelude=PRELUDE, launcher=(), **environment):
    """Gives what it printed. It must end with status 0 and nothing on standard error."""
    done = subprocess.run(
        [*launcher, sys.executable, "-c", prelude + textwrap.dedent(program)],
        env={
            name: value
            for name, value in (os.environ | environment).items()
            if value or name.endswith("_DIR")
        },
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, ""), f"status {done.returncode}: {done.stderr}"
    return done.stdout.strip()


def run_command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tilegemm", *arguments],
        capture_output=True,
        encoding="utf-8",
        check=False,
    )

"""Writes a file that other processes may be reading, or writing too."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Whatever interrupts it, the file is either as it was or complete."""
    draft = path.with_suffix(f".{os.getpid()}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

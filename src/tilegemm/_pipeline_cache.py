"""Keeps a GPU's compiled shaders from one run to the next. Whatever fails here only costs time."""

import contextlib
import os
import zlib
from pathlib import Path

from tilegemm._version import __version__

# Past this the cache starts afresh, because drivers cannot drop part of one.
_MOST_BYTES = 128 * 2**20


def _path(name: str) -> Path | None:
    import platformdirs  # It would add a third to the time of our own import.

    folder = os.environ.get("TILEGEMM_CACHE_DIR", platformdirs.user_cache_dir("tilegemm", False))
    return Path(folder, f"shaders-{__version__}-{name}.bin") if folder else None


def _checksum(data: bytes) -> bytes:
    """Some drivers crash on a damaged cache."""
    return zlib.crc32(data).to_bytes(4, "little")


def read(name: str) -> bytes:
    with contextlib.suppress(OSError):
        if path := _path(name):
            stored = path.read_bytes()
            return stored[4:] if stored[:4] == _checksum(stored[4:]) else b""
    return b""


def write(name: str, data: bytes) -> None:
    path = _path(name)
    if path is None:
        return
    # Another process may be reading the file, or writing it too.
    draft = path.with_suffix(f".{os.getpid()}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(data) + data if len(data) <= _MOST_BYTES else b"")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

"""Keeps a GPU's compiled shaders from one run to the next. Whatever fails here only costs time."""

import contextlib
import os
import zlib
from pathlib import Path

import platformdirs

from tilegemm import _files
from tilegemm._version import __version__

# Past this the cache starts afresh, because drivers cannot drop part of one.
_MOST_BYTES = 128 * 2**20


def _path(name: str) -> Path | None:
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
    with contextlib.suppress(OSError):
        if path := _path(name):
            _files.write_whole(path, _checksum(data) + data if len(data) <= _MOST_BYTES else b"")

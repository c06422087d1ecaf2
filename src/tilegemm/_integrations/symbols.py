"""Finds functions in a loaded library, also those that it does not export."""

import contextlib
import ctypes
from collections.abc import Sequence

import numpy as np

# The parts of a 64-bit ELF file that lead to its table of symbols.
_HEADER = np.dtype(
    {"names": ["start", "sections", "count"], "formats": ["S5", "u8", "u2"], "offsets": [0, 40, 60]}
)
_SECTION = np.dtype(
    {
        "names": ["kind", "offset", "size", "link"],
        "formats": ["u4", "u8", "u8", "u4"],
        "offsets": [4, 24, 32, 40],
        "itemsize": 64,
    }
)
_SYMBOL = np.dtype([("name", "u4"), ("kind", "u4"), ("address", "u8"), ("size", "u8")])
_SYMBOL_TABLE = 2


def addresses(library: ctypes.CDLL, names: Sequence[str], exported: Sequence[str]) -> list[int]:
    """Those of all the names, or none. The library must export one of `exported`."""
    if all(hasattr(library, name) for name in names):
        return [_exported_address(library, name) for name in names]
    for anchor in (name for name in exported if hasattr(library, name)):
        address = _exported_address(library, anchor)
        # There is no such file outside Linux, and no such symbol in a stripped library.
        with contextlib.suppress(OSError, LookupError):
            in_file, *others = _addresses_in_file(_file_mapped_at(address), [anchor, *names])
            return [address - in_file + other for other in others]
    return []


def _exported_address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0


def _file_mapped_at(address: int) -> str:
    """If the file has been replaced since, the name is marked so that it cannot be opened."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        for line in maps:
            start, end = (int(word, 16) for word in line.split()[0].split("-"))
            if start <= address < end:
                return line.rstrip("\n").split(maxsplit=5)[5]
    raise LookupError(address)


def _addresses_in_file(path: str, names: list[str]) -> list[int]:
    header = np.fromfile(path, _HEADER, 1)[0]
    if header["start"] != b"\x7fELF\x02":
        raise LookupError(path)
    sections = np.fromfile(path, _SECTION, int(header["count"]), offset=int(header["sections"]))
    table = sections[sections["kind"] == _SYMBOL_TABLE][0]
    count = int(table["size"]) // _SYMBOL.itemsize
    symbols = np.fromfile(path, _SYMBOL, count, offset=int(table["offset"]))
    strings = sections[table["link"]]
    text = np.fromfile(path, "u1", int(strings["size"]), offset=int(strings["offset"])).tobytes()
    starts = (text.find(b"\0%s\0" % name.encode()) + 1 or -1 for name in names)
    return [int(symbols[symbols["name"] == start][0]["address"]) for start in starts]

"""The formats of quantised weights, as the native code lists them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from tilegemm import _tilegemm


class Format(NamedTuple):
    number: int
    name: str
    length: int  # The weights in one of GGUF's blocks, and its bytes.
    block_bytes: int
    scale_dtype: np.dtype[Any]
    has_offsets: bool
    can_be_encoded: bool
    block_words: int  # In our layout, from one word of scales to the next.

    def row_bytes(self, cols: int) -> int:
        return -(-cols // self.length) * self.block_bytes


_ALL = [Format(**fields) for fields in _tilegemm.describe_formats()]
BY_NAME_AND_SCALE = {(format.name, format.scale_dtype.name): format for format in _ALL}
# The first of each name is GGUF's.
IN_GGUF = {format.name: next(f for f in _ALL if f.name == format.name) for format in _ALL}
WRITTEN = [name for name, format in IN_GGUF.items() if format.can_be_encoded]


def name_of(kind: object) -> str:
    """Of a string, or of one of the ``gguf`` package's types."""
    return str(getattr(kind, "name", kind)).upper()


def find(kind: object, subject: str, limit: str, among: Collection[str] = IN_GGUF) -> Format:
    """`subject` and `limit` start the two halves of the error."""
    if name_of(kind) not in among:
        given = getattr(kind, "name", kind)
        raise ValueError(f"{subject} {given}, and {limit} only {', '.join(among)}")
    return IN_GGUF[name_of(kind)]

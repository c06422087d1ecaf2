"""The ``gguf`` package's reader, with clear errors for files that are cut or damaged."""

from __future__ import annotations

import itertools
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

try:
    import gguf
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("load_gguf needs: pip install 'tilegemm[gguf]'") from error


class _EndOfFileError(Exception):
    pass


class CheckedReader(gguf.GGUFReader):
    """Raises ValueError, without the file's name, for whatever is wrong with it."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> CheckedReader:
        with open(path, "rb") as file:
            if file.read(4) != b"GGUF":
                raise ValueError("it is not a GGUF file, as it does not start with those letters")
        try:
            # Counts in a damaged file can overflow, which the reader then notices.
            with np.errstate(all="ignore"):
                reader = cls(path)
        except _EndOfFileError as error:
            raise ValueError(f"it is cut short or damaged: {error}") from None
        except (ValueError, LookupError, OverflowError, RecursionError) as error:
            raise ValueError(f"it is damaged, or too new for the gguf package: {error}") from None
        if reader.byte_order == "S":
            raise ValueError("it has the other byte order")
        by_place = sorted(reader.tensors, key=lambda t: (t.data_offset, t.n_bytes))
        for tensor, following in itertools.pairwise(by_place):
            if tensor.data_offset + tensor.n_bytes > following.data_offset:
                raise ValueError(f"it is damaged: {tensor.name!r} and {following.name!r} overlap")
        return reader

    def metadata(self) -> dict[str, Any]:
        try:
            return {name: field.contents() for name, field in self.fields.items()}
        except (ValueError, LookupError) as error:
            raise ValueError(f"its metadata is damaged: {error}") from None

    # The reader's own gives empty arrays past the end, so that a damaged count keeps it going until
    # memory runs out. It is also several times slower, which a vocabulary makes count.
    def _get(
        self, offset: int, dtype: DTypeLike, count: int = 1, override_order: Any = None
    ) -> NDArray[Any]:
        kind = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
        end = int(offset) + int(count) * kind.itemsize
        if count < 0 or end > len(self.data):
            raise _EndOfFileError(f"it has {len(self.data)} bytes, and needs at least {end}")
        return np.ndarray(int(count), kind, self.data, int(offset))

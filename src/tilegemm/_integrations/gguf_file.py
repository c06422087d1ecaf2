"""Loads a whole GGUF file."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilegemm import _tilegemm
from tilegemm._arrays.quantized import QuantizedMatrix
from tilegemm._arrays.to_device import to_device
from tilegemm._devices import Device, device_id
from tilegemm._integrations import gguf

_PLAIN_TYPES = {"F16", "BF16", "F32", "F64", "I8", "I16", "I32", "I64"}


class GGUFModel(Mapping[str, Any]):
    """The tensors of a GGUF file by name, in its order. `metadata` has its other keys."""

    __module__ = "tilegemm"

    def __init__(self, tensors: dict[str, Any], metadata: dict[str, Any]) -> None:
        self._tensors = tensors
        self.metadata = metadata

    def __getitem__(self, name: str) -> Any:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"GGUFModel({len(self)} tensors, {len(self.metadata)} keys of metadata)"


def load_gguf(path: str | os.PathLike[str], device: str | Device = "cpu") -> GGUFModel:
    """Loads every tensor of a GGUF file onto a device, as a `QuantizedMatrix` or an array.

    It needs the ``gguf`` extra. The result does not depend on the file staying as it is.
    """
    device = device_id(device)  # A wrong name is no fault of the file's.
    try:
        reader, metadata = _open(path)
        # A type that we cannot read should not cost the wait for all the tensors before it.
        for tensor in reader.tensors:
            if tensor.tensor_type.name not in _PLAIN_TYPES:
                gguf.format_of(tensor)
        tensors = {}
        for tensor in reader.tensors:
            tensors[tensor.name] = to_device(_load(tensor), device)
            _release_pages(reader.data)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    return GGUFModel(tensors, metadata)


def _open(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    from tilegemm._integrations.gguf_reader import CheckedReader

    reader = CheckedReader.open(path)
    metadata = reader.metadata()
    if (count := metadata.get("split.count", 1)) not in (0, 1):
        raise ValueError(
            f"it is one of a split set of {count} files; join them with llama-gguf-split --merge"
        )
    return reader, metadata


def _load(tensor: Any) -> QuantizedMatrix | NDArray[Any]:
    if tensor.tensor_type.name not in _PLAIN_TYPES:
        return QuantizedMatrix.from_gguf(tensor)
    data = tensor.data
    if tensor.tensor_type.name == "BF16":
        import ml_dtypes

        data = data.view(ml_dtypes.bfloat16)
    array = np.empty(data.shape, data.dtype)
    _tilegemm.copy(data, array)
    return array


def _release_pages(mapped: np.memmap[Any, Any]) -> None:
    """The pages that were read would count as this process's memory until the file was closed."""
    if hasattr(mmap, "MADV_DONTNEED"):
        mapping: Any = mapped.base
        mapping.madvise(mmap.MADV_DONTNEED)

"""Quantised weights: blocks of small integers that share a scale."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilegemm import _stored, _tilegemm
from tilegemm._arrays import formats, layout, row_groups, scale_loss
from tilegemm._arrays.aligned import CACHE_LINE
from tilegemm._arrays.device_array import empty
from tilegemm._arrays.formats import Format
from tilegemm._integrations import foreign, gguf
from tilegemm._tilegemm import GROUP_ROWS


class QuantizedMatrix(_tilegemm.QuantizedWeights):
    """A matrix, or a stack of them, in one of GGUF's formats.

    Make one with `quantize`, `from_gguf`, `from_blocks` or `load_gguf`.
    """

    __slots__ = ()
    __module__ = "tilegemm"

    @classmethod
    def from_gguf(cls, tensor: Any) -> QuantizedMatrix:
        """Copies a tensor of a ``gguf.GGUFReader``. Its shape is the reverse of GGUF's."""
        blocks, format, cols = gguf.blocks_of(tensor)
        return cls._from_blocks(blocks, format, cols, f"tensor {tensor.name!r} is")

    @classmethod
    def from_blocks(cls, data: ArrayLike, format: str) -> QuantizedMatrix:
        """Copies a uint8 array that has a row of GGUF's blocks for each row of weights.

        >>> tilegemm.QuantizedMatrix.from_blocks(numpy.zeros((3, 144), "uint8"), "Q4_K")
        QuantizedMatrix(shape=(3, 256), format='Q4_K', device='cpu')
        """
        found = formats.find(format, "the format is", "tilegemm reads")
        blocks = foreign.as_numpy(data, "data")
        if blocks.dtype != np.uint8:
            raise TypeError(f"data must have the type uint8, not {blocks.dtype}")
        if blocks.ndim == 0 or blocks.shape[-1] % found.block_bytes:
            raise ValueError(
                f"data has shape {blocks.shape}, but its rows must be whole blocks of "
                f"{found.name}, {found.block_bytes} bytes each"
            )
        return cls._from_blocks(blocks, found, blocks.shape[-1] // found.block_bytes * found.length)

    @classmethod
    def _from_blocks(
        cls, blocks: NDArray[Any], format: Format, cols: int, subject: str = "these weights are"
    ) -> QuantizedMatrix:
        """The last block of a row may hold padding, which `cols` leaves out."""
        rows = blocks.reshape(math.prod(blocks.shape[:-1]), blocks.shape[-1])
        matrix = cls._blank(format, len(rows), rows.shape[1] // format.block_bytes * format.length)
        matrix._fill_from_blocks(rows if rows.strides[1] == 1 else rows.copy())
        return matrix._filled((*blocks.shape[:-1], cols))._checked(subject)

    @classmethod
    def _blank(cls, format: Format, rows: int, cols: int) -> QuantizedMatrix:
        words = row_groups.allocate(rows, _tilegemm.row_words(format.number, cols))
        return cls._of(words, format, (rows, cols), 0, 0, False)

    @classmethod
    def _rounded(cls, weights: NDArray[Any], format: Format) -> QuantizedMatrix:
        """With no checks of the scales."""
        rows = weights.reshape(math.prod(weights.shape[:-1]), weights.shape[-1])
        matrix = cls._blank(format, *rows.shape)
        matrix._fill_by_rounding(rows)
        return matrix._filled(weights.shape)

    def _filled(self, shape: tuple[int, ...]) -> QuantizedMatrix:
        """What a blank matrix becomes once it has been written."""
        row_groups.spare_rows(self._words, len(self))[...] = 0
        return self._of(self._words, self._format, shape, 0, self._find_largest_scale(), False)

    @classmethod
    def _from_words(
        cls, words: NDArray[np.uint32], format: Format, shape: tuple[int, ...]
    ) -> QuantizedMatrix:
        """For stored words, which are copied only if they lie badly."""
        flat = cls._of(words, format, (math.prod(shape[:-1]), shape[-1]), 0, 0, False)
        if words.ctypes.data % CACHE_LINE:
            flat = flat._moved_to("cpu")
        return cls._of(flat._words, format, shape, 0, flat._find_largest_scale(), False)._checked()

    def _checked(self, subject: str = "these weights are") -> QuantizedMatrix:
        if not math.isfinite(self._largest_scale):
            raise ValueError(f"{subject} damaged: a scale is NaN or infinite")
        return self

    def _own_words(self) -> NDArray[np.uint32]:
        """Words that hold no other rows than these."""
        words = row_groups.holding(self._words, self._first_row, self._row_count)
        if self._first_row % GROUP_ROWS or row_groups.spare_rows(words, self._row_count).any():
            words = self._moved_to("cpu")._words
        return words

    def _with_rows(self, words: Any, shape: tuple[int, ...], first: int = 0) -> QuantizedMatrix:
        """`shape` is that before any transpose."""
        return self._of(words, self._format, shape, first, self._largest_scale, self._is_transposed)

    @property
    def _stored_shape(self) -> tuple[int, ...]:
        shape = self.shape
        return (*shape[:-2], shape[-1], shape[-2]) if self._is_transposed else shape

    @property
    def _row_count(self) -> int:
        return math.prod(self._stored_shape[:-1])

    def _moved_to(self, device: str) -> QuantizedMatrix:
        """A copy that starts a group."""
        rows = self._row_count
        words = row_groups.allocate(rows, self._words.shape[1], device)
        row_groups.copy_rows(self._words, self._first_row, words, 0, rows)
        return self._with_rows(words, self._stored_shape)

    def _blocks(self) -> NDArray[np.uint8]:
        """As in GGUF, but with any padding and in any type of scale."""
        if self.device != "cpu" or self._first_row % GROUP_ROWS:
            return self._moved_to("cpu")._blocks()
        *stack, cols = self._stored_shape
        blocks = np.empty((self._row_count, self._format.row_bytes(cols)), np.uint8)
        shape = len(blocks), cols + -cols % self._format.length
        self._of(self._words, self._format, shape, self._first_row, 0, False)._write_blocks(blocks)
        return blocks.reshape(*stack, blocks.shape[1])

    def to_gguf(self) -> NDArray[np.uint8]:
        """GGUF's blocks, as `from_blocks` takes them. float32 scales are rounded to float16."""
        if self._is_transposed:
            raise ValueError("GGUF's blocks run along the last axis; call to_gguf before .T")
        if self.shape[-1] % self._format.length:
            raise ValueError(
                f"GGUF's rows are whole blocks of {self._format.length}, "
                f"but these weights have shape {self.shape}"
            )
        if self._format == formats.IN_GGUF[self.format]:
            return self._blocks()
        blocks = gguf.with_float16_scales(self._blocks())
        stored = self.from_blocks(blocks, self.format)
        if scale_loss.is_possible(stored).any() and scale_loss.is_serious(
            self.dequantize(), stored
        ):
            raise ValueError("the scales are too small for float16, in which GGUF stores them")
        return blocks

    @property
    def format(self) -> str:
        """The name of its type in GGUF."""
        return self._format.name

    @property
    def dtype(self) -> np.dtype[np.float32]:
        return np.dtype(np.float32)

    @property
    def nbytes(self) -> int:
        """The size of its blocks, as a file holds them."""
        return self._row_count * self._format.row_bytes(self._stored_shape[-1])

    @property
    def scale_dtype(self) -> np.dtype[Any]:
        return self._format.scale_dtype

    @property
    def mT(self) -> QuantizedMatrix:
        """A view with the last two axes swapped."""
        place = self._stored_shape, self._first_row, self._largest_scale
        return self._of(self._words, self._format, *place, not self._is_transposed)

    @property
    def T(self) -> QuantizedMatrix:
        """The transposed view of a single matrix."""
        if self.ndim > 2:
            raise ValueError(f"T would reverse all the axes of {self.shape}; use mT")
        return self.mT

    def dequantize(self) -> Any:
        """The weights as float32: a NumPy array, or a DeviceArray if they are on a GPU."""
        if self._is_transposed:
            return self.mT.dequantize().transpose(*range(self.ndim - 2), -1, -2)
        floats = (
            np.empty(self.shape, np.float32)
            if self.device == "cpu"
            else empty(self.shape, np.float32, self.device)
        )
        _tilegemm.copy(self, floats)
        return floats

    @property
    def _has_whole_rows(self) -> bool:
        return self.ndim - self._is_transposed >= 2

    def __getitem__(self, rows: Any) -> QuantizedMatrix:
        """Takes from the first axis: a view for an integer or a plain slice, or else a copy."""
        if not self._has_whole_rows or isinstance(rows, tuple):
            raise IndexError(
                "a QuantizedMatrix is indexed only by rows, before .T, to keep its blocks whole"
            )
        length, *inner = self._stored_shape
        step = math.prod(inner[:-1])
        if isinstance(rows, (slice, int, np.integer)) and not isinstance(rows, bool):
            try:
                chosen = range(length)[rows]
            except IndexError:
                raise IndexError(f"index {rows} is out of bounds for {length} rows") from None
            if isinstance(chosen, int):
                return self._with_rows(self._words, (*inner,), self._first_row + chosen * step)
            if chosen.step == 1:
                first = self._first_row + chosen.start * step
                return self._with_rows(self._words, (len(chosen), *inner), first)
            rows = np.arange(chosen.start, chosen.stop, chosen.step)
        positions = layout.positions(rows, length)
        numbers = self._first_row + positions.reshape(-1, 1) * step + np.arange(step)
        words = row_groups.take(self._words, numbers.reshape(-1))
        return self._with_rows(words, (*positions.shape, *inner))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[QuantizedMatrix]:
        # Python would take the IndexError of the first row for the end.
        if not self._has_whole_rows:
            raise TypeError("only whole blocks can be iterated over, before .T; call dequantize()")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[QuantizedMatrix]:
        return reversed(list(self))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "a QuantizedMatrix serves only as gemm's a or b; call dequantize() for an array"
        )

    def __copy__(self) -> QuantizedMatrix:
        return self  # Nothing can change it.

    def __deepcopy__(self, memo: object) -> QuantizedMatrix:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if self.device != "cpu":
            raise TypeError("weights on a GPU cannot be pickled; pickle to_device(q, 'cpu')")
        format, shape = self._format, list(self._stored_shape)
        parts = self._own_words(), format.name, format.scale_dtype.name, shape, self._is_transposed
        return _stored.load_quantized, _stored.store(parts, protocol)

    def __repr__(self) -> str:
        fields = f"shape={self.shape}, format={self.format!r}"
        if self._format != formats.IN_GGUF[self.format]:
            fields += f", scale_dtype={self.scale_dtype}"
        return f"QuantizedMatrix({fields}, device={self.device!r})"


def concatenate(matrices: Iterable[QuantizedMatrix]) -> QuantizedMatrix:
    """Joins quantised matrices along their first axis, so that several products become one.

    >>> q = tilegemm.quantize(numpy.ones((2, 64)), format="Q4_0")
    >>> tilegemm.concatenate([q, q, q])
    QuantizedMatrix(shape=(6, 64), format='Q4_0', device='cpu')
    """
    parts = list(matrices)
    if not parts:
        raise ValueError("concatenate needs at least one matrix")
    first = parts[0]
    for part in parts:
        if not isinstance(part, QuantizedMatrix):
            raise TypeError(f"concatenate takes QuantizedMatrix objects, not {type(part).__name__}")
        if not part._has_whole_rows or part._is_transposed:
            raise ValueError(f"concatenate joins the rows of matrices, before .T; not {part!r}")
        if (part._format, part.shape[1:], part.device) != (
            first._format,
            first.shape[1:],
            first.device,
        ):
            raise ValueError(f"{first!r} and {part!r} must differ only in their number of rows")
    words = row_groups.allocate(
        sum(p._row_count for p in parts), first._words.shape[1], first.device
    )
    row = 0
    for part in parts:
        row_groups.copy_rows(part._words, part._first_row, words, row, part._row_count)
        row += part._row_count
    widest = max(parts, key=lambda part: part._largest_scale)
    return widest._with_rows(words, (sum(map(len, parts)), *first.shape[1:]))

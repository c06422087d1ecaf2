# The native halves of QuantizedMatrix and PackedMatrix. Each checks its layout when it is made, so
# that no kernel can be led outside it.

GROUP_ROWS = native.kGroupRows


def describe_formats():
    cdef native.BlockFormat format
    for number in range(<int>native.kFirstBlockFormat, <int>native.kDTypeCount):
        format = native.format_of(<DType><int>number)
        yield dict(
            number=number,
            name=<str>info_of(<DType><int>number).name,
            length=format.gguf_length(),
            block_bytes=format.gguf_bytes,
            scale_dtype=np.dtype(np.float16 if format.scales.width == 16 else np.float32),
            has_offsets=format.has_offsets(),
            can_be_encoded=format.can_be_encoded(),
            block_words=format.block_words(),
        )


def row_words(int number, Index cols):
    return native.format_of(<DType>number).words_for(cols)


cdef class Weights(Described):
    """Users get these from functions. Inside the package, `_of` makes one from its pieces."""

    @classmethod
    def _of(cls, *pieces):
        weights = cls.__new__(cls)
        weights._adopt(*pieces)
        return weights


cdef class QuantizedWeights(Weights):
    """Neighbouring rows of `_words`, whose axes are the group, the word and the row in it."""

    cdef readonly object _words, _format
    cdef readonly Index _first_row
    cdef readonly bint _is_transposed
    cdef readonly float _largest_scale
    cdef native.WeightRows rows

    def __init__(self, *_, **__):
        raise TypeError("make a QuantizedMatrix with quantize or QuantizedMatrix.from_gguf")

    def _adopt(self, words, format, shape, Index first_row, float largest_scale, bint transposed):
        cdef Array* array = &self.array
        self._words = take_array(words, "words", self.array)
        self._format, self._first_row, self._largest_scale = format, first_row, largest_scale
        self.rows.start, self.rows.row_words = array.address, row_words(format.number, shape[-1])
        self.rows.has_huge_scales = largest_scale > 2.0 ** 100
        end = first_row + math.prod(shape[:-1])
        if end > native.kMostWeightRows or shape[-1] >= native.kRowPitch // 2:
            raise ValueError(f"weights of shape {shape} are past 2**30 rows, or 2**31 in a row")
        if (
            words.dtype != np.uint32
            or words.shape[1:] != (self.rows.row_words, GROUP_ROWS)
            or not 0 <= first_row <= end <= words.shape[0] * GROUP_ROWS
        ):
            raise ValueError(f"the words of {format.name} weights do not match their shape")
        # From here on, addresses and strides count weights.
        array.type = <DType><int>format.number
        array.weights = &self.rows
        array.address = first_row * native.kRowPitch
        read_shape(shape, self.array)
        cdef int last = array.ndim - 1
        cdef Index stride = native.kRowPitch
        array.strides[last] = 1
        for axis in reversed(range(last)):
            array.strides[axis] = stride
            stride *= array.shape[axis] if end > first_row else 0
        self._is_transposed = transposed and last > 0
        if self._is_transposed:
            array.shape[last], array.shape[last - 1] = array.shape[last - 1], array.shape[last]
            array.strides[last], array.strides[last - 1] = array.strides[last - 1], 1

    # These four are for a matrix on the host that starts a group and is not transposed.

    def _fill_by_rounding(self, cnp.ndarray rows):
        cdef Array source
        describe_host_array(rows, "w", source)
        with nogil:
            native.quantise(source, self.array)

    def _fill_from_blocks(self, cnp.ndarray blocks):
        cdef Array source
        describe_host_array(blocks, "data", source)
        with nogil:
            native.from_gguf(source, self.array)

    def _find_largest_scale(self):
        cdef float largest
        with nogil:
            largest = native.largest_scale(self.array)
        return largest

    def _write_blocks(self, cnp.ndarray blocks):
        cdef Array target
        describe_host_array(blocks, "data", target)
        with nogil:
            native.to_gguf(self.array, target)


cdef class PackedWeights(Weights):
    """On the CPU its memory is panels. On a GPU it is a plain matrix, in its best order."""

    cdef readonly object _memory
    cdef readonly Index _cols
    cdef readonly bint _is_transposed

    def __init__(self, *_, **__):
        raise TypeError("make a PackedMatrix with pack")

    def _adopt(self, memory, Index cols, bint is_transposed=False):
        cdef Array* array = &self.array
        self._memory, self._cols, self._is_transposed = memory, cols, is_transposed
        if isinstance(memory, DeviceView):
            assign(self.array, (<Described>memory).array)
        else:
            self.describe_panels(memory, cols)
        if is_transposed:
            array.shape[0], array.shape[1] = array.shape[1], array.shape[0]
            array.strides[0], array.strides[1] = array.strides[1], array.strides[0]
            array.panels.is_transposed = True

    cdef describe_panels(self, cnp.ndarray panels, Index cols):
        count, rows, width = (<object>panels).shape
        is_whole = width.bit_count() == 1 and cols >= 0 and count == -(-cols // width)
        if not (is_whole and cnp.PyArray_IS_C_CONTIGUOUS(panels)):
            raise ValueError("the panels of packed weights do not match their shape")
        describe_host_array(panels, "b", self.array)
        # A single panel is an ordinary matrix, which opens every path to it.
        self.array.panels.cols = width if count > 1 else 0
        self.array.panels.is_packed = True
        self.array.panels.stride = self.array.strides[0]
        cdef Index[2] shape = [rows, cols]
        set_layout(self.array, 2, shape, self.array.strides + 1)


def panel_cols(dtype):
    return native.panel_cols(element_type(dtype, "b"))

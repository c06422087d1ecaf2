# The native halves of QuantizedMatrix and PackedMatrix. Each checks its layout when it is made, so
# that no kernel can be led outside it.

# For each format's name and type of scale: its number, and the weights and value bytes of a block.
BLOCK_FORMATS = {}
cdef native.DTypeInfo _format
for _number in range(<int>native.kFirstBlockFormat, <int>native.kDTypeCount):
    _format = info_of(<DType><int>_number)
    BLOCK_FORMATS[<str>_format.name, numpy_type(_format.scale_type)] = (
        _number, _format.block_length, _format.block_length * _format.value_bits // 8
    )


cdef class Weights(Described):
    """Users get these from functions. Inside the package, `_of` makes one from its pieces."""

    @classmethod
    def _of(cls, *pieces):
        weights = cls.__new__(cls)
        weights._adopt(*pieces)
        return weights


cdef class QuantizedWeights(Weights):
    cdef readonly object _values, _scales
    cdef readonly bint _is_transposed
    cdef readonly str _format
    cdef native.Planes planes

    def __init__(self, *_, **__):
        raise TypeError("make a QuantizedMatrix with quantize or QuantizedMatrix.from_gguf")

    def _adopt(self, values, scales, bint is_transposed, str format="Q8_0"):
        cdef Array of_scales
        cdef Array* array = &self.array
        self._values = take_array(values, "values", self.array)
        self._scales = take_array(scales, "scales", of_scales)
        number, length, value_bytes = BLOCK_FORMATS.get((format, self._scales.dtype), (0, 0, 0))
        if not (number and planes_match(self.array, of_scales, value_bytes)):
            raise ValueError(f"the values and scales of {format} weights do not match")
        # From here on, addresses and strides count weights.
        array.type = <DType><int>number
        array.planes = &self.planes
        self.planes.scales_memory = of_scales.memory
        if array.memory == NULL:
            self.planes.values, self.planes.scales = array.address, of_scales.address
        array.address = (array.address - self.planes.values) * length // value_bytes
        cdef int last = array.ndim - 1
        array.shape[last] = of_scales.shape[last] * length
        for axis in range(last):
            array.strides[axis] = array.strides[axis] * length // value_bytes
        self._format = format
        self._is_transposed = is_transposed and last > 0
        if self._is_transposed:
            array.shape[last], array.shape[last - 1] = array.shape[last - 1], array.shape[last]
            array.strides[last], array.strides[last - 1] = array.strides[last - 1], 1


cdef bint planes_match(Array& values, Array& scales, Index value_bytes) noexcept:
    if values.type != DType.I8 or values.device() != scales.device():
        return False
    if values.ndim != scales.ndim or values.ndim == 0:
        return False
    cdef Index size = info_of(scales.type).size
    if values.memory != NULL and values.address * size != scales.address * value_bytes:
        return False
    cdef int axis, last = values.ndim - 1
    cdef bint is_empty = False, is_in_step = values.strides[last] == 1
    for axis in range(values.ndim):
        if values.shape[axis] != scales.shape[axis] * (value_bytes if axis == last else 1):
            return False
        is_empty |= values.shape[axis] == 0
        if scales.shape[axis] > 1:
            is_in_step &= scales.strides[axis] % size == 0 and (
                scales.strides[axis] // size * (1 if axis == last else value_bytes)
                == values.strides[axis]
            )
    return is_empty or is_in_step


cdef class PackedWeights(Weights):
    cdef readonly cnp.ndarray _panels

    def __init__(self, *_, **__):
        raise TypeError("make a PackedMatrix with pack")

    def _adopt(self, cnp.ndarray panels not None, Index cols):
        count, rows, width = (<object>panels).shape
        is_whole = width.bit_count() == 1 and cols >= 0 and count == -(-cols // width)
        if not (is_whole and cnp.PyArray_IS_C_CONTIGUOUS(panels)):
            raise ValueError("the panels of packed weights do not match their shape")
        self._panels = panels
        describe_host_array(panels, "b", self.array)
        # A single panel is an ordinary matrix, which opens every path to it.
        self.array.panels.cols = width if count > 1 else 0
        self.array.panels.stride = self.array.strides[0]
        cdef Index[2] shape = [rows, cols]
        set_layout(self.array, 2, shape, self.array.strides + 1)


def panel_cols(dtype):
    return native.panel_cols(element_type(dtype, "b"))


def quantize_rows(cnp.ndarray rows, QuantizedWeights weights not None):
    cdef Array source
    describe_host_array(rows, "w", source)
    with nogil:
        native.quantise(source, weights.array)

# The native halves of QuantizedMatrix and PackedMatrix. Each checks its layout when it is made, so
# that no kernel can be led outside it.

SCALE_BLOCK = native.kScaleBlock


cdef class Weights:
    """Users get these from functions. Inside the package, `_of` makes one from its parts."""

    @classmethod
    def _of(cls, *parts):
        weights = cls.__new__(cls)
        weights._adopt(*parts)
        return weights


cdef class QuantizedWeights(Weights):
    cdef readonly object _values
    cdef readonly object _scales
    cdef readonly bint _is_transposed
    cdef object operand
    cdef native.Scales scales

    def __init__(self, *_, **__):
        raise TypeError("make a QuantizedMatrix with quantize or QuantizedMatrix.from_gguf")

    def _adopt(self, values, scales, bint is_transposed):
        cdef Array of_values, of_scales
        cdef int values_home = CPU, scales_home = CPU
        self._values = take_array(values, "values", of_values, &values_home)
        self._scales = take_array(scales, "scales", of_scales, &scales_home)
        if values_home != scales_home or not planes_match(of_values, of_scales):
            raise ValueError("the values and scales of Q8_0 weights do not match")
        self._is_transposed = is_transposed and of_values.ndim > 1
        self.operand = self._values
        if self._is_transposed:
            self.operand = self._values.transpose(*range(of_values.ndim - 2), -1, -2)
        self.scales.values_address = of_values.address
        self.scales.address = of_scales.address
        self.scales.type = of_scales.type
        self.scales.memory = of_scales.memory


cdef bint planes_match(const Array& values, const Array& scales) noexcept:
    if values.type != DType.I8 or scales.type not in (DType.F16, DType.F32) or scales.swapped:
        return False
    if values.ndim != scales.ndim or values.ndim == 0:
        return False
    cdef Index size = native.size_of(scales.type)
    if values.memory != NULL and values.address * size != scales.address * native.kScaleBlock:
        return False
    cdef int axis, last = values.ndim - 1
    cdef bint is_empty = False, is_in_step = values.strides[last] == 1
    for axis in range(values.ndim):
        if values.shape[axis] != scales.shape[axis] * (native.kScaleBlock if axis == last else 1):
            return False
        is_empty |= values.shape[axis] == 0
        if scales.shape[axis] > 1:
            is_in_step &= scales.strides[axis] % size == 0 and (
                scales.strides[axis] // size
                * (1 if axis == last else native.kScaleBlock) == values.strides[axis]
            )
    return is_empty or is_in_step


cdef class PackedWeights(Weights):
    cdef readonly cnp.ndarray _panels
    cdef Index[2] extents

    def __init__(self, *_, **__):
        raise TypeError("make a PackedMatrix with pack")

    def _adopt(self, cnp.ndarray panels not None, Index cols):
        count, rows, width = (<object>panels).shape
        is_whole = width.bit_count() == 1 and cols >= 0 and count == -(-cols // width)
        if not (is_whole and cnp.PyArray_IS_C_CONTIGUOUS(panels)):
            raise ValueError("the panels of packed weights do not match their shape")
        self._panels = panels
        self.extents = [rows, cols]

    @property
    def shape(self):
        return self.extents[0], self.extents[1]

    cdef int describe(self, Array& array, native.Panels& panels) except -1:
        if self._panels is None:
            raise TypeError("make a PackedMatrix with pack")
        describe_host_array(self._panels, "b", array)
        # A single panel is an ordinary matrix, which opens every path to it.
        panels.cols = array.shape[2] if array.shape[0] > 1 else 0
        panels.stride = array.strides[0]
        set_layout(array, 2, self.extents, array.strides + 1)
        return 0


cdef inline object take_operand(source, str name, Array& array, int* home):
    """As take_array, for an argument that may also be quantised."""
    if cnp.PyArray_CheckExact(source) or not isinstance(source, QuantizedWeights):
        return take_array(source, name, array, home)
    take_array((<QuantizedWeights>source).operand, name, array, home)
    array.scales = &(<QuantizedWeights>source).scales
    return source


def panel_cols(dtype):
    return native.panel_cols(element_type(dtype, "b"))


def quantize_rows(cnp.ndarray rows, cnp.ndarray values, cnp.ndarray scales):
    cdef Array source, of_values, of_scales
    describe_host_array(rows, "w", source)
    describe_host_array(values, "values", of_values)
    describe_host_array(scales, "scales", of_scales)
    with nogil:
        native.quantise(source, of_values, of_scales)

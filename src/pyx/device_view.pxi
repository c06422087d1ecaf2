# The native half of DeviceArray: a strided view of a device's memory.

cdef enum:
    CPU = -1
    AUTOMATIC = -2


cdef inline void set_layout(Array& array, int ndim, Index* shape, Index* strides) noexcept:
    array.ndim = ndim
    for axis in range(ndim):
        array.shape[axis] = shape[axis]
        array.strides[axis] = strides[axis]


cdef class DeviceView:
    cdef shared_ptr[native.DeviceMemory] memory
    cdef Shape extents
    cdef Index[native.kMaxDims] steps
    cdef DType type
    cdef readonly Index _offset
    cdef readonly int _device_index

    def __init__(self):
        raise TypeError("make a DeviceArray with to_device, empty or zeros")

    def __dealloc__(self):
        if self.memory.use_count() == 1:
            self.memory.reset()
            native.release_freed_memory(self._device_index)

    @property
    def shape(self):
        return tuple([self.extents.extents.data()[axis] for axis in range(self.extents.ndim)])

    @property
    def strides(self):
        """The step along each axis, in bytes."""
        return tuple([self.steps[axis] for axis in range(self.extents.ndim)])

    @property
    def dtype(self):
        return numpy_type(self.type)

    def _view(self, shape, strides, Index offset):
        """The same memory in another layout, which the caller keeps within bounds."""
        cdef DeviceView view = DeviceView.__new__(type(self))
        view.memory = self.memory
        view.type = self.type
        view._offset = offset
        view._device_index = self._device_index
        read_shape(shape, view.extents)
        for axis in range(view.extents.ndim):
            view.steps[axis] = strides[axis]
        return view

    cdef void describe(self, Array& array) noexcept:
        array.address = self._offset
        array.memory = self.memory.get()
        set_layout(array, self.extents.ndim, self.extents.extents.data(), self.steps)
        array.type = self.type
        array.swapped = False


cdef type device_array_class = DeviceView


def set_device_array_class(cls):
    global device_array_class
    device_array_class = cls


cdef int read_shape(shape, Shape& extents) except -1:
    if len(shape) > native.kMaxDims:
        raise ValueError(f"an array has at most {native.kMaxDims} axes, not {len(shape)}")
    extents.ndim = len(shape)
    for axis in range(extents.ndim):
        extents.extents.data()[axis] = shape[axis]
        if shape[axis] < 0:
            raise ValueError(f"shape {shape} has a negative length")
    return 0


cdef Index dense_strides(Shape& shape, DType type, Index* strides) except -1:
    """Fills in C-order strides and returns the array's bytes."""
    cdef Index step = native.size_of(type)
    cdef double unwrapped = step
    cdef bint is_empty = False
    cdef int axis
    for axis in reversed(range(shape.ndim)):
        strides[axis] = step
        if shape.extents.data()[axis] == 0:
            is_empty = True
            continue
        unwrapped *= shape.extents.data()[axis]
        if unwrapped > 2.0 ** 62:
            lengths = tuple([shape.extents.data()[i] for i in range(shape.ndim)])
            raise MemoryError(f"cannot allocate an array of shape {lengths}")
        step *= shape.extents.data()[axis]
    return 0 if is_empty else step


cdef DeviceView new_device_array(Shape& shape, DType type, int device, bint zeroed=False):
    cdef DeviceView array = DeviceView.__new__(device_array_class)
    cdef Index size = dense_strides(shape, type, array.steps)
    array.extents = shape
    array.type = type
    array._device_index = device
    with nogil:
        array.memory = native.allocate(device, size, zeroed)
    return array


def allocate(shape, dtype, int device, bint zeroed):
    cdef Shape extents
    read_shape(shape, extents)
    return new_device_array(extents, element_type(np.dtype(dtype), "dtype"), device, zeroed)

# The native half of DeviceArray: a strided view of a device's memory.


cdef inline void set_layout(Array& array, int ndim, Index* shape, Index* strides) noexcept:
    array.ndim = ndim
    for axis in range(ndim):
        array.shape[axis] = shape[axis]
        array.strides[axis] = strides[axis]


cdef inline void assign(Array& array, Array& source) noexcept:
    """Leaves out the axes that `source` does not have, which are most of its bytes."""
    array.address, array.type, array.swapped = source.address, source.type, source.swapped
    array.memory, array.weights, array.panels = source.memory, source.weights, source.panels
    set_layout(array, source.ndim, source.shape, source.strides)


cdef int read_shape(shape, Array& array) except -1:
    if len(shape) > native.kMaxDims:
        raise ValueError(f"an array has at most {native.kMaxDims} axes, not {len(shape)}")
    if min(shape, default=0) < 0:
        raise ValueError(f"shape {shape} has a negative length")
    array.ndim = len(shape)
    for axis in range(array.ndim):
        array.shape[axis] = shape[axis]
    return 0


cdef tuple shape_of(Array& array):
    return tuple([array.shape[axis] for axis in range(array.ndim)])


cdef class Described:
    """An array of ours, which holds its own description."""

    cdef Array array
    cdef object __weakref__
    # Sends `ndarray @ x` to __rmatmul__, and keeps `ndarray + x` from converting x.
    __array_ufunc__ = None

    @property
    def shape(self):
        return shape_of(self.array)

    @property
    def ndim(self):
        return self.array.ndim

    @property
    def device(self):
        return "cpu" if self.array.memory == NULL else f"vulkan:{self.array.device()}"

    def __matmul__(self, other):
        return gemm(self, other)

    def __rmatmul__(self, other):
        return gemm(other, self)


cdef class DeviceView(Described):
    cdef shared_ptr[void] memory

    def __init__(self):
        raise TypeError("make a DeviceArray with to_device, empty or zeros")

    def __dealloc__(self):
        cdef int device = self.array.device()
        if self.memory.use_count() == 1:
            self.memory.reset()
            native.release_freed_memory(device)

    @property
    def strides(self):
        """The step along each axis, in bytes."""
        return tuple([self.array.strides[axis] for axis in range(self.array.ndim)])

    @property
    def dtype(self):
        return numpy_type(self.array.type)

    @property
    def _offset(self):
        return self.array.address

    cdef DeviceView alias(self):
        cdef DeviceView view = DeviceView.__new__(type(self))
        view.memory = self.memory
        assign(view.array, self.array)
        return view

    def _indexed(self, key):
        cdef DeviceView view = self.alias()
        narrow_to(view.array, self.array, key)
        return view

    def _view(self, shape, strides, Index offset):
        """The same memory in another layout, which the caller keeps within bounds."""
        cdef DeviceView view = self.alias()
        view.array.address = offset
        read_shape(shape, view.array)
        for axis in range(view.array.ndim):
            view.array.strides[axis] = strides[axis]
        return view


cdef type device_array_class = DeviceView


def set_device_array_class(cls):
    global device_array_class
    device_array_class = cls


cdef DeviceView new_device_array(Array& array, int device, bint zeroed):
    """Gives `array` its memory, and returns the object that owns it."""
    cdef DeviceView view = DeviceView.__new__(device_array_class)
    with nogil:
        view.memory = native.allocate(array, device, zeroed)
    assign(view.array, array)
    return view


def allocate(shape, dtype, int device, bint zeroed):
    cdef Array array
    read_shape(shape, array)
    array.type = element_type(np.dtype(dtype), "dtype")
    return new_device_array(array, device, zeroed)

# Reads the arguments of a call.

cdef dict ACTIVATIONS = {
    <str>native.kActivationNames[number]: number
    for number in range(1, <int>native.kActivationCount)
}
cdef str FULL = "full"
cdef dict DEVICES = {"cpu": native.kCpu, "auto": native.kFastestDevice}


cdef inline int describe_host_array(cnp.ndarray source, str name, Array& array) except -1:
    array.address = <Index>cnp.PyArray_DATA(source)
    array.swapped = cnp.PyArray_ISBYTESWAPPED(source)
    set_layout(
        array, cnp.PyArray_NDIM(source), <Index*>cnp.PyArray_DIMS(source),
        <Index*>cnp.PyArray_STRIDES(source),
    )
    # This comes last, because it may run Python code, and so another thread.
    array.type = element_type(<cnp.dtype>cnp.PyArray_DESCR(source), name)
    return 0


# PyTorch's tensor class and its dense layout, and our types for its own, once they have been seen.
cdef object tensor_class = None, dense_layout = None
cdef dict TENSOR_TYPES = {}


cdef bint describe_tensor(tensor, Array& array) except -1:
    """Reads an ordinary tensor's layout, in half the time that making it a NumPy array takes."""
    number = TENSOR_TYPES.get(tensor.dtype)
    if number is None or not tensor.is_cpu or tensor.requires_grad or tensor.is_neg():
        return False
    array.type = <DType><int>number
    if info_of(array.type).kind == Kind.Complex and tensor.is_conj():
        return False
    try:
        array.address, strides, shape = tensor.data_ptr(), tensor.stride(), tensor.shape
    except RuntimeError:  # It is sparse, nested or has no memory of its own.
        return False
    if array.address == 0 or len(shape) > native.kMaxDims or tensor.layout is not dense_layout:
        return False
    array.ndim = len(shape)
    for axis in range(array.ndim):
        array.shape[axis] = shape[axis]
        array.strides[axis] = <Index>strides[axis] * info_of(array.type).size
    return True


cdef object other_as_numpy(source, str name):
    global tensor_class, dense_layout
    array = foreign.as_numpy(source, name)
    if type(source) is torch_tensors.tensor_class():
        tensor_class, dense_layout = type(source), source.layout
        TENSOR_TYPES[source.dtype] = <int>element_type(array.dtype, name)
    return array


cdef inline object take_array(source, str name, Array& array, bint may_be_weights=False):
    """Describes `source`, and returns the object that keeps the description valid."""
    if not cnp.PyArray_CheckExact(source):
        if isinstance(source, DeviceView) or (may_be_weights and isinstance(source, Weights)):
            assign(array, (<Described>source).array)
            return source
        if type(source) is tensor_class and describe_tensor(source, array):
            return source
        source = other_as_numpy(source, name)
    describe_host_array(source, name, array)
    return source


cdef object take_out(out, Array& array):
    if not isinstance(out, DeviceView) and not cnp.PyArray_Check(out):
        if not torch_tensors.is_tensor(out):
            raise TypeError(
                "out must be a NumPy array, a DeviceArray or a PyTorch tensor, "
                f"not {type(out).__name__}"
            )
        out = torch_tensors.for_writing(out)
    if cnp.PyArray_Check(out) and not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out):
        raise ValueError("out is read-only")
    return take_array(out, "out", array)


cpdef cnp.dtype read_dtype(dtype):
    if isinstance(dtype, cnp.dtype):
        return dtype
    if type(dtype).__module__ == "torch":
        return torch_tensors.numpy_type(dtype)
    return np.dtype(dtype)


cpdef int device_index(name) except -3:
    """kCpu, kFastestDevice, or a Vulkan device's place in the list."""
    if not isinstance(name, str):
        name = getattr(name, "id", name)  # An entry of devices().
    if isinstance(name, str):
        index = DEVICES.get(name)
        if index is not None:
            return index
        family, colon, number = name.partition(":")
        if family == "vulkan" and (not colon or number.isdecimal()):
            index = int(number or 0)
            count = len(describe_gpus())
            if index >= count:
                raise DeviceError(
                    f"there is no device {name!r}: tilegemm.devices() ends at 'vulkan:{count - 1}'"
                )
            DEVICES[name] = index
            return index
    raise ValueError(f"device must be 'cpu', 'vulkan', 'vulkan:N' or 'auto', not {name!r}")


cpdef inline bint read_flag(value, str name) except -1:
    if value is False or value is True:
        return value is True
    if isinstance(value, (int, np.integer, np.bool_)) and value in (0, 1):
        return value == 1
    # BLAS's "N" would otherwise count as true.
    raise TypeError(f"{name} must be True or False, not {value!r}")


cdef int read_options(activation, precision, Call& call) except -1:
    if activation is not None:
        number = ACTIVATIONS.get(activation) if isinstance(activation, str) else None
        if number is None:
            raise ValueError(
                f"activation must be None or one of {list(ACTIVATIONS)}, not {activation!r}"
            )
        call.epilogue.activation = <native.Activation><int>number
    if precision is FULL:
        return 0
    if not isinstance(precision, str) or <str>precision not in ("full", "fast"):
        raise ValueError(f"precision must be 'full' or 'fast', not {precision!r}")
    call.allows_shortcuts = <str>precision != "full"
    return 0

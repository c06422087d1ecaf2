# Holds alpha and beta in the accumulator's type, and checks that it can hold c and bias too.

cdef double FLOAT32_OVERFLOW = 2.0 ** 128 - 2.0 ** 103
cdef double INFINITY = float("inf")


cpdef object plain_number(value, str name):
    if type(value) is float or type(value) is int:
        return value
    if not isinstance(value, (int, float, complex)):
        array = foreign.as_numpy(value, name)
        if array.ndim != 0:
            raise TypeError(f"{name} must be a scalar, not an array of shape {array.shape}")
        element_type(array.dtype, name)
        value = array.item()
    return value.real if value.imag == 0 else value


cdef bint store_floating(number, DType type, void* stored) except -1:
    if isinstance(number, complex) and native.kind_of(type) == Kind.Real:
        return False
    cdef double[2] parts
    cdef float[2] single_parts
    try:
        parts[0] = number.real
    except OverflowError:
        return False
    parts[1] = number.imag
    if type == DType.F64 or type == DType.C128:
        memcpy(stored, parts, sizeof(parts))
        return True
    for part in range(2):
        if FLOAT32_OVERFLOW <= abs(parts[part]) < INFINITY:
            return False
        single_parts[part] = <float>parts[part]
    memcpy(stored, single_parts, sizeof(single_parts))
    return True


cdef bint store_integer(number, DType type, void* stored) except -1:
    if isinstance(number, complex) or (isinstance(number, float) and not number.is_integer()):
        return False
    number = int(number)
    bits = 1 if type == DType.Bool else 8 * native.size_of(type)
    lowest = -(<object>1 << (bits - 1)) if native.kind_of(type) == Kind.Signed else 0
    if not lowest <= number < lowest + (<object>1 << bits):
        return False
    cdef unsigned long long wrapped = number & 0xFFFFFFFFFFFFFFFF
    memcpy(stored, &wrapped, sizeof(wrapped))
    return True


cdef int read_scalar(number, str name, DType type, native.Scalar& scalar) except -1:
    scalar.is_one = number == 1
    scalar.is_real = not isinstance(number, complex)
    if native.kind_of(type) == Kind.Real or native.kind_of(type) == Kind.Complex:
        fits = store_floating(number, type, scalar.bytes.data())
    else:
        fits = store_integer(number, type, scalar.bytes.data())
    if not fits:
        raise TypeError(
            f"{name}={number!r} does not fit {native.name_of(type)}, the type of this product's "
            "sums; a wider dtype widens them"
        )
    return 0


cdef int read_scalars(alpha, beta, Call& call) except -1:
    if type(alpha) is not int or alpha != 1:
        read_scalar(
            plain_number(alpha, "alpha"), "alpha", call.types.accumulator, call.epilogue.alpha
        )
    call.epilogue.has_c = call.has_c
    if beta is None:
        return 0
    beta = plain_number(beta, "beta")
    if beta == 0:
        call.epilogue.has_c = False
    elif call.has_c:
        read_scalar(beta, "beta", call.types.accumulator, call.epilogue.beta)
    else:
        raise ValueError(f"beta is {beta!r} but there is no c for it to scale")
    return 0


cdef int check_addend(addend, const Array& array, DType accumulator, const char* name) except -1:
    cdef Array downloaded
    cdef const Array* on_host = &array
    if array.memory != NULL:
        addend = np.asarray(addend)
        describe_host_array(addend, name, downloaded)
        on_host = &downloaded
    with nogil:
        native.require_values_fit(on_host[0], accumulator, name)
    return 0


cdef inline int check_addends(c, bias, const Call& call) except -1:
    if call.epilogue.has_c and native.can_overflow(call.c.type, call.types.accumulator):
        check_addend(c, call.c, call.types.accumulator, b"c")
    if call.epilogue.has_bias and native.can_overflow(call.bias.type, call.types.accumulator):
        check_addend(bias, call.bias, call.types.accumulator, b"bias")
    return 0

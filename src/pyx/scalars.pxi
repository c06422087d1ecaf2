# Holds alpha and beta in the accumulator's type.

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
    if isinstance(number, complex) and info_of(type).kind == Kind.Real:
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
    bits = 1 if type == DType.Bool else 8 * info_of(type).size
    lowest = -(<object>1 << (bits - 1)) if info_of(type).kind == Kind.Signed else 0
    if not lowest <= number < lowest + (<object>1 << bits):
        return False
    cdef unsigned long long wrapped = number & 0xFFFFFFFFFFFFFFFF
    memcpy(stored, &wrapped, sizeof(wrapped))
    return True


cdef int read_scalar(number, str name, DType type, native.Scalar& scalar) except -1:
    scalar.is_one = number == 1
    scalar.is_real = not isinstance(number, complex)
    if info_of(type).kind == Kind.Real or info_of(type).kind == Kind.Complex:
        fits = store_floating(number, type, scalar.bytes.data())
    else:
        fits = store_integer(number, type, scalar.bytes.data())
    if not fits:
        raise TypeError(
            f"{name}={number!r} does not fit {info_of(type).name}, the type of this product's "
            "sums; a wider dtype widens them"
        )
    return 0


cpdef bint is_array_alpha(alpha) except -1:
    if type(alpha) is int or type(alpha) is float:
        return False
    return isinstance(alpha, (DeviceView, list, tuple)) or getattr(alpha, "ndim", 0) > 0


cdef int read_scalars(alpha, beta, Call& call) except -1:
    if (type(alpha) is not int or alpha != 1) and not call.has(Role.kAlpha):
        read_scalar(
            plain_number(alpha, "alpha"), "alpha", call.epilogue.accumulator, call.epilogue.alpha
        )
    if beta is None:
        return 0
    beta = plain_number(beta, "beta")
    if beta == 0:
        call.epilogue.set_reads(Role.kC, False)
    elif call.has(Role.kC):
        read_scalar(beta, "beta", call.epilogue.accumulator, call.epilogue.beta)
    else:
        raise ValueError(f"beta is {beta!r} but there is no c for it to scale")
    return 0

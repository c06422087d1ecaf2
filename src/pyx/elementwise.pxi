# The operations that multiply nothing.


def copy(source, target):
    """Does target[...] = source, on the GPU that holds one or both, or else on the CPU."""
    cdef Array reading, writing
    cdef Shape shape
    cdef int device = CPU
    source = take_operand(source, "the source", reading, &device)
    target = take_array(target, "the target", writing, &device)
    if not native.may_overlap(reading, writing):
        run_copy(reading, writing, device)
        return
    read_shape(source.shape, shape)
    snapshot = new_device_array(shape, reading.type, device)
    copy(source, snapshot)
    copy(snapshot, target)


cdef int run_copy(const Array& reading, const Array& writing, int device) except -1:
    cdef Problem problem
    native.normalise_copy(reading, writing, problem)
    with nogil:
        if device == CPU:
            native.cpu_copy(problem)
        else:
            native.gpu_run(device, problem)
    return 0


def apply_epilogue(sums, *, c=None, bias=None, alpha, beta, activation, accumulator, dtype):
    """The end of a checked `gemm`, for sums that were added up elsewhere.

    All three arrays are on the host, and have one shape.
    """
    cdef Call call
    cdef Problem problem
    cdef int home = CPU
    sums = take_array(sums, "sums", call.a, &home)
    result = np.empty(sums.shape, dtype)
    describe_host_array(result, "dtype", call.out)
    if c is not None:
        c = take_array(c, "c", call.c, &home)
        call.has_c = True
    if bias is not None:
        bias = take_array(bias, "bias", call.bias, &home)
        call.epilogue.has_bias = True
    call.types.accumulator = element_type(accumulator, "accumulator")
    call.types.result = call.out.type
    read_options(activation, "full", call)
    read_scalars(alpha, beta, call)
    check_addends(c, bias, call)
    native.normalise_epilogue(call, problem)
    with nogil:
        native.cpu_apply_epilogue(problem)
    return result

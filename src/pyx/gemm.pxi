# gemm itself. Explaining a call takes the same steps, and stops short of running it.

# Below this many operations, letting go of the interpreter's lock costs more than it frees.
cdef double TINY_WORK = 100_000


def gemm(
    a, b, *, c=None, alpha=1, beta=None, bias=None, activation=None, trans_a=False,
    trans_b=False, trans_out=False, out=None, dtype=None, device=None, precision="full",
):
    """Computes ``activation(alpha * (a @ b) + beta * c + bias)`` in one pass over the result.

    With only `a` and `b` it gives what ``a @ b`` gives, except that products of 8- and 16-bit
    integers are widened so that they do not wrap.

    Parameters
    ----------
    a, b : array_like, DeviceArray, PackedMatrix or QuantizedMatrix
        As in `numpy.matmul`, with any strides.
    c, beta : array_like and scalar, optional
        `c` broadcasts to the result. `beta` defaults to 1; if it is 0, `c` is not read.
    alpha : scalar
        Held in the type of the sums; it never widens the result.
    bias : 1-D array_like, optional
        Added along the result's last axis.
    activation : {None, "relu", "gelu", "gelu_tanh", "silu"}
    trans_a, trans_b, trans_out : bool
        Swap the last two axes of an operand or of the product, without a copy.
    out : ndarray or DeviceArray, optional
        Receives the result and is returned. It may overlap any input.
    dtype : data-type, optional
        The result's type. A wider one widens the sums; a narrower one rounds only the result.
    device : {None, "cpu", "vulkan", "vulkan:N", "auto"}
        Where to compute. By default, where the arrays are.
    precision : {"full", "fast"}
        "fast" allows the shortcuts listed in the manual's page on accuracy.

    Examples
    --------
    >>> gemm([[1, 2], [3, 4]], [5, 6])
    array([17, 39])
    >>> gemm([[1.0, 2.0]], [[1.0, -3.0], [1.0, 1.0]], trans_b=True, bias=[1, 1], activation="relu")
    array([[0., 4.]])
    """
    return evaluate(
        a, b, c, alpha, beta, bias, activation, trans_a, trans_b, trans_out, out, dtype, device,
        precision, False,
    )


def explain(
    a, b, *, c=None, alpha=1, beta=None, bias=None, activation=None, trans_a=False,
    trans_b=False, trans_out=False, out=None, dtype=None, device=None, precision="full",
):
    return evaluate(
        a, b, c, alpha, beta, bias, activation, trans_a, trans_b, trans_out, out, dtype, device,
        precision, True,
    )


cdef inline bint is_ours(x) noexcept:
    """Whether an argument is known to have no labels and to be no Dask array."""
    return x is None or cnp.PyArray_CheckExact(x) or isinstance(x, (DeviceView, Weights))


cdef object evaluate(
    a, b, c, alpha, beta, bias, activation, trans_a, trans_b, trans_out, out, dtype,
    device, precision, bint only_explains,
):
    cdef Call call
    cdef Shape shape
    cdef optional[DType] wanted_type
    cdef int home = CPU
    call.trans_a = read_flag(trans_a, "trans_a")
    call.trans_b = read_flag(trans_b, "trans_b")
    call.trans_out = read_flag(trans_out, "trans_out")
    if not (is_ours(a) and is_ours(b) and is_ours(c) and is_ours(bias)):
        a, b, c, bias = labels.without_labels(a, b, c, bias, trans_a, trans_b, trans_out)
        if foreign.is_dask(a) or foreign.is_dask(b):
            if only_explains:
                raise TypeError("explain takes one block of a Dask array, not the whole")
            from tilegemm._integrations.dask import lazy_gemm

            return lazy_gemm(
                a, b, c=c, alpha=alpha, beta=beta, bias=bias, activation=activation,
                trans_a=trans_a, trans_b=trans_b, trans_out=trans_out, out=out, dtype=dtype,
                device=device, precision=precision,
            )
    a = take_operand(a, "a", call.a, &home)
    cdef bint is_packed = not cnp.PyArray_CheckExact(b) and isinstance(b, PackedWeights)
    if is_packed:
        (<PackedWeights>b).describe(call.b, call.b_panels)
    else:
        b = take_operand(b, "b", call.b, &home)
    cdef int result_home = home
    if c is not None:
        c = take_array(c, "c", call.c, &home)
        call.has_c = True
    if bias is not None:
        bias = take_array(bias, "bias", call.bias, &home)
        call.epilogue.has_bias = True
    if out is not None:
        if type(out) is tuple and len(out) == 1:
            out = out[0]
        check_out(out)
        _plain_out = take_array(out, "out", call.out, &home)
        call.has_out = True
        result_home = home if call.out.memory != NULL else CPU
    if dtype is not None:
        dtype = np.dtype(dtype)
        wanted_type = element_type(dtype, "dtype")
    read_options(activation, precision, call)
    native.choose_types(call, wanted_type)
    read_scalars(alpha, beta, call)
    native.check_call(call, shape)

    cdef int place = computing_device(device, home)
    check_addends(c, bias, call)
    result_type = result_dtype(call.types.result, dtype, a, b)
    if is_packed and place == AUTOMATIC:
        place = CPU
    if is_packed and (place != CPU or trans_b):
        b = take_array(b, "b", call.b, &home)  # Only this one layout has kernels for panels.
        call.b_panels.cols = 0
    cdef Array given_out
    cdef Index result_bytes = 0
    cdef Problem problem
    cdef bint keeps_out = call.has_out and not native.out_may_clobber_input(call)
    if not keeps_out:
        if call.has_out:
            given_out = call.out
        result_bytes = describe_new_result(shape, call.types.result, call.out)
    if place == AUTOMATIC:
        place = automatic_device(call)
    # A shader rounds only once, so a second cast on the way to `out` is a copy of its own.
    if keeps_out and place != CPU and call.out.type != call.types.result:
        keeps_out = False
        given_out = call.out
        result_bytes = describe_new_result(shape, call.types.result, call.out)
    if only_explains:
        return describe_plan(call, shape, place, result_home, keeps_out) | {"dtype": result_type}

    if not keeps_out:
        result = new_result(shape, result_type, result_bytes, result_home, call.out)
    native.normalise(call, problem)
    run(problem, place)
    if not call.has_out:
        return result[()] if shape.ndim == 0 and result_home == CPU else result
    if not keeps_out:
        run_copy(call.out, given_out, result_home)
    return out


cdef inline Index describe_new_result(Shape& shape, DType type, Array& array) except -1:
    """Returns the result's bytes."""
    array.address = 0
    array.memory = NULL
    array.ndim = shape.ndim
    memcpy(array.shape, shape.extents.data(), shape.ndim * sizeof(Index))
    array.type = type
    array.swapped = False
    return dense_strides(shape, type, array.strides)


cdef inline object new_result(Shape& shape, cnp.dtype dtype, Index size, int home, Array& array):
    if home != CPU:
        on_device = new_device_array(shape, array.type, home)
        on_device.describe(array)
        return on_device
    result = new_host_array(shape, array.type, dtype, size)
    array.address = <Index>cnp.PyArray_DATA(result)
    return result


cdef inline int run(Problem& problem, int place) except -1:
    if place != CPU:
        with nogil:
            native.gpu_run(place, problem)
    elif <double>(problem.batch_count() * problem.m * problem.n) * (problem.k + 8) < TINY_WORK:
        native.cpu_multiply(problem)
    else:
        with nogil:
            native.cpu_multiply(problem)
    return 0


cdef int automatic_device(const Call& call) except -3:
    cdef Problem problem
    cdef int place
    native.normalise(call, problem)
    with nogil:
        place = native.faster_device(problem, native.estimate_seconds(problem))
    return place


cdef dict describe_plan(Call& call, Shape& shape, int place, int result_home, bint keeps_out):
    cdef Problem problem
    cdef native.DeviceMemory unallocated
    cdef native.Explanation explanation
    if result_home != CPU and not keeps_out:
        call.out.memory = &unallocated
    native.normalise(call, problem)
    if place == CPU:
        explanation = native.cpu_explain(problem)
    else:
        with nogil:
            explanation = native.gpu_explain(place, problem)
    plan = <dict>explanation
    if call.has_out and not keeps_out:
        plan["copies"].append("out: filled from a temporary")
    plan["device"] = "cpu" if place == CPU else f"vulkan:{place}"
    plan["shape"] = [shape.extents.data()[axis] for axis in range(shape.ndim)]
    plan["accumulator"] = numpy_type(call.types.accumulator)
    return plan

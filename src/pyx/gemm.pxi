# The operations. Each only reads its arguments, and calls its namesake in cpp/api.


def gemm(
    a, b, *, c=None, alpha=1, beta=None, bias=None, activation=None, gate=None, trans_a=False,
    trans_b=False, trans_out=False, conj_a=False, conj_b=False, out=None, dtype=None, device=None,
    precision="full",
):
    """Computes ``gate * activation(alpha * (a @ b) + beta * c + bias)`` in one pass.

    With only `a` and `b` it gives what ``a @ b`` gives, except that products of 8- and 16-bit
    integers are widened so that they do not wrap.

    Parameters
    ----------
    a, b : array_like, DeviceArray, PackedMatrix or QuantizedMatrix
        As in `numpy.matmul`, with any strides.
    c, beta : array_like and scalar, optional
        `c` broadcasts to the result. `beta` defaults to 1; if it is 0, `c` is not read.
    alpha : scalar or array_like
        Held in the type of the sums; it never widens the result. An array broadcasts to the result.
    bias : 1-D array_like, optional
        Added along the result's last axis.
    activation : {None, "relu", "gelu", "gelu_tanh", "silu", "tanh", "sigmoid"}
    gate : array_like, optional
        Broadcasts to the result, and multiplies last.
    trans_a, trans_b, trans_out : bool
        Swap the last two axes of an operand or of the product, without a copy.
    conj_a, conj_b : bool
        Conjugate an operand, without a copy.
    out : ndarray, DeviceArray or PyTorch tensor, optional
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
        a, b, c, alpha, beta, bias, activation, gate, trans_a, trans_b, trans_out, conj_a, conj_b,
        out, dtype, device, precision, False,
    )


def explain(
    a, b, *, c=None, alpha=1, beta=None, bias=None, activation=None, gate=None, trans_a=False,
    trans_b=False, trans_out=False, conj_a=False, conj_b=False, out=None, dtype=None, device=None,
    precision="full",
):
    return evaluate(
        a, b, c, alpha, beta, bias, activation, gate, trans_a, trans_b, trans_out, conj_a, conj_b,
        out, dtype, device, precision, True,
    )


cdef inline bint is_bare(x) noexcept:
    """Whether an argument is known to have no labels and to be no Dask array."""
    return x is None or cnp.PyArray_CheckExact(x) or isinstance(x, Described) or (
        type(x) is tensor_class
    )


cdef object evaluate(
    a, b, c, alpha, beta, bias, activation, gate, trans_a, trans_b, trans_out, conj_a, conj_b, out,
    dtype, device, precision, bint only_explains,
):
    cdef Call call
    call.trans_a = read_flag(trans_a, "trans_a")
    call.trans_b = read_flag(trans_b, "trans_b")
    call.trans_out = read_flag(trans_out, "trans_out")
    call.conj_a = read_flag(conj_a, "conj_a")
    call.conj_b = read_flag(conj_b, "conj_b")
    alphas = alpha if type(alpha) is not int and is_array_alpha(alpha) else None
    if not (
        is_bare(a) and is_bare(b) and is_bare(c) and is_bare(bias) and is_bare(alphas)
        and is_bare(gate)
    ):
        a, b, c, bias, alphas, gate = labels.without_labels(
            dict(a=a, b=b, c=c, bias=bias, alpha=alphas, gate=gate), trans_a, trans_b, trans_out
        )
        if foreign.is_dask(a) or foreign.is_dask(b):
            if only_explains:
                raise TypeError("explain takes one block of a Dask array, not the whole")
            from tilegemm._integrations.dask import lazy_gemm

            return lazy_gemm(
                a, b, c=c, alpha=alpha if alphas is None else alphas, beta=beta, bias=bias,
                activation=activation, gate=gate, trans_a=trans_a, trans_b=trans_b,
                trans_out=trans_out, conj_a=conj_a, conj_b=conj_b, out=out, dtype=dtype,
                device=device, precision=precision,
            )
    a = take_array(a, "a", call.a, True)
    b = take_array(b, "b", call.b, True)
    _inputs = take_epilogue_inputs(c, bias, alphas, gate, call)
    if out is not None:
        if type(out) is tuple and len(out) == 1:
            out = out[0]
        _plain_out = take_out(out, call.out)
        call.has_out = True
    if dtype is not None:
        dtype = read_dtype(dtype)
        call.dtype = element_type(dtype, "dtype")
    if device is not None:
        call.device = device_index(device)
    read_options(activation, precision, call)
    native.prepare(call)
    read_scalars(alpha, beta, call)
    result_type = result_dtype(call.epilogue.result, dtype, a, b)
    if only_explains:
        return describe_plan(call) | {"dtype": result_type}

    out = ready_for_writing(out, call.out, result_type, call.result_device, call.result_bytes)
    # Letting go of the interpreter's lock would cost a brief call more than it frees.
    if native.is_brief(call):
        native.gemm(call)
    else:
        if call.device == native.kCpu and openblas.is_due:
            openblas.shorten_spin_for_good()
        with nogil:
            native.gemm(call)
    is_scalar = call.out.ndim == 0 and not call.has_out and call.result_device == native.kCpu
    return out[()] if is_scalar else out


cdef inline object ready_for_writing(out, Array& layout, cnp.dtype dtype, int device, Index size):
    """Gives `out`, or else a new array, whose memory `layout` then describes."""
    if out is None and device != native.kCpu:
        return new_device_array(layout, device, False)
    if out is None:
        out = new_host_array(layout, dtype, size)
        layout.address = <Index>cnp.PyArray_DATA(<cnp.ndarray>out)
    elif not cnp.PyArray_Check(out) and not isinstance(out, DeviceView):
        torch_tensors.note_write(out)
    return out


cdef dict describe_plan(Call& call):
    cdef native.Explanation explanation
    with nogil:
        explanation = native.explain(call)
    accumulator = numpy_type(call.epilogue.accumulator)
    return <dict>explanation | {"shape": shape_of(call.out), "accumulator": accumulator}


cdef inline object take_epilogue_inputs(c, bias, alphas, gate, Call& call):
    """Returns what keeps their descriptions valid."""
    if c is None and bias is None and alphas is None and gate is None:
        return None
    return (
        take_input(c, "c", Role.kC, call.c, call),
        take_input(bias, "bias", Role.kBias, call.bias, call),
        take_input(alphas, "alpha", Role.kAlpha, call.alphas, call),
        take_input(gate, "gate", Role.kGate, call.gate, call),
    )


cdef inline object take_input(source, str name, Role role, Array& array, Call& call):
    if source is None:
        return None
    call.give(role)
    return take_array(source, name, array)


def apply_epilogue(
    sums, *, c=None, bias=None, gate=None, alpha, beta, activation, accumulator, dtype
):
    cdef Call call
    sums = take_array(sums, "sums", call.a)
    result = take_array(np.empty(sums.shape, dtype), "dtype", call.out)
    _inputs = take_epilogue_inputs(c, bias, alpha if is_array_alpha(alpha) else None, gate, call)
    call.epilogue.accumulator = element_type(accumulator, "accumulator")
    call.epilogue.result = call.out.type
    read_options(activation, FULL, call)
    read_scalars(alpha, beta, call)
    with nogil:
        native.apply_epilogue(call)
    return result


def copy(source, target):
    cdef Array reading, writing
    source = take_array(source, "the source", reading, True)
    target = take_array(target, "the target", writing, True)
    with nogil:
        native.copy(reading, writing)


def take(source, cnp.ndarray rows not None, target):
    """For arrays whose axes are the group, the place in a row, and the row in the group."""
    cdef Array reading, writing
    source = take_array(source, "the source", reading)
    target = take_array(target, "the target", writing)
    rows = np.ascontiguousarray(rows, np.uint32)
    if len(rows) != target.shape[0] * target.shape[2] or source.shape[1:] != target.shape[1:]:
        raise ValueError("the rows to take do not match the arrays")
    if source.shape[0] * source.shape[2] > 2**31:
        raise IndexError("an index array can choose from at most 2**31 rows")
    cdef const uint32_t* numbers = <uint32_t*>cnp.PyArray_DATA(rows)
    with nogil:
        native.take(reading, numbers, writing)

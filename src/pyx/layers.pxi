# The functions of tilegemm.nn. Each only reads its arguments, and leaves the rest to cpp/api.


def attention(q, k, v, *, causal=False, mask=None, scale=None, out=None):
    """Computes ``softmax(scale * q @ k.mT + mask) @ v`` without ever storing the scores.

    A query that sees no key gives zeros. What is hidden never reaches the result, even NaN.

    Parameters
    ----------
    q, k, v : array_like or DeviceArray
        Of shapes (..., H, T, D), (..., G, S, D) and (..., G, S, E). G divides H, and head h uses
        group ``h // (H // G)``.
    causal : bool
        Query t sees the keys up to ``S - T + t``, as a key-value cache needs.
    mask : array_like or DeviceArray, optional
        Broadcasts to (..., H, T, S). A bool one keeps where it is true; a floating one is added.
    scale : float, optional
        By default ``1 / sqrt(D)``.
    out : ndarray, DeviceArray or PyTorch tensor, optional
        Receives the result and is returned. It may overlap any input.

    Examples
    --------
    >>> ones, values = numpy.ones((1, 2, 4), "float32"), numpy.float32([[[2], [4]]])
    >>> tilegemm.nn.attention(ones, ones, values, causal=True)
    array([[[2.],
            [3.]]], dtype=float32)
    """
    cdef LayerCall call
    q = take_layer_input(q, "q", Role.kQueries, call)
    k = take_layer_input(k, "k", Role.kKeys, call)
    v = take_layer_input(v, "v", Role.kValues, call)
    if mask is not None:
        mask = take_layer_input(mask, "mask", Role.kMask, call)
    call.is_causal = read_flag(causal, "causal")
    if scale is not None:
        call.scale = real_number(scale, "scale")
    return run_layer(call, out)


def rms_norm(x, weight=None, *, eps=1e-5, out=None):
    """Computes ``x / sqrt(mean(x * x) + eps) * weight`` along the last axis.

    >>> tilegemm.nn.rms_norm(numpy.float32([1, -7]), eps=0)
    array([ 0.2, -1.4], dtype=float32)
    """
    return norm(RowOperation.RmsNorm, x, weight, None, eps, out)


def layer_norm(x, weight=None, bias=None, *, eps=1e-5, out=None):
    """Computes ``(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`` along the last axis.

    >>> tilegemm.nn.layer_norm(numpy.float32([1, 5]), bias=[10.0, 10.0], eps=0)
    array([ 9., 11.], dtype=float32)
    """
    return norm(RowOperation.LayerNorm, x, weight, bias, eps, out)


def rope(x, positions, *, base=10000, interleaved=False, out=None):
    """Turns pair i of each row by ``position * base ** (-2 * i / D)`` radians.

    Parameters
    ----------
    x : array_like or DeviceArray
        Of shape (..., T, D).
    positions : int, array_like or DeviceArray
        T integers, or the first of T in a row.
    interleaved : bool
        Pair i is the elements (2i, 2i + 1), rather than (i, i + D/2).

    Examples
    --------
    >>> tilegemm.nn.rope(numpy.float32([[1, 0], [1, 0]]), 0).round(3)
    array([[1.   , 0.   ],
           [0.54 , 0.841]], dtype=float32)
    """
    cdef LayerCall call
    is_interleaved = read_flag(interleaved, "interleaved")
    call.row_operation = RowOperation.InterleavedRope if is_interleaved else RowOperation.Rope
    x = take_layer_input(x, "x", Role.kRows, call)
    if type(positions) is int or not (
        isinstance(positions, (DeviceView, list, tuple, range)) or np.ndim(positions) > 0
    ):
        first = plain_number(positions, "positions")
        if type(first) is not int:
            raise TypeError(f"positions must be an integer or a list of them, not {positions!r}")
        if first.bit_length() > 63:
            raise ValueError(f"positions must fit in 64 bits, but the first is {first}")
        call.first_position = first
    else:
        positions = take_layer_input(positions, "positions", Role.kPositions, call)
    call.base = real_number(base, "base")
    return run_layer(call, out)


cdef object norm(RowOperation operation, x, weight, bias, eps, out):
    cdef LayerCall call
    call.row_operation = operation
    x = take_layer_input(x, "x", Role.kRows, call)
    if weight is not None:
        weight = take_layer_input(weight, "weight", Role.kWeight, call)
    if bias is not None:
        bias = take_layer_input(bias, "bias", Role.kShift, call)
    call.epsilon = real_number(eps, "eps")
    return run_layer(call, out)


cdef double real_number(value, str name) except? -1:
    number = None if value is None else plain_number(value, name)
    if not isinstance(number, (int, float)):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return number


cdef inline object take_layer_input(source, str name, Role role, LayerCall& call):
    """`name` must be a literal, because the call keeps a pointer to it."""
    call.names[<int>role] = PyUnicode_AsUTF8(name)
    return take_array(source, name, call.inputs[<int>role])


cdef object run_layer(LayerCall& call, out):
    if out is not None:
        _plain_out = take_out(out, call.out)
        call.has_out = True
    native.prepare_layer(call)
    dtype = numpy_type(call.out.type)
    out = ready_for_writing(out, call.out, dtype, call.device, call.result_bytes)
    if native.is_brief_layer(call):
        native.run_layer(call)
    else:
        with nogil:
            native.run_layer(call)
    return out

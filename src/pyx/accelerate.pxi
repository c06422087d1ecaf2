# The native half of accelerate(): what stands in for NumPy's matmul, dot and inner.

cdef extern from "<cfenv>":
    int FE_UNDERFLOW
    int fetestexcept(int)
    int feclearexcept(int)

cnp.import_umath()

# From this version on, NumPy deprecates dot of two stacks, and must get the chance to say so.
cdef bint WARNS_OF_STACKS = np.lib.NumpyVersion(np.__version__) >= "2.6.0.dev0"


def route_matmul(bint is_ours):
    cdef int number
    for number in range(24):
        if BUILT_IN_TYPES[number] >= 0:
            native.route_matmul(np.matmul, number, <DType>BUILT_IN_TYPES[number], is_ours)


cdef inline bint is_plain_array(x) noexcept:
    if not cnp.PyArray_CheckExact(x) or cnp.PyArray_NDIM(<cnp.ndarray>x) == 0:
        return False
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>x)
    return number < 24 and BUILT_IN_TYPES[number] >= 0


cdef object serve_dot(a, b, out, bint trans_b):
    """None for whatever NumPy should do itself, which includes every mistake."""
    if not (is_plain_array(a) and is_plain_array(b)):
        return None
    if cnp.PyArray_NDIM(<cnp.ndarray>b) > 2:
        return serve_stacked_dot(a, b, trans_b) if out is None else None
    cdef Call call
    describe_host_array(a, "a", call.a)
    describe_host_array(b, "b", call.b)
    if trans_b and call.b.ndim == 2:
        call.b.shape[0], call.b.shape[1] = call.b.shape[1], call.b.shape[0]
        call.b.strides[0], call.b.strides[1] = call.b.strides[1], call.b.strides[0]
    if call.a.shape[call.a.ndim - 1] != call.b.shape[0]:
        return None
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>a)
    cdef cnp.dtype dtype = cnp.PyArray_DescrFromType(number)
    if cnp.PyArray_TYPE(<cnp.ndarray>b) != number:
        dtype = np.promote_types(dtype, (<cnp.ndarray>b).dtype)
    call.dtype = element_type(dtype, "dtype")
    try:
        native.prepare(call)
        if out is None:
            out = new_host_array(call.out, dtype, call.result_bytes)
        elif fits_dot(out, dtype, call.out):
            call.has_out = True
        else:
            return None
    except MemoryError:
        return None
    call.out.address = <Index>cnp.PyArray_DATA(<cnp.ndarray>out)
    cdef bint is_done
    if native.is_brief(call):
        is_done = native.serve(call)
    else:
        with nogil:
            is_done = native.serve(call)
    # NumPy's dot reports underflow itself, where a ufunc's loop leaves that to its caller.
    if fetestexcept(FE_UNDERFLOW):
        feclearexcept(FE_UNDERFLOW)
        # An `out` that was written is not an input, so NumPy can start again.
        is_done = is_done and np.geterr()["under"] == "ignore"
    return out if is_done else None


cdef object serve_stacked_dot(a, b, bint trans_b):
    """All the other axes of `b` become columns."""
    k = a.shape[-1]
    # NumPy's plain loop is over before a small one could be rearranged.
    if a.size * b.size <= 4096 * k or a.ndim + b.ndim > 32:
        return None
    if WARNS_OF_STACKS and not trans_b and a.ndim > 1:
        return None
    lines = b if trans_b else b.swapaxes(-1, -2)
    if lines.shape[-1] != k:
        return None
    result = serve_dot(a, lines.reshape(-1, k), None, True)
    return None if result is None else result.reshape(a.shape[:-1] + lines.shape[:-1])


cdef bint fits_dot(out, cnp.dtype dtype, Array& result) except -1:
    return (
        result.ndim > 0
        and cnp.PyArray_CheckExact(out)
        and cnp.PyArray_ISCARRAY(<cnp.ndarray>out)
        and cnp.PyArray_TYPE(<cnp.ndarray>out) == dtype.type_num
        and out.shape == shape_of(result)
    )


cdef class StandIn:
    """Takes the place of the code behind numpy.dot or numpy.inner.

    The public function stays the same object. So it is served under every name that it has been
    imported as, and other array libraries, which it asks first, still recognise it.
    """

    cdef object public, original
    cdef bint is_inner

    def __init__(self, public, bint is_inner):
        self.public, self.original, self.is_inner = public, public.__wrapped__, is_inner

    def __call__(self, *arguments, **options):
        result = None
        if len(arguments) == 2 and not options:
            result = serve_dot(arguments[0], arguments[1], None, self.is_inner)
        elif len(arguments) == 2 and list(options) == ["out"] and not self.is_inner:
            result = serve_dot(arguments[0], arguments[1], options["out"], False)
        elif len(arguments) == 3 and not options and not self.is_inner:
            result = serve_dot(arguments[0], arguments[1], arguments[2], False)
        if result is None:
            return self.original(*arguments, **options)
        return result if cnp.PyArray_NDIM(<cnp.ndarray>result) else result[()]

    def route(self, bint is_ours):
        old, new = (self.original, self) if is_ours else (self, self.original)
        # Up to NumPy 1.24 the public function is a closure.
        for cell in getattr(self.public, "__closure__", None) or ():
            if cell.cell_contents is old:
                cell.cell_contents = new
        # Later it is a C object that points to its code. NumPy does not publish where, so its
        # fields are searched for that pointer, which is then replaced.
        cdef PyObject** fields = <PyObject**><PyObject*>self.public
        for index in range(type(self.public).__basicsize__ // sizeof(PyObject*)):
            if fields[index] == <PyObject*>old:
                Py_INCREF(new)
                fields[index] = <PyObject*>new
                Py_DECREF(old)


def served_products():
    return native.served_products.load()


def start_timing_shapes():
    native.start_timing_shapes()


def timed_shapes():
    """For each type and shape: the type, (items, M, N, K), the calls and their seconds."""
    return [
        (numpy_type(<DType>entry.key[0]), tuple(entry.key)[1:], entry.calls, entry.seconds)
        for entry in native.timed_shapes()
    ]


ctypedef void (*Procedure)() noexcept


def call_while_threads_sleep(vector[size_t] procedures, vector[long] other_threads):
    """Calls C functions at these addresses, unless another Python thread may be computing."""
    if not native.other_threads_sleep(other_threads):
        return False
    for address in procedures:
        (<Procedure>address)()
    return True

# Between NumPy's types and ours.

# In the order of DType. Those of ml_dtypes are filled in when they are first met.
cdef list NUMPY_TYPES = []
cdef dict ML_DTYPES = {}
for _number in range(<int>native.kFirstBlockFormat):
    _name = <str>info_of(<DType><int>_number).name
    _is_built_in = _number <= <int>DType.C128 and _number != <int>DType.BF16
    NUMPY_TYPES.append(np.dtype(_name) if _is_built_in else None)
    if not _is_built_in:
        ML_DTYPES[_name] = _number
cdef dict KNOWN_ML_DTYPES = {}

# By NumPy's type number, which is quick, and tells long double from float64. -1 is unsupported.
cdef int[24] BUILT_IN_TYPES = [-1] * 24
for _code in "?bBhHiIlLqQefdFD":
    BUILT_IN_TYPES[np.dtype(_code).num] = [
        known is not None and known == np.dtype(_code) for known in NUMPY_TYPES
    ].index(True)


cdef inline DType element_type(cnp.dtype dtype, str name) except? DType.Bool:
    if 0 <= dtype.type_num < 24 and BUILT_IN_TYPES[dtype.type_num] >= 0:
        return <DType>BUILT_IN_TYPES[dtype.type_num]
    return foreign_element_type(dtype, name)


cdef DType foreign_element_type(cnp.dtype dtype, str name) except *:
    number = KNOWN_ML_DTYPES.get(dtype)
    if number is None:
        number = ML_DTYPES.get(dtype.name)
        if number is None:
            raise TypeError(
                f"{name} has the unsupported type {dtype}; tilegemm takes bool, integers, float8, "
                "float16, bfloat16, float32, float64, complex64 and complex128"
            )
        NUMPY_TYPES[number] = np.dtype(dtype.name)
        KNOWN_ML_DTYPES[dtype] = number
    return <DType><int>number


def counts_as(cnp.dtype dtype, str name):
    """The type whose rules a type follows, which is itself unless it is one of the small ones."""
    cdef DType type = element_type(dtype, name)
    return dtype if info_of(type).counts_as == type else numpy_type(info_of(type).counts_as)


cdef inline cnp.dtype numpy_type(DType type):
    return <cnp.dtype>NUMPY_TYPES[<int>type]


cdef inline cnp.dtype result_dtype(DType type, wanted, a, b):
    """One size of integer has two names in C, such as long and long long. NumPy keeps them apart,
    and gives a result the later name that its operands have."""
    cdef cnp.dtype dtype = numpy_type(type)
    if wanted is not None:
        return cnp.PyArray_DescrFromType((<cnp.dtype>wanted).type_num)
    if dtype.type_num <= cnp.NPY_ULONG:
        dtype = later_name(later_name(dtype, type, a), type, b)
    return dtype


cdef inline cnp.dtype later_name(cnp.dtype dtype, DType type, operand):
    if not cnp.PyArray_Check(operand):
        return dtype
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>operand)
    if dtype.type_num < number < 24 and BUILT_IN_TYPES[number] == <int>type:
        return cnp.PyArray_DescrFromType(number)
    return dtype

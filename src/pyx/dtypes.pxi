# Between NumPy's types and ours.

# In the order of DType. bfloat16 belongs to ml_dtypes, so it is filled in when first met.
cdef list NUMPY_TYPES = [
    None if number == <int>DType.BF16 else np.dtype(<str>info_of(<DType><int>number).name)
    for number in range(native.kElementTypeCount)
]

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
    if dtype is NUMPY_TYPES[<int>DType.BF16]:
        return DType.BF16
    if dtype.name == "bfloat16":
        NUMPY_TYPES[<int>DType.BF16] = np.dtype("bfloat16")
        return DType.BF16
    raise TypeError(
        f"{name} has the unsupported type {dtype}; tilegemm takes bool, integers, float16, "
        "bfloat16, float32, float64, complex64 and complex128"
    )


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

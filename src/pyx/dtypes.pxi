# Between NumPy's types and ours.

# In the order of DType. bfloat16 belongs to ml_dtypes, so it is filled in when first met.
cdef list NUMPY_TYPES = [
    None if number == <int>DType.BF16 else np.dtype(<str>native.name_of(<DType><int>number))
    for number in range(<int>DType.C128 + 1)
]

# By NumPy's type number, which is quick, and tells long double from float64. -1 is unsupported.
cdef int[24] BUILT_IN_TYPES = [-1] * 24
for _code in "?bBhHiIlLqQefdFD":
    BUILT_IN_TYPES[np.dtype(_code).num] = [
        known is not None and known == np.dtype(_code) for known in NUMPY_TYPES
    ].index(True)


cdef DType element_type(cnp.dtype dtype, str name) except *:
    if 0 <= dtype.type_num < 24 and BUILT_IN_TYPES[dtype.type_num] >= 0:
        return <DType>BUILT_IN_TYPES[dtype.type_num]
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

# Makes the NumPy arrays that hold results. NumPy aligns data to 16 bytes, which would make every
# wide store straddle two cache lines, so larger results come from an allocator of our own.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void*, size_t) noexcept nogil
        void* (*calloc)(void*, size_t, size_t) noexcept nogil
        void* (*realloc)(void*, void*, size_t) noexcept nogil
        void (*free)(void*, void*, size_t) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object)
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, void*
    )

cdef enum:
    CACHE_LINE = 64

# Below this, changing allocators costs more than it saves.
cdef Index LEAST_ALIGNED_BYTES = 32 * 1024

# NumPy's allocator does the work, and keeps its huge pages. The byte before the data says how far
# that is from the start of the allocation.
cdef PyDataMem_Handler aligning = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef PyDataMemAllocator plain = aligning.allocator


cdef void* first_line_in(void* allocation) noexcept nogil:
    if allocation == NULL:
        return NULL
    cdef size_t gap = CACHE_LINE - <size_t>allocation % CACHE_LINE
    (<unsigned char*>allocation)[gap - 1] = gap
    return <unsigned char*>allocation + gap


cdef size_t gap_before(void* data) noexcept nogil:
    return 0 if data == NULL else (<unsigned char*>data)[-1]


cdef void* aligned_malloc(void* context, size_t size) noexcept nogil:
    return first_line_in(plain.malloc(context, size + CACHE_LINE))


cdef void* aligned_calloc(void* context, size_t count, size_t size) noexcept nogil:
    return first_line_in(plain.calloc(context, count * size + CACHE_LINE, 1))


cdef void* aligned_realloc(void* context, void* data, size_t size) noexcept nogil:
    if data == NULL:
        return aligned_malloc(context, size)
    cdef size_t gap = gap_before(data)
    cdef char* moved = <char*>plain.realloc(context, <char*>data - gap, size + CACHE_LINE)
    return NULL if moved == NULL else moved + gap


cdef void aligned_free(void* context, void* data, size_t size) noexcept nogil:
    plain.free(context, <char*>data - gap_before(data), size + CACHE_LINE)


aligning.allocator = PyDataMemAllocator(
    plain.ctx, aligned_malloc, aligned_calloc, aligned_realloc, aligned_free
)
memcpy(aligning.name, b"tilegemm", len(b"tilegemm") + 1)
cdef object aligning_handler = PyCapsule_New(&aligning, "mem_handler", NULL)


cdef inline cnp.ndarray new_plain_array(Array& layout, cnp.dtype dtype):
    Py_INCREF(dtype)  # The array steals this reference.
    return <cnp.ndarray>PyArray_NewFromDescr(
        cnp.ndarray, dtype, layout.ndim, <cnp.npy_intp*>layout.shape, NULL, NULL, 0, NULL
    )


cdef inline cnp.ndarray new_host_array(Array& layout, cnp.dtype dtype, Index size):
    # Aligning is no use if the next row is off again. A program with its own allocator keeps it.
    if (
        size < LEAST_ALIGNED_BYTES
        or layout.shape[layout.ndim - 1] * layout.strides[layout.ndim - 1] & 31
        or PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler
    ):
        return new_plain_array(layout, dtype)
    previous = PyDataMem_SetHandler(aligning_handler)
    try:
        return new_plain_array(layout, dtype)
    finally:
        PyDataMem_SetHandler(previous)

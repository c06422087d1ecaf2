# NumPy's basic indexing of a DeviceArray. A model takes several views for each product that it
# queues, so this is not left to Python.


cdef int add_axis(Array& array, Index length, Index stride) except -1:
    if array.ndim == native.kMaxDims:
        raise IndexError(f"an array has at most {native.kMaxDims} axes")
    array.shape[array.ndim], array.strides[array.ndim] = length, stride
    array.ndim += 1
    return 0


cdef Index position_along(index, int axis, Index length) except -1:
    try:
        position = None if isinstance(index, bool) else PyNumber_Index(index)
    except TypeError:
        position = None
    if position is None or (type(index) is not int and getattr(index, "ndim", 0) > 0):
        raise IndexError(
            "a view of a DeviceArray takes integers, slices, None and ..., "
            f"not {type(index).__name__}; an index array must be the only index, and only reads"
        )
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {length}")
    return position % length


cdef int narrow_to(Array& view, Array& whole, key) except -1:
    """`view` starts as a copy of `whole`."""
    cdef tuple indices = tuple(key) if isinstance(key, tuple) else (key,)
    cdef Py_ssize_t ellipses = 0, unindexed = whole.ndim, start, stop, step, length
    cdef int axis = 0
    for index in indices:
        ellipses += index is Ellipsis
        unindexed -= index is not Ellipsis and index is not None
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if unindexed < 0:
        raise IndexError(f"too many indices for an array of shape {shape_of(whole)}")

    view.ndim = 0
    for index in indices if ellipses else indices + (Ellipsis,):
        if index is None:
            add_axis(view, 1, 0)
        elif index is Ellipsis:
            for _ in range(unindexed):
                add_axis(view, whole.shape[axis], whole.strides[axis])
                axis += 1
        elif isinstance(index, slice):
            PySlice_GetIndicesEx(index, whole.shape[axis], &start, &stop, &step, &length)
            add_axis(view, length, whole.strides[axis] * (step if length > 1 else 1))
            view.address += whole.strides[axis] * (start if length > 0 else 0)
            axis += 1
        else:
            view.address += whole.strides[axis] * position_along(index, axis, whole.shape[axis])
            axis += 1
    return 0

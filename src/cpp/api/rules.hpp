// NumPy's rules, on which the operations are built.
#pragma once

#include <memory>

#include "api/call.hpp"

namespace tilegemm::api {

// Types (type_rules.cpp).

// NumPy's "safe" rule, which lets 64-bit integers become float64.
bool holds(DType to, DType from);

// Throws TypeError, naming `what`, unless NumPy's "same_kind" rule allows the cast.
void require_same_kind(DType from, DType to, const char* what);

// Throws TypeError, naming `what`, for a small type, which only an operand may have.
void require_element_type(DType type, const char* what);

// Sets the types of the call's epilogue, for sums of `k` terms.
void choose_types(Call& call, Index k);

// The call's epilogue, with the accumulator that the kernels use.
Epilogue machine_epilogue(const Call& call, Index k);

// Shapes (normalise.cpp).

struct Axis {
  Index extent = 1;
  Index stride = 0;
};

// Counts axes from the last, as broadcasting does. One that is missing or has a single element
// repeats.
inline Axis axis_from_end(const Array& array, int back) {
  const int axis = array.ndim - 1 - back;
  if (axis < 0 || array.shape[axis] == 1) return {};
  return {array.shape[axis], array.strides[axis]};
}

// Whether `from` broadcasts to `to` without stretching any of the last `fixed` axes.
bool broadcasts(const Array& from, const Array& to, int fixed = 0);

[[noreturn]] void reject_shape(const std::string& name, const Array& array, const char* rule,
                               const Array& result);

// Checks the shapes of the operands and of `out`, or gives `out` the result's shape. Returns K.
Index check_product_shape(Call& call);
void check_epilogue(const Call& call);

void normalise(const Call& call, Problem& problem);
void normalise(const Array& from, const Array& to, Copy& copy);
void normalise_epilogue(const Call& call, Batch<kRoleCount>& batch);

// Memory (overlap.cpp).

// Throws ValueError if two elements of `out` share a byte.
void require_distinct_elements(const Array& out);

// Whether each element of one array lies just where the other has it.
bool same_elements(const Array& x, const Array& y);

// Conservative: whether the address ranges of the arrays meet.
bool may_overlap(const Array& x, const Array& y);

// Whether writing `out` could change an input that is still to be read. A `c` that is `out`,
// element for element, is safe: each element is read just before it is written.
bool out_may_clobber_input(const Call& call);

// Devices (copy.cpp).

std::string name_of_device(int device);

// `home` is the GPU that holds a call's other arrays, or kCpu. Throws ValueError for a second GPU.
void join_home(int& home, const Array& array, const char* name);

// These replace an array with a copy on a device, which lasts as long as the result. In a compact
// one, the axes that only repeat still do.
std::shared_ptr<void> move_to_dense_copy(Array& array, int device = kCpu);
std::shared_ptr<void> move_to_compact_copy(Array& array, int device);

// The array without its repeats.
Array distinct_part(Array array);

}  // namespace tilegemm::api

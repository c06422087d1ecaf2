// NumPy's rules, on which the operations are built.
#pragma once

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

// Checks the shapes of the operands and of `out`, or gives `out` the result's shape. Returns K.
Index check_product_shape(Call& call);
void check_epilogue(const Call& call);

void normalise(const Call& call, Problem& problem);
void normalise(const Array& from, const Array& to, Copy& copy);
void normalise_epilogue(const Call& call, Batch<kRoleCount>& batch);

// Memory (overlap.cpp).

// Exact: whether two elements of the array share a byte.
bool overlaps_itself(const Array& array);

// Conservative: whether the address ranges of the arrays meet.
bool may_overlap(const Array& x, const Array& y);

// Whether writing `out` could change an input that is still to be read. A `c` that is `out`,
// element for element, is safe: each element is read just before it is written.
bool out_may_clobber_input(const Call& call);

}  // namespace tilegemm::api

// Whether arrays share memory.
#pragma once

#include "api/normalise.hpp"
#include "core/array.hpp"

namespace tilegemm {

// Exact: whether two elements of the array share a byte.
bool overlaps_itself(const Array& array);

// Conservative: whether the address ranges of the arrays meet.
bool may_overlap(const Array& x, const Array& y);

// Whether writing `out` could change an input that is still to be read. A `c` that is `out`,
// element for element, is safe: each element is read just before it is written.
bool out_may_clobber_input(const Call& call);

}  // namespace tilegemm

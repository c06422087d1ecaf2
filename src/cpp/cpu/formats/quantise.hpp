// Rounds a whole matrix to Q8_0, on all the threads.
#pragma once

#include "core/array.hpp"

namespace tilegemm::cpu {

// All three are 2-D, and the rows of `from` are whole blocks of real numbers. A scale comes out as
// NaN if its block is not finite, and as infinity if it is past its type's range.
void quantise(const Array& from, const Array& values, const Array& scales);

}  // namespace tilegemm::cpu

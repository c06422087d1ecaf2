// Passes over whole arrays that multiply nothing.
#pragma once

#include "core/array.hpp"

namespace tilegemm::cpu {

// Runs what `normalise_copy` describes.
void copy(const Problem& problem);

// Runs what `normalise_epilogue` describes.
void apply_epilogue(const Problem& problem);

// Throws TypeError, naming the addend, if a cast to `accumulator` would wrap one of its values or
// make one infinite.
void require_values_fit(const Array& addend, DType accumulator, const char* name);

}  // namespace tilegemm::cpu

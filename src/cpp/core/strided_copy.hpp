// Moves elements between two host layouts without changing their type.
#pragma once

#include "core/problem.hpp"

namespace tilegemm {

// Takes any strides, and reverses the bytes if only one side is swapped.
void strided_copy(Matrix from, Matrix to, Index rows, Index cols);

}  // namespace tilegemm

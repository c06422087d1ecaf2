// From any block format to any matrix.
#pragma once

#include "core/matrix.hpp"

namespace tilegemm::cpu {

void dequantise(Matrix from, Matrix to, Index rows, Index cols);

}  // namespace tilegemm::cpu

// Copies a matrix to any other layout and type. Packing and the epilogue are built on it.
#pragma once

#include "cpu/vectors/functions.hpp"

namespace tilegemm::cpu {

void copy_matrix(Matrix from, Matrix to, Index rows, Index cols);

}  // namespace tilegemm::cpu

// Turns finished sums into the result, while they are still in cache.
#pragma once

#include "cpu/vectors/functions.hpp"

namespace tilegemm::cpu {

// `sums` is `rows` by `cols` accumulators with no gaps, and is overwritten. `item` holds the
// matrices of the product that they belong to, at (`row`, `col`).
void finish_sums(const Epilogue& epilogue, const VectorFunctions& functions, const Matrices& item,
                 Index row, Index col, std::byte* sums, Index rows, Index cols);

// The same for sums that already lie in the result.
void finish_in_out(const Epilogue& epilogue, const VectorFunctions& functions, const Matrices& item,
                   Index row, Index col, Index rows, Index cols);

}  // namespace tilegemm::cpu

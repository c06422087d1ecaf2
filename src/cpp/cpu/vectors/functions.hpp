// Everything but the products that is worth compiling for each instruction set.
#pragma once

#include "core/problem.hpp"

namespace tilegemm::cpu {

// Work on `rows` runs of `cols` contiguous elements.
struct RowSpan {
  const std::byte* from;
  Index from_stride;
  std::byte* to;
  Index to_stride;
  Index rows;
  Index cols;
};

using RowFunction = void (*)(const RowSpan&);

// Arithmetic on `count` contiguous values of one accumulator type.
struct SumFunctions {
  void (*scale)(std::byte* sums, Index count, const Scalar& factor);
  void (*add)(std::byte* sums, Index count, const std::byte* terms, const Scalar& factor);
  void (*multiply)(std::byte* sums, Index count, const std::byte* factors);
  void (*activate)(std::byte* sums, Index count, Activation activation);
};

// The least side of a square that is transposed in registers.
inline constexpr Index kSmallestSquare = 4;

// Fewer lines suit the transposer only if their elements are wide and lie in groups, end to end.
constexpr bool suits_transposer(Index lines, Index element_size, Index group_stride) {
  return lines >= kSmallestSquare ||
         (lines > 1 && element_size >= 4 && group_stride == lines * element_size);
}

struct VectorFunctions {
  // A small type converts only to itself, and to the type that it counts as.
  RowFunction (*converter)(DType from, DType to);
  // Element (row, col) of `from` becomes element (col, row) of `to`.
  RowFunction (*transposer)(Index element_size);
  // Each row of `to` takes its 32-bit lanes from the next 4 / element_size rows of `from`.
  RowFunction (*interleaver)(Index element_size);
  // Reverses the bytes of each number. `from` may be `to`.
  RowFunction (*byte_swapper)(Index size);
  // From rows of quantised weights, which may start and end within a block, to rows of float32.
  void (*dequantise)(const Matrix& from, const Matrix& to, Index rows, Index cols);
  // From whole blocks of float32 to Q8_0, with float32 scales. A scale is NaN if its block is not
  // finite. Blocks too small for GGUF's rounding become zeros, unless they are to be kept.
  void (*quantise)(const std::byte* from, Index blocks, std::byte* values, std::byte* scales,
                   bool keeps_tiny_blocks);
  // The exponent field of the smallest bfloat16 that is not zero, or 255. `cols` counts pairs.
  int (*least_exponent)(const RowSpan& span);
  const SumFunctions& (*sum_functions)(DType accumulator);
  // Runs `steps` rounds of independent float32 multiply-adds and returns how many it did.
  Index (*spin_multiply_adds)(Index steps);
  // Reads a multiple of 1 KiB as fast as it can, and returns `bytes`.
  Index (*read_memory)(const std::byte* data, Index bytes);
};

// Those of the instruction set in use. `select_instruction_set` sets this.
inline const VectorFunctions* vectors = nullptr;

}  // namespace tilegemm::cpu

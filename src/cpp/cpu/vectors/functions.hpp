// Everything but the products that is worth compiling for each instruction set.
#pragma once

#include <span>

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

// Work on `steps` steps of one group of quantised weights, from the start of a block. As floats,
// they are a line for each place along the rows.
struct WeightFunctions {
  // It first skips `skipped` steps of that block.
  void (*decode)(const std::byte* block, Index skipped, Index steps, std::byte* floats,
                 Index floats_stride);
  // A scale is NaN if its weights are not finite, and infinite if it is past its type's range. Null
  // for the formats that we only read.
  void (*encode)(const std::byte* floats, Index steps, std::byte* block);
  // The bits of the largest magnitude of any scale or offset, as a float32.
  std::int32_t (*largest_scale)(const std::byte* block, Index steps);
};

// Takes some bits of a word to another word, in each lane of a line.
struct BitMove {
  int from_byte;
  int to_byte;
  int shift;           // To the left, or to the right if it is negative.
  std::uint32_t mask;  // These two apply after the shift.
  std::uint32_t flips;
  bool is_first;  // No earlier move has written that word.
};

// The least side of a square that is transposed in registers.
inline constexpr Index kSmallestSquare = 4;

// Fewer lines suit the transposer only if their elements are wide and lie in groups, end to end.
constexpr bool suits_transposer(Index lines, Index element_size, Index group_stride) {
  return lines >= kSmallestSquare ||
         (lines > 1 && element_size >= 4 && group_stride == lines * element_size);
}

struct LayerFunctions;

struct VectorFunctions {
  // A small type converts only to itself, and to the type that it counts as.
  RowFunction (*converter)(DType from, DType to);
  // Element (row, col) of `from` becomes element (col, row) of `to`.
  RowFunction (*transposer)(Index element_size);
  // Each row of `to` takes its 32-bit lanes from the next 4 / element_size rows of `from`.
  RowFunction (*interleaver)(Index element_size);
  // Reverses the bytes of each number. `from` may be `to`.
  RowFunction (*byte_swapper)(Index size);
  const WeightFunctions& (*weights_of)(DType format);
  // Each of the span's rows is a unit, whose words are lines.
  void (*move_bits)(std::span<const BitMove> moves, const RowSpan& units);
  // The exponent field of the smallest bfloat16 that is not zero, or 255. `cols` counts pairs.
  int (*least_exponent)(const RowSpan& span);
  const SumFunctions& (*sum_functions)(DType accumulator);
  const LayerFunctions* layers;
  // Runs `steps` rounds of independent float32 multiply-adds and returns how many it did.
  Index (*spin_multiply_adds)(Index steps);
  // Reads a multiple of 1 KiB as fast as it can, and returns `bytes`.
  Index (*read_memory)(const std::byte* data, Index bytes);
};

// Those of the instruction set in use. `select_instruction_set` sets this.
inline const VectorFunctions* vectors = nullptr;

}  // namespace tilegemm::cpu

// How a product is carried out on the CPU. Sizes count elements of the problem.
#pragma once

#include <cstdint>

#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

// Up to this many rows, reading `b` costs more than multiplying by it.
inline constexpr Index kFewRows = 18;

enum class Path : std::uint8_t {
  Small,    // One kernel call for each product, on the operands as they lie.
  Blocked,  // Blocks of `b` sit in cache while the rows of `a` pass over them.
  Stream,   // Few rows: `b` is read once, a few whole rows at a time.
  Dot,      // Few columns: `a` is read once, with vectors along K.
};

struct Plan {
  const Kernel* kernel = nullptr;
  Path path = Path::Blocked;
  bool uses_dot_kernel = false;
  Reader reader = Reader::Plain;
  bool transposed = false;  // The problem was restated as out' = b' a'.
  bool packs_a = false;
  bool packs_b = false;
  bool widens_sums = false;  // The kernel sums each chunk in int32, for a wider accumulator.
  bool needs_range_guard =
      false;  // The kernel is right only for the values that RangeGuard passes.
  bool out_can_hold_sums = false;
  bool writes_out_directly = false;  // It holds them, and they need no epilogue.
  bool prefetches_b = false;         // The kernel fetches the next chunk as it multiplies.
  bool prefetches_out = false;

  // These fix the order of each sum, so they never depend on the thread count. A slice of K is
  // summed one chunk at a time; then the slices are added up in order.
  Index chunk_depth = 0;
  Index slice_depth = 0;
  Index slices = 1;

  // A task is one slice of one block of the result, for a run of the batch.
  Index block_rows = 0;
  Index block_cols = 0;
  Index block_items = 1;
  Index strip_rows = 0;   // Rows of `a` packed, multiplied and finished at a time.
  Index shared_rows = 0;  // Rows that an idle thread takes from a busy one at a time; 0 for none.
  int threads = 1;

  // Whether sums wait in scratch memory, for the next chunk of K or for the epilogue.
  [[nodiscard]] bool keeps_sums(Index k) const { return k > chunk_depth || !writes_out_directly; }

  [[nodiscard]] Multiply multiply() const {
    return (uses_dot_kernel ? kernel->dot : kernel->outer)[static_cast<int>(reader)];
  }
};

}  // namespace tilegemm::cpu

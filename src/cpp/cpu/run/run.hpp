// Runs a plan: the loops around the kernel, for every type and instruction set.
#pragma once

#include "cpu/backend.hpp"
#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

// Throws OutOfKernelRange if the operands hold values that the kernel cannot take.
void run(const Problem& problem, const Plan& plan);

// The Small path, for products `first` to `last` of the batch.
void multiply_unpacked(const Problem& problem, const Plan& plan, Index first, Index last);

// The Across path.
void multiply_across(const Problem& problem, const Plan& plan);

// Takes sums through the epilogue, overwriting them. They belong at (`row`, `col`) of the
// product whose matrices are `item`, and may already lie there. They are first cast to the
// accumulator, if they have another type.
void finish_sums(const Epilogue& epilogue, const Matrices& item, Index row, Index col,
                 const Matrix& sums, Index rows, Index cols);

// An operand where it lies. The rows of `lines` run along K, for `b` too.
inline Operand unpacked_operand(const Problem& problem, const Plan& plan, Role role,
                                const Matrix& lines) {
  if (has_blocks(lines.type)) {
    const Index lane = lines.address / kRowPitch % kGroupRows;
    return {lines.block() - 4 * lane, 0, lines.weights->group_bytes(), lines.type,
            static_cast<int>(lane)};
  }
  if (role == kA || plan.is_dot) return {lines.data(), lines.row_stride, lines.col_stride};
  return {lines.data(), lines.col_stride,
          problem.has_packed_b() ? problem.b_panels.stride
                                 : plan.kernel->panel_width() * lines.row_stride};
}

}  // namespace tilegemm::cpu

#include "cpu/plan/cost.hpp"

#include <algorithm>

namespace tilegemm::cpu {
namespace {

constexpr double kCopyByte = 1.0 / 16;
constexpr double kTransposeElement = 0.25;
constexpr double kGatherElement = 1;
constexpr double kPackCall = 100;
constexpr double kLaneReduction = 3;
constexpr double kMultiplyAddLatency = 4;

double copy_cycles(const Matrix& matrix, Index rows, Index cols) {
  double element = kGatherElement;
  if (matrix.rows_contiguous() && cols >= 8) {
    element = kCopyByte * as_double(size_of(matrix.type));
  } else if (matrix.rows_contiguous() || matrix.cols_contiguous()) {
    const Index size = size_of(matrix.type);
    const bool is_quick = suits_transposer(lesser(rows, cols), size,
                                           rows < cols ? matrix.col_stride : matrix.row_stride);
    element =
        std::max(is_quick ? kTransposeElement : kGatherElement, 2 * kCopyByte * as_double(size));
  }
  return kPackCall + element * as_double(rows) * as_double(cols);
}

}  // namespace

double item_cycles(const Problem& problem, const Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  const Index parts = reals_in(problem.accumulator);
  const Index cols = problem.n * parts;
  const Index depth = ceil_div(problem.k * parts, kernel.info().group);
  const double rate = as_double(kernel.lanes_per_cycle);
  double cycles = 0;
  if (plan.uses_dot_kernel) {
    // Loads, not multiplies, limit this kernel.
    cycles = as_double(problem.m * cols) *
             (1.4 * as_double(round_up(depth, kernel.vector_lanes)) / rate + kLaneReduction);
  } else {
    const double narrow_tile = cols <= kernel.vector_lanes ? 1.4 : 1;
    cycles = as_double(problem.m * round_up(cols, kernel.vector_lanes)) * as_double(depth + 2) *
             narrow_tile / rate;
    // However small a tile is, each step waits for the one before.
    cycles = std::max(cycles, kMultiplyAddLatency * as_double(depth));
  }
  const Matrices& matrices = problem.matrices;
  if (plan.packs_a) cycles += copy_cycles(matrices[kA], problem.m, problem.k);
  if (plan.packs_b) {
    cycles += as_double(parts) * (plan.uses_dot_kernel
                                      ? copy_cycles(matrices[kB].transposed(), problem.n, problem.k)
                                      : copy_cycles(matrices[kB], problem.k, problem.n));
  }
  if (!plan.writes_out_directly) cycles += copy_cycles(matrices[kOut], problem.m, problem.n);
  return cycles;
}

double estimate_cycles(const Problem& problem, const Plan& plan) {
  double bytes = 0;
  for (const Role role : {kA, kB, kOut}) {
    bytes += as_double(problem.rows_of(role)) *
             as_double(problem.cols_of(role) * size_of(problem.matrices[role].type));
  }
  constexpr double kKernelCall = 15;
  return as_double(problem.batch_count()) *
         (kKernelCall + std::max(item_cycles(problem, plan), bytes * kCopyByte));
}

}  // namespace tilegemm::cpu

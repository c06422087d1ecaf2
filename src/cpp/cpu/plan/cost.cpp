// Rough counts of the cycles that one core needs for a method.
#include <algorithm>

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {
namespace {

double copy_cycles(const Profile& profile, const Matrix& matrix, Index rows, Index cols) {
  const Index size = size_of(matrix.type);
  double element = profile.gather_element;
  if (matrix.rows_contiguous() && cols >= 8) {
    element = profile.copy_byte * as_double(size);
  } else if (matrix.rows_contiguous() || matrix.cols_contiguous()) {
    const bool is_quick = suits_transposer(lesser(rows, cols), size,
                                           rows < cols ? matrix.col_stride : matrix.row_stride);
    element = std::max(is_quick ? profile.transpose_element : profile.gather_element,
                       2 * profile.copy_byte * as_double(size));
  }
  return profile.pack_call + element * as_double(rows) * as_double(cols);
}

}  // namespace

void estimate_cycles(const Problem& problem, const Profile& profile, Method& method) {
  const Kernel& kernel = *method.kernel;
  const Index reals = reals_in(problem.accumulator);
  const Index cols = problem.n * reals;
  const Index depth = ceil_div(problem.k * reals_in(kernel.element_of(kA)), kernel.group);
  const double rate = as_double(kernel.lanes_per_cycle);
  const Matrix& a = problem.matrices[kA];
  const Matrix& b = problem.matrices[kB];
  if (method.is_dot) {
    const double sum =
        profile.load_bound_slowness * as_double(round_up(depth, kernel.vector_lanes)) / rate;
    method.arithmetic_cycles = as_double(problem.m * cols) * (sum + profile.lane_reduction);
  } else {
    const double slowness = cols <= kernel.vector_lanes ? profile.load_bound_slowness : 1;
    const double lanes = as_double(problem.m * round_up(cols, kernel.vector_lanes));
    // However small a tile is, each step waits for the one before.
    method.arithmetic_cycles = std::max(lanes * as_double(depth + 2) * slowness / rate,
                                        profile.multiply_add_latency * as_double(depth));
  }
  method.a_packing_cycles = copy_cycles(profile, a, problem.m, problem.k);
  method.b_packing_cycles = method.is_dot
                                ? copy_cycles(profile, b.transposed(), problem.n, problem.k)
                                : copy_cycles(profile, b, problem.k, problem.n);
  if (!method.writes_out_directly)
    method.finishing_cycles = copy_cycles(profile, problem.matrices[kOut], problem.m, problem.n);
}

}  // namespace tilegemm::cpu

// Rough counts of the cycles that one core needs for a method.
#include <algorithm>
#include <cstdlib>

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {
namespace {

double copy_cycles(const Profile& profile, const Matrix& matrix, Index rows, Index cols) {
  const Index size = size_of(matrix.type);
  double element = profile.gather_element * (size > 8 ? 1.5 : 1);
  if (has_blocks(matrix.type)) {
    // Neighbouring rows of weights are decoded side by side.
    element = profile.unpack_weight + (matrix.rows_contiguous() ? profile.transpose_element : 0);
  } else if (matrix.rows_contiguous() && cols >= 8) {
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
  if (method.walks_weights()) {
    method.arithmetic_cycles = as_double(round_up(cols, kernel.tile_cols) * depth) *
                               (profile.unpack_weight + as_double(problem.m) / rate);
  } else if (method.is_strided()) {
    // It walks along K, so it gains nothing from cache lines that run the other way.
    const bool crosses_lines = std::abs(a.col_stride) > kCacheLine && problem.k > 32;
    const double term = crosses_lines ? 2 * profile.gather_element : profile.scalar_multiply_add;
    const double terms = as_double(problem.m * cols) * term;
    method.arithmetic_cycles =
        as_double(depth) * std::max(terms, profile.multiply_add_latency / as_double(reals)) +
        as_double(problem.m * cols) * profile.scalar_sum;
  } else if (method.is_dot) {
    const double sum =
        profile.load_bound_slowness * as_double(round_up(depth, kernel.vector_lanes)) / rate;
    const Index reductions = method.walks_panels(problem) ? problem.k / problem.a_panels.cols : 1;
    method.arithmetic_cycles =
        as_double(problem.m * cols) * (sum + profile.lane_reduction * as_double(reductions));
  } else {
    const double slowness = cols <= kernel.vector_lanes ? profile.load_bound_slowness : 1;
    const double lanes = as_double(problem.m * round_up(cols, kernel.vector_lanes));
    // However small a tile is, each step waits for the one before.
    const double latency = method.is_lone_tile ? 1 : profile.multiply_add_latency;
    const Index tiles =
        ceil_div(problem.m * reals, kernel.tile_rows) * ceil_div(cols, kernel.tile_cols);
    const Index ragged_rows = cols % kernel.vector_lanes != 0 ? problem.m : 0;
    method.arithmetic_cycles =
        std::max(lanes * as_double(depth + 2) * slowness / rate,
                 latency * as_double(depth / reals)) +
        (problem.m > 2 && kernel.depth_step == 1 ? profile.tile_call * as_double(tiles) : 0) +
        profile.masked_store * as_double(ragged_rows);
  }
  method.a_packing_cycles = copy_cycles(profile, a, problem.m, problem.k);
  method.b_packing_cycles = method.is_dot
                                ? copy_cycles(profile, b.transposed(), problem.n, problem.k)
                                : copy_cycles(profile, b, problem.k, problem.n);
  // Unless its rows can be dealt out whole, each panel is a copy of its own.
  if (!method.is_dot && !b.rows_contiguous()) {
    method.b_packing_cycles += profile.pack_call / 2 * as_double(cols / kernel.tile_cols);
  }
  if (!method.writes_out_directly)
    method.finishing_cycles = copy_cycles(profile, problem.matrices[kOut], problem.m, problem.n);
}

double total_cycles(const Problem& problem, const Profile& profile, const Method& method) {
  double bytes = 0;
  for (const Role role : {kA, kB, kOut}) {
    bytes += as_double(problem.rows_of(role)) *
             as_double(problem.cols_of(role) * size_of(problem.matrices[role].type));
  }
  return as_double(problem.batch_count()) *
         (profile.kernel_call + std::max(method.cycles(), bytes * profile.copy_byte));
}

}  // namespace tilegemm::cpu

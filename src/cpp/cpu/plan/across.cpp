// The plan for a batch of products that are each too small to fill vectors, or whose items lie
// side by side in memory.
#include <algorithm>
#include <cstdlib>

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {
namespace {

// The cycles to move one matrix of each item into or out of the lanes.
double moving_cycles(const Problem& problem, const Profile& profile, Role role,
                     Index batch_stride) {
  const Matrix& matrix = problem.matrices[role];
  const Index size = size_of(matrix.type);
  const double elements = as_double(problem.rows_of(role) * problem.cols_of(role));
  if (batch_stride == 0) return 0;
  if (batch_stride == size) return elements * as_double(size) * profile.copy_byte;
  const bool has_runs = matrix.rows_contiguous() || matrix.cols_contiguous();
  return elements * (has_runs ? profile.across_transpose_byte * as_double(greater(size, 4))
                              : 2 * profile.gather_element);
}

}  // namespace

bool try_across_path(Problem& problem, Kernels kernels, const Profile& profile, int max_threads,
                     Plan& plan) {
  // Even sums of bytes stay exact in float32 up to this depth.
  constexpr Index kMostDepth = 256;
  constexpr Index kLeastItems = 16;
  if (problem.batch_rank == 0 || problem.k == 0 || problem.k > kMostDepth ||
      greater(problem.m, problem.n) > kMostDepth || problem.has_packed_a() ||
      problem.has_packed_b() || problem.keeps_rows_apart || problem.depth_unit() > 1) {
    return false;
  }
  const std::span axes = std::span(problem.batch).first(problem.batch_rank);
  Problem::Axis& axis = *std::ranges::max_element(axes, {}, &Problem::Axis::extent);
  if (axis.extent < kLeastItems) return false;
  const Kernel& kernel = **std::ranges::find_if(kernels, [&](const Kernel* candidate) {
    return candidate->across != nullptr && candidate->sum == problem.accumulator;
  });

  const Index reals = reals_in(kernel.sum);
  const Index run = AcrossCall::kRunVectors * kernel.vector_lanes / reals;
  const Index elements = problem.m * problem.n + (problem.m + problem.n) * problem.k;
  const Index item_bytes = elements * size_of(kernel.sum);
  if (run * item_bytes > profile.level2_bytes / 2) return false;
  const Index items = std::clamp(round_down(profile.level1_bytes * 3 / 4 / item_bytes, run), run,
                                 round_up(lesser(axis.extent, 512), run));

  // Each multiply-add takes two loads, which halves its rate.
  double cycles = as_double(problem.m * problem.n * (problem.k + 1) * reals * reals) * 2 /
                  as_double(kernel.lanes_per_cycle) * as_double(round_up(axis.extent, run)) /
                  as_double(axis.extent);
  cycles += 4 * profile.pack_call / as_double(lesser(items, axis.extent));
  double usual = plan.cycles() + profile.kernel_call;
  for (const Role role : {kA, kB, kOut}) {
    cycles += moving_cycles(problem, profile, role, axis.strides[role]);
    // One item at a time would use a single element of each cache line that it fetches.
    if (axis.strides[role] == size_of(problem.matrices[role].type)) {
      usual +=
          as_double(problem.rows_of(role) * problem.cols_of(role)) * 2 * profile.gather_element;
    }
  }
  if (cycles >= usual) return false;

  std::swap(axis, axes.back());
  plan = {{.kernel = &kernel, .packs_a = true, .packs_b = true}};
  plan.path = Path::Across;
  plan.block_rows = problem.m;
  plan.block_cols = problem.n;
  plan.chunk_depth = plan.slice_depth = problem.k;
  plan.block_items = items;
  plan.total_cycles = cycles * as_double(problem.batch_count());
  plan.threads = profile.threads_for(plan.total_cycles, max_threads);
  return true;
}

}  // namespace tilegemm::cpu

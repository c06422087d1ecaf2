#include "cpu/plan/blocking.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilegemm::cpu {
namespace {

constexpr Index kMaxChunkDepth = 4096;
constexpr Index kStripRows = 48;
// With more rows, reading `b` is a small part of the time.
constexpr Index kMostRowsToPrefetch = 192;

// Bytes of packed operand for each step along K, in one row of `a` or one column of `b`.
Index element_bytes(const Problem& problem, const Kernel& kernel) {
  return size_of(kernel.info().element) * reals_in(problem.accumulator);
}

// Long K is cut into slices that threads can share and that keep float32 sums from drifting.
void choose_slices(const Problem& problem, Index wanted_depth, Plan& plan) {
  constexpr Index kPartialSumBytes = 32 * kMiB;
  const Index bytes = problem.batch_count() * problem.m * problem.n * size_of(problem.accumulator);
  const Index slices =
      std::clamp(problem.k / wanted_depth, Index{1}, greater(kPartialSumBytes / bytes, 1));
  plan.slice_depth = round_up(greater(ceil_div(problem.k, slices), 1), plan.chunk_depth);
  plan.slices = greater(ceil_div(problem.k, plan.slice_depth), 1);
}

// Whether `b` comes from beyond the core's caches, in rows that the kernel can fetch in advance.
bool can_prefetch_b(const Problem& problem, const Machine& machine, const Plan& plan) {
  const Matrix& b = problem.matrices[kB];
  return can_look_ahead(plan.kernel->format) && !is_complex(problem.accumulator) &&
         !plan.uses_dot_kernel && !problem.has_packed_b() && b.rows_contiguous() && problem.m > 2 &&
         problem.n * problem.k * size_of(b.type) >= 4 * machine.level2_bytes;
}

// Rows a power of two apart share a cache set, so a chunk has about as many as a set has ways.
Index stream_depth(const Problem& problem, const Machine& machine, const Plan& plan) {
  const Index group = plan.kernel->info().group;
  const bool has_few_ways = machine.level1_bytes <= 32 * kKiB;
  if (!plan.prefetches_b) return group == 1 && has_few_ways ? 8 : 16 * group;
  // Deep chunks visit the sums less often, which counts for more while the last cache holds `b`.
  const Matrix& b = problem.matrices[kB];
  const bool is_huge = size_of(b.type) >= 4 && problem.n * problem.k * size_of(b.type) >= 32 * kMiB;
  if (!is_huge || b.row_stride % kKiB != 0) return 32;
  return has_few_ways ? 8 : 12;
}

bool try_stream_path(const Problem& problem, const Machine& machine, Plan& plan) {
  const Matrix& b = problem.matrices[kB];
  const Index row_bytes = problem.n * size_of(b.type);
  if (problem.m > kFewRows || problem.has_packed_b() || plan.kernel->depth_step > 1 ||
      is_scaled(plan.kernel->format) || !b.rows_contiguous() || row_bytes < kKiB ||
      row_bytes * problem.k < machine.level2_bytes) {
    return false;
  }
  Plan stream = plan;
  stream.path = Path::Stream;
  stream.prefetches_b = can_prefetch_b(problem, machine, plan);
  stream.chunk_depth = stream_depth(problem, machine, stream);
  // Each slice costs a pass over the result, which more rows make dearer.
  choose_slices(problem,
                greater(greater(256, 64 * problem.m), lesser(problem.k / 64, kMaxChunkDepth)),
                stream);
  // Chunks this short would lose accuracy in a long slice.
  if (stream.slice_depth > 4 * kMaxChunkDepth) return false;
  const Index sums_per_col = problem.m * size_of(problem.accumulator);
  stream.block_cols = 128 * kKiB / greater(sums_per_col, 8);
  // Every tile reads the same few values of `a`, whose rows might otherwise share a cache set.
  if (problem.m > 4) stream.packs_a = true;
  stream.strip_rows = problem.m;
  plan = stream;
  return true;
}

Index strip_rows(const Problem& problem, const Machine& machine, const Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  if (kernel.depth_step > 1) return kernel.tile_rows;
  if (!plan.writes_out_directly || problem.k > 64) return kStripRows;
  // Narrow, shallow rows are so little work that starting a strip would count.
  if (problem.n <= kernel.tile_cols && !plan.packs_a) return 4 * kStripRows;
  // Where stores are most of the work, rows that share a cache set are written few at a time.
  const bool shares_sets = problem.matrices[kOut].row_stride % (4 * kKiB) == 0;
  return shares_sets && problem.k <= (machine.stalls_on_cold_stores ? 16 : 8) ? 2 * kernel.tile_rows
                                                                              : kStripRows;
}

void choose_blocks(const Problem& problem, const Machine& machine, Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  const Index parts = reals_in(problem.accumulator);
  const Index bytes = element_bytes(problem, kernel);
  const Index depth_step =
      greater(kernel.info().group * 16, problem.is_quantised() ? kScaleBlock : 1);
  // Larger blocks pay only by packing `a` less often, and a second thread may share the cache.
  Index b_budget =
      std::clamp(machine.level2_bytes / 2, 128 * kKiB, plan.packs_a ? kMiB : 512 * kKiB);
  const Index tile_cols = kernel.tile_cols / parts;

  Index depth_limit = 0;
  if (plan.uses_dot_kernel) {
    plan.path = Path::Dot;
    plan.block_cols = problem.n;
    depth_limit = b_budget / 2 / (problem.n * parts * bytes);
  } else if (problem.m <= kMostRowsToPrefetch && problem.k >= 256 &&
             can_prefetch_b(problem, machine, plan)) {
    // Shallow blocks read `b` in long runs, and leave room in the cache for the next.
    plan.prefetches_b = true;
    b_budget = lesser(b_budget, 256 * kKiB);
    depth_limit = std::clamp(b_budget / (problem.n * bytes), round_up(problem.m, 64), Index{1024});
  } else {
    // Deep blocks visit the sums less often. But they are narrow, and each one packs `a` afresh.
    const Index narrowest = plan.packs_a ? 256 : greater(64, 2 * kernel.tile_cols);
    const Index row_bytes =
        lesser(narrowest, round_up(problem.n, tile_cols) * parts) * size_of(kernel.info().element);
    depth_limit = std::clamp(b_budget / row_bytes, Index{256}, 1024 * kernel.info().group) / parts;
  }
  plan.chunk_depth = even_piece(problem.k, lesser(depth_limit, kMaxChunkDepth), depth_step);

  if (!plan.uses_dot_kernel) {
    constexpr Index kMaxRowBytes = 4 * kKiB;
    const Index by_cache = b_budget / (round_up(plan.chunk_depth, depth_step) * parts * bytes);
    // With no sums to keep, wide blocks write the result in order and keep threads off each other's
    // fresh pages.
    plan.block_cols = plan.keeps_sums(problem.k)
                          ? lesser(by_cache, kMaxRowBytes / size_of(problem.accumulator))
                          : by_cache;
    // Panels that are read in place and only once need no room in the cache.
    if (problem.has_packed_b() && !plan.packs_b && problem.m <= kStripRows) {
      plan.block_cols = kMaxRowBytes / size_of(problem.accumulator);
    }
    // Rows that lie close together are as good as packed. So are rows too few to fill a cache set,
    // and a block that is hardly reused.
    const Index row_gap = std::abs(problem.matrices[kB].row_stride);
    const bool is_compact = row_gap <= kernel.tile_cols * kernel.info().lane_size ||
                            row_gap * problem.k <= machine.level1_bytes || problem.k <= 8;
    const bool is_reused =
        problem.m > 2 * kernel.tile_rows || row_gap * problem.k > machine.level2_bytes;
    if (!is_compact && is_reused) {
      plan.packs_b = true;
      plan.reader = Reader::Plain;
    }
  }
  plan.strip_rows = strip_rows(problem, machine, plan);

  // With few sums to hand out, only K can keep many threads busy.
  constexpr Index kFewSums = Index{192} * 192;
  const bool has_few_sums =
      problem.batch_count() * problem.m * problem.n <= (plan.uses_dot_kernel ? 1024 : kFewSums);
  const Index longest_run = 2048 * plan.chunk_depth;
  choose_slices(problem,
                has_few_sums ? std::clamp(problem.k / 64, kMaxChunkDepth,
                                          greater(longest_run, kMaxChunkDepth))
                             : longest_run,
                plan);
}

}  // namespace

void choose_blocking(const Problem& problem, const Machine& machine, Plan& plan) {
  if (plan.uses_dot_kernel || !try_stream_path(problem, machine, plan))
    choose_blocks(problem, machine, plan);
}

}  // namespace tilegemm::cpu

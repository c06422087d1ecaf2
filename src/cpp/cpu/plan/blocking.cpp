// The second step of planning: the path, and blocks that suit the caches.
#include <algorithm>
#include <cstdlib>

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {
namespace {

constexpr Index kMostChunksInSlice = 2048;

// Long K is cut into slices that threads can share and that keep float32 sums from drifting.
void choose_slices(const Problem& problem, Index wanted_depth, Plan& plan) {
  constexpr Index kPartialSumBytes = 32 * kMiB;
  const Index bytes =
      (problem.keeps_rows_apart ? 1 : problem.sum_count()) * size_of(plan.total_type);
  Index slices =
      std::clamp(problem.k / wanted_depth, Index{1}, greater(kPartialSumBytes / bytes, 1));
  // A few slices go evenly into the usual numbers of threads only if they are a power of two.
  if (slices < 16) slices = power_of_two_within(slices);
  plan.slice_depth = round_up(greater(ceil_div(problem.k, slices), 1), plan.chunk_depth);
  plan.slices = greater(ceil_div(problem.k, plan.slice_depth), 1);
}

// Whether `b` comes from beyond the core's caches, in rows that the kernel can fetch in advance.
bool can_prefetch_b(const Problem& problem, const Profile& profile, const Plan& plan) {
  const Matrix& b = problem.matrices[kB];
  return plan.kernel->looks_ahead && !plan.is_dot && !problem.has_packed_b() &&
         !problem.keeps_rows_apart && b.rows_contiguous() && problem.m > 2 &&
         problem.n * problem.k * size_of(b.type) >= 4 * profile.level2_bytes;
}

Index stream_depth(const Problem& problem, const Profile& profile, const Plan& plan) {
  if (plan.kernel->group > 1) return 16 * plan.kernel->group;
  const Matrix& b = problem.matrices[kB];
  if (!plan.prefetches_b) {
    // Where the second-level cache holds `b`, only visiting the sums counts.
    const bool is_near =
        problem.n * problem.k * size_of(b.type) <= profile.level2_bytes && b.row_stride % kKiB != 0;
    return is_near ? profile.prefetched_stream_depth : profile.stream_depth;
  }
  // Deep chunks visit the sums less often, which counts for more while the last cache holds `b`.
  const bool is_huge = size_of(b.type) >= 4 && problem.n * problem.k * size_of(b.type) >= 32 * kMiB;
  return is_huge && b.row_stride % kKiB == 0 ? profile.conflicting_stream_depth
                                             : profile.prefetched_stream_depth;
}

bool try_stream_path(const Problem& problem, const Profile& profile, Plan& plan) {
  const Matrix& b = problem.matrices[kB];
  const Index row_bytes = problem.n * size_of(b.type);
  if (problem.m > profile.few_rows || problem.has_packed_b() || problem.keeps_rows_apart ||
      plan.kernel->depth_step > 1 || !b.rows_contiguous() ||
      row_bytes * problem.k < (problem.m <= 2 ? profile.level1_bytes * 4 : profile.level2_bytes) ||
      (row_bytes < kKiB && problem.m > plan.kernel->tile_rows)) {
    return false;
  }
  Plan stream = plan;
  stream.path = Path::Stream;
  stream.prefetches_b = can_prefetch_b(problem, profile, plan);
  // Short rows that lie end to end are one stream, of which the first-level cache can hold more.
  const Index rows_in_cache = profile.level1_bytes / 2 / greater(std::abs(b.row_stride), 1);
  stream.chunk_depth = greater(stream_depth(problem, profile, stream),
                               round_down(lesser(rows_in_cache, 1024), 16 * plan.kernel->group));
  // Each slice costs a pass over the result, which more rows make dearer.
  choose_slices(problem,
                std::max({Index{256}, 64 * problem.m, lesser(problem.k / 64, kMaxChunkDepth),
                          lesser(64 * kKiB / row_bytes, 2 * kMaxChunkDepth)}),
                stream);
  // Chunks this short would lose accuracy in a long slice.
  if (stream.slice_depth > greater(4 * kMaxChunkDepth, 256 * stream.chunk_depth)) return false;
  const Index sums_per_col = problem.m * size_of(plan.total_type);
  stream.block_cols = 128 * kKiB / greater(sums_per_col, 8);
  // Every tile reads the same few values of `a`, whose rows might otherwise share a cache set.
  if (problem.m > 4) stream.packs_a = true;
  stream.strip_rows = problem.m;
  plan = stream;
  return true;
}

Index strip_rows(const Problem& problem, const Profile& profile, const Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  if (kernel.depth_step > 1) return kernel.tile_rows;
  if (!plan.kernel_finishes() || problem.k > 64) return profile.strip_rows;
  // Narrow, shallow rows are so little work that starting a strip would count.
  if (problem.n <= kernel.tile_cols && !plan.packs_a) return 4 * profile.strip_rows;
  // Where stores are most of the work, rows that share a cache set are written few at a time.
  const bool shares_sets = problem.matrices[kOut].row_stride % (4 * kKiB) == 0;
  return shares_sets && problem.k <= profile.store_bound_depth ? 2 * kernel.tile_rows
                                                               : profile.strip_rows;
}

std::optional<Role> kernel_addend(const Problem& problem, const Plan& plan) {
  const DType sum = plan.kernel->sum;
  if (problem.k > plan.chunk_depth || plan.needs_range_guard || sum != problem.accumulator ||
      !same_bits(problem.result, sum) || !problem.matrices[kOut].holds_rows_of(sum) ||
      !problem.alpha.is_one || !problem.beta.is_one || problem.activation != Activation::None) {
    return std::nullopt;
  }
  for (const Role role : {kC, kBias}) {
    if (problem.inputs == 1U << role && problem.matrices[role].holds_rows_of(sum)) return role;
  }
  return std::nullopt;
}

// A packed `a` is read as it lies in memory: each panel is a chunk, and is taken from top to
// bottom.
void walk_panels(const Problem& problem, const Profile& profile, Plan& plan) {
  plan.path = Path::Dot;
  plan.block_cols = problem.n;
  plan.chunk_depth = problem.a_panels.cols;
  plan.strip_rows = 16 * profile.strip_rows;
  choose_slices(problem, std::clamp(problem.k / 32, Index{256}, kMaxChunkDepth), plan);
}

// With few sums to hand out, only K can keep many threads busy.
void slice_if_few_sums(const Problem& problem, const Profile& profile, Index few_sums, Plan& plan) {
  const bool has_few_sums = !problem.keeps_rows_apart && problem.sum_count() <= few_sums &&
                            total_cycles(problem, profile, plan) >= 2 * profile.thread_cycles;
  const Index longest_run = kMostChunksInSlice * plan.chunk_depth;
  choose_slices(problem,
                has_few_sums ? std::clamp(problem.k / 64, kMaxChunkDepth,
                                          greater(longest_run, kMaxChunkDepth))
                             : longest_run,
                plan);
}

// Each panel of weights meets a strip of `a`, which has to stay in the second-level cache.
void walk_weights(const Problem& problem, const Profile& profile, Plan& plan) {
  plan.path = Path::Weights;
  plan.strip_rows = even_piece(problem.m, profile.weights_strip_rows, plan.kernel->tile_rows);
  const Index bytes = plan.kernel->accepts.is_shortcut ? 2 : 4;
  const Index depth = profile.level2_bytes / 2 / (plan.strip_rows * bytes);
  plan.chunk_depth =
      even_piece(problem.k, std::clamp(depth, kPieceDepth, kMaxChunkDepth), kPieceDepth);
  plan.kernel_addend = kernel_addend(problem, plan);
  plan.block_cols = plan.keeps_sums(problem.k) ? greater(32 * kKiB / problem.m, kKiB) : problem.n;
  slice_if_few_sums(problem, profile, 256, plan);
}

void choose_blocks(const Problem& problem, const Profile& profile, Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  const Index reals = reals_in(problem.accumulator);
  const Index bytes = size_of(kernel.element);
  const Index depth_step = greater(kernel.group * 16, problem.depth_unit());
  // One row can be read where it lies when several cannot, so that must not change their chunks.
  const bool packs_a =
      problem.keeps_rows_apart ? problem.matrices[kA].type != kernel.element_of(kA) : plan.packs_a;
  // Larger blocks pay only by packing `a` less often, and a second thread may share the cache.
  Index b_budget =
      std::clamp(profile.level2_bytes / 2, 128 * kKiB, (packs_a ? 2 : 1) * profile.most_b_bytes);
  const Index tile_cols = kernel.panel_width();

  Index depth_limit = 0;
  if (plan.is_dot) {
    plan.path = Path::Dot;
    plan.block_cols = problem.n;
    depth_limit = b_budget / 2 / (problem.n * bytes);
    // Unaligned loads would halve the rate of a loop that is bound by them.
    if (problem.n > 1 && problem.m >= profile.least_rows_to_align_b && !plan.is_strided())
      plan.packs_b = true;
  } else if (problem.m <= profile.most_rows_to_prefetch && problem.k >= 256 &&
             can_prefetch_b(problem, profile, plan)) {
    // Shallow blocks read `b` in long runs, and leave room in the cache for the next.
    plan.prefetches_b = true;
    b_budget = lesser(b_budget, profile.prefetched_b_bytes);
    depth_limit =
        std::clamp(b_budget / (problem.n * bytes),
                   greater(round_up(problem.m, 64), profile.least_prefetched_depth), Index{1024});
  } else {
    // Deep blocks visit the sums less often. But they are narrow, and each one packs `a` afresh.
    const Index narrowest = packs_a ? 256 : greater(64, 2 * kernel.tile_cols);
    const Index row_bytes = lesser(narrowest, round_up(problem.n, tile_cols) * reals) *
                            size_of(real_type(kernel.element));
    depth_limit = std::clamp(b_budget / row_bytes, Index{256}, 1024 * kernel.group) / reals;
  }
  plan.chunk_depth = even_piece(problem.k, lesser(depth_limit, kMaxChunkDepth), depth_step);

  plan.kernel_addend = kernel_addend(problem, plan);

  if (!plan.is_dot) {
    constexpr Index kMaxRowBytes = 4 * kKiB;
    const Index by_cache = b_budget / (round_up(plan.chunk_depth, depth_step) * bytes);
    // With no sums to keep, wide blocks write the result in order and keep threads off each other's
    // fresh pages.
    plan.block_cols = plan.keeps_sums(problem.k)
                          ? lesser(by_cache, kMaxRowBytes / size_of(plan.total_type))
                          : by_cache;
    // Panels that are read in place and only once need no room in the cache.
    if (problem.has_packed_b() && !plan.packs_b && problem.m <= profile.strip_rows) {
      plan.block_cols = kMaxRowBytes / size_of(plan.total_type);
    }
    // Rows that lie close together are as good as packed. So are rows too few to fill a cache set,
    // and a block that is hardly reused.
    const Index row_gap = std::abs(problem.matrices[kB].row_stride);
    const bool is_compact = row_gap <= kernel.tile_cols * kernel.lane_size() ||
                            row_gap * problem.k <= profile.level1_bytes || problem.k <= 8;
    const bool is_reused =
        problem.m > 2 * kernel.tile_rows || row_gap * problem.k > profile.level2_bytes;
    if (!is_compact && is_reused) {
      plan.packs_b = true;
      plan.loop = kernel.outer.data();
    }
  }
  plan.strip_rows = strip_rows(problem, profile, plan);

  // The few blocks of a small triangle would differ in their work, so threads share its K instead.
  constexpr Index kSmallTriangleSide = 256;
  if (plan.mirrors && problem.batch_rank == 0 && problem.m <= kSmallTriangleSide) {
    const Index depth =
        std::clamp(problem.k / 32, Index{256}, kMostChunksInSlice * plan.chunk_depth);
    const Index slices = power_of_two_within(problem.k / depth);
    plan.chunk_depth = even_piece(ceil_div(problem.k, slices), plan.chunk_depth, depth_step);
    choose_slices(problem, problem.k / slices, plan);
    return;
  }
  slice_if_few_sums(problem, profile, plan.is_dot ? 1024 : 192 * 192, plan);
}

}  // namespace

void choose_blocking(const Problem& problem, const Profile& profile, Plan& plan) {
  // A product too small to mirror is just as symmetric: all its sums take their terms in one order.
  plan.mirrors = problem.symmetry != Symmetry::None && problem.m >= profile.least_triangle_side &&
                 problem.k >= profile.least_triangle_depth;
  if (plan.walks_weights()) {
    walk_weights(problem, profile, plan);
  } else if (plan.walks_panels(problem)) {
    walk_panels(problem, profile, plan);
  } else if (plan.is_dot || !try_stream_path(problem, profile, plan)) {
    choose_blocks(problem, profile, plan);
  }
  plan.prefetches_out = profile.prefetches_out &&
                        problem.sum_count() * size_of(plan.total_type) > profile.level2_bytes;
}

}  // namespace tilegemm::cpu

#include "cpu/planner.hpp"

#include <algorithm>
#include <limits>

#include "cpu/partition.hpp"

namespace tilegemm::cpu {
namespace {

// Rough costs in cycles, from which only the order of two plans is read.
constexpr double kCopyByte = 1.0 / 16;
constexpr double kTransposeElement = 0.25;
constexpr double kGatherElement = 1;
constexpr double kPackCall = 100;
constexpr double kLaneReduction = 3;
constexpr double kMemoryByte = 1.0 / 8;

constexpr Index kMaxChunkDepth = 4096;
constexpr Index kFewRows = 18;
constexpr Index kStripRows = 48;

double real(Index count) { return static_cast<double>(count); }

const Kernel* choose_kernel(const Problem& problem, const Machine& machine) {
  const DType a = problem.matrices[kA].type;
  const DType b = problem.matrices[kB].type;
  const auto best = [&](Format format) {
    // Matrix units work in whole tiles, and need both operands packed.
    const Kernel* matrix = machine.matrix_kernels[static_cast<int>(format)];
    const bool fills_tiles = lesser(problem.m, problem.n) >= 16 && problem.k >= 32;
    return matrix != nullptr && fills_tiles ? matrix
                                            : machine.vector_kernels[static_cast<int>(format)];
  };
  const auto fits_int16 = [](DType type) { return size_of(type) == 1 || type == DType::I16; };

  const Kernel* grouped = nullptr;
  switch (problem.accumulator) {
    case DType::I32:
      if (size_of(a) == 1 && size_of(b) == 1) grouped = best(Format::I8x4);
      if (grouped == nullptr && fits_int16(a) && fits_int16(b)) grouped = best(Format::I16x2);
      return grouped != nullptr ? grouped : best(Format::I32);
    case DType::I64: return best(Format::I64);
    case DType::F32:
      if (a == DType::BF16 && b == DType::BF16) grouped = best(Format::BF16x2);
      return grouped != nullptr ? grouped : best(Format::F32);
    case DType::C64: return best(Format::F32);
    default: return best(Format::F64);
  }
}

// For precision="fast", when `a` is Q8_0 with its blocks along K.
const Kernel* scaled_kernel(const Problem& problem, const Machine& machine) {
  const Matrix& a = problem.matrices[kA];
  if (!problem.allows_shortcuts || problem.accumulator != DType::F32 || a.scales == nullptr ||
      !a.rows_contiguous() || problem.k < kScaleBlock || problem.has_packed_b()) {
    return nullptr;
  }
  const Kernel* in_quads = machine.vector_kernels[static_cast<int>(Format::Q8x4)];
  return in_quads != nullptr ? in_quads : machine.vector_kernels[static_cast<int>(Format::Q8x2)];
}

// Whether the kernel could read rows of this matrix where they lie.
bool is_readable(const Matrix& matrix, const Problem& problem, const Kernel& kernel) {
  const FormatInfo& format = kernel.info();
  if (format.group == 1) return matrix.holds_rows_of(problem.accumulator);
  return matrix.holds_rows_of(format.element) && problem.k % format.group == 0 &&
         kernel.depth_step == 1 && kernel.rebias == nullptr && !is_scaled(kernel.format);
}

bool panels_suit(const Problem& problem, const Kernel& kernel) {
  return !problem.has_packed_b() || problem.b_panels.cols == kernel.tile_cols;
}

bool can_read_b_in_place(const Problem& problem, const Plan& plan) {
  if (is_complex(problem.accumulator) || !panels_suit(problem, *plan.kernel)) return false;
  const Matrix& b = problem.matrices[kB];
  if (plan.uses_dot_kernel) return is_readable(b.transposed(), problem, *plan.kernel);
  return plan.kernel->info().group == 1 && is_readable(b, problem, *plan.kernel);
}

// The reader that would spare the streamed operand its packing, or Plain if there is none.
Reader widening_reader(const Problem& problem, const Plan& plan) {
  const Matrix& streamed = problem.matrices[plan.uses_dot_kernel ? kA : kB];
  // With more rows, widening once costs less than widening for each tile.
  const bool is_worthwhile =
      plan.uses_dot_kernel || (problem.m <= kFewRows && panels_suit(problem, *plan.kernel));
  if (!is_worthwhile || problem.accumulator != DType::F32 ||
      !streamed.holds_rows_of(streamed.type)) {
    return Reader::Plain;
  }
  Plan candidate = plan;
  if (streamed.type == DType::F16) candidate.reader = Reader::F16;
  if (streamed.type == DType::BF16) candidate.reader = Reader::BF16;
  if (streamed.scales != nullptr && problem.k >= kScaleBlock) candidate.reader = Reader::Q8;
  return candidate.multiply() != nullptr ? candidate.reader : Reader::Plain;
}

// The plan for the problem as it stands, before anything is known about caches.
Plan sketch(const Problem& problem, const Kernel* kernel, bool uses_dot_kernel) {
  Plan plan{.kernel = kernel, .uses_dot_kernel = uses_dot_kernel};
  plan.packs_a = !is_readable(problem.matrices[kA], problem, *kernel);
  plan.packs_b = !can_read_b_in_place(problem, plan);
  if (bool& packs_streamed = uses_dot_kernel ? plan.packs_a : plan.packs_b; packs_streamed) {
    plan.reader = widening_reader(problem, plan);
    packs_streamed = plan.reader == Reader::Plain;
  }
  const Matrix& out = problem.matrices[kOut];
  const bool out_is_c = problem.epilogue.has_c && problem.matrices[kC].address == out.address;
  plan.out_can_hold_sums = same_bits(problem.result, problem.accumulator) &&
                           out.holds_rows_of(problem.accumulator) && !out_is_c;
  plan.writes_out_directly = plan.out_can_hold_sums && problem.epilogue.is_identity();
  return plan;
}

double copy_cycles(const Matrix& matrix, Index rows, Index cols) {
  double element = kGatherElement;
  if (matrix.rows_contiguous() && cols >= 8) {
    element = kCopyByte * real(size_of(matrix.type));
  } else if (matrix.rows_contiguous() || matrix.cols_contiguous()) {
    element = std::max(lesser(rows, cols) >= 4 ? kTransposeElement : kGatherElement,
                       2 * kCopyByte * real(size_of(matrix.type)));
  }
  return kPackCall + element * real(rows) * real(cols);
}

double item_cycles(const Problem& problem, const Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  const Index parts = parts_of(problem.accumulator);
  const Index cols = problem.n * parts;
  const Index depth = ceil_div(problem.k * parts, kernel.info().group);
  const double rate = real(kernel.lanes_per_cycle);
  double cycles = 0;
  if (plan.uses_dot_kernel) {
    // Loads, not multiplies, limit this kernel.
    cycles = real(problem.m * cols) *
             (1.4 * real(round_up(depth, kernel.vector_lanes)) / rate + kLaneReduction);
  } else {
    const double narrow_tile = cols <= kernel.vector_lanes ? 1.4 : 1;
    cycles = real(problem.m * round_up(cols, kernel.vector_lanes)) * real(depth + 2) * narrow_tile /
             rate;
  }
  const Matrices& matrices = problem.matrices;
  if (plan.packs_a) cycles += copy_cycles(matrices[kA], problem.m, problem.k);
  if (plan.packs_b) {
    cycles += real(parts) * (plan.uses_dot_kernel
                                 ? copy_cycles(matrices[kB].transposed(), problem.n, problem.k)
                                 : copy_cycles(matrices[kB], problem.k, problem.n));
  }
  if (!plan.writes_out_directly) cycles += copy_cycles(matrices[kOut], problem.m, problem.n);
  return cycles;
}

// Tries both kernels on the problem and on its transpose, and leaves it the way that won.
Plan cheapest_sketch(Problem& problem, const Machine& machine, const Kernel* kernel) {
  constexpr Index kMaxDotCols = 16;
  Plan best;
  double least = std::numeric_limits<double>::infinity();
  for (const bool transposed : {false, true}) {
    const auto consider = [&](const Plan& plan) {
      if (const double cycles = item_cycles(problem, plan); cycles < least) {
        least = cycles;
        best = plan;
        best.transposed = transposed;
      }
    };
    consider(sketch(problem, kernel, false));
    if (kernel->dot.front() != nullptr && problem.n <= kMaxDotCols) {
      consider(sketch(problem, kernel, true));
    }
    if (const Kernel* scaled = scaled_kernel(problem, machine)) {
      consider(sketch(problem, scaled, false));
    }
    problem.transpose();
  }
  if (best.transposed) problem.transpose();
  return best;
}

bool works_in_place(const Plan& plan) {
  return !plan.packs_a && !plan.packs_b && plan.writes_out_directly && plan.reader != Reader::Q8;
}

// Bytes of packed operand for each step along K, in one row of `a` or one column of `b`.
Index element_bytes(const Problem& problem, const Kernel& kernel) {
  return size_of(kernel.info().element) * parts_of(problem.accumulator);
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
  // Rows a power of two apart share a cache set, so a chunk has about as many as a set has ways.
  stream.chunk_depth =
      (plan.kernel->info().group == 1 && machine.level1_bytes <= 32 * kKiB ? 8 : 16) *
      plan.kernel->info().group;
  // Each slice costs a pass over the result, which more rows make dearer.
  choose_slices(problem,
                greater(greater(256, 64 * problem.m), lesser(problem.k / 64, kMaxChunkDepth)),
                stream);
  // Chunks this short would lose accuracy in a long slice.
  if (stream.slice_depth > 4 * kMaxChunkDepth) return false;
  const Index sums_per_col = problem.m * size_of(problem.accumulator);
  stream.block_cols = lesser(machine.level2_bytes, kMiB) / 2 / greater(sums_per_col, 32);
  // Every tile reads the same few values of `a`, whose rows might otherwise share a cache set.
  if (problem.m > 4) stream.packs_a = true;
  stream.strip_rows = problem.m;
  plan = stream;
  return true;
}

void choose_blocks(const Problem& problem, const Machine& machine, Plan& plan) {
  const Kernel& kernel = *plan.kernel;
  const Index parts = parts_of(problem.accumulator);
  const Index bytes = element_bytes(problem, kernel);
  const Index depth_step =
      greater(kernel.info().group * 16, problem.is_quantised() ? kScaleBlock : 1);
  const Index b_budget = std::clamp(machine.level2_bytes / 2, 128 * kKiB, kMiB);
  const Index tile_cols = kernel.tile_cols / parts;

  Index depth_limit = 0;
  if (plan.uses_dot_kernel) {
    plan.path = Path::Dot;
    plan.block_cols = problem.n;
    depth_limit = b_budget / 2 / (problem.n * parts * bytes);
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
    const bool keeps_sums = problem.k > plan.chunk_depth || !plan.writes_out_directly;
    plan.block_cols =
        keeps_sums ? lesser(by_cache, kMaxRowBytes / size_of(problem.accumulator)) : by_cache;
    // Panels that are read in place and only once need no room in the cache.
    if (problem.has_packed_b() && !plan.packs_b && problem.m <= kStripRows) {
      plan.block_cols = kMaxRowBytes / size_of(problem.accumulator);
    }
    // Rows that lie close together are as good as packed, and so is a block that is hardly reused.
    const Index row_gap = std::abs(problem.matrices[kB].row_stride);
    const bool is_compact = row_gap <= kernel.tile_cols * kernel.info().lane_size ||
                            row_gap * problem.k <= machine.level1_bytes;
    const bool is_reused =
        problem.m > 2 * kernel.tile_rows || row_gap * problem.k > machine.level2_bytes;
    if (!is_compact && is_reused) {
      plan.packs_b = true;
      plan.reader = Reader::Plain;
    }
  }
  plan.strip_rows = kernel.depth_step > 1 ? kernel.tile_rows : kStripRows;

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

double estimate_cycles(const Problem& problem, const Plan& plan) {
  double bytes = 0;
  for (const Role role : {kA, kB, kOut}) {
    bytes += real(problem.rows_of(role)) *
             real(problem.cols_of(role) * size_of(problem.matrices[role].type));
  }
  constexpr double kKernelCall = 15;
  return real(problem.batch_count()) *
         (kKernelCall + std::max(item_cycles(problem, plan), bytes * kMemoryByte / 4));
}

Plan make_plan(Problem& problem, const Machine& machine, int max_threads) {
  const Kernel* kernel = choose_kernel(problem, machine);

  // For a tiny product that needs no copies, weighing plans would cost more than it could save.
  constexpr Index kTinySide = 32;
  Plan plan = sketch(problem, kernel, false);
  const bool is_tiny = problem.batch_rank == 0 && (problem.m | problem.n | problem.k) < kTinySide;
  if (is_tiny && works_in_place(plan)) {
    plan.path = Path::Small;
    plan.chunk_depth = plan.slice_depth = problem.k;
    plan.block_rows = plan.strip_rows = problem.m;
    plan.block_cols = problem.n;
    return plan;
  }

  if (!problem.has_packed_b()) plan = cheapest_sketch(problem, machine, kernel);
  if (plan.uses_dot_kernel || !try_stream_path(problem, machine, plan)) {
    choose_blocks(problem, machine, plan);
  }
  partition(problem, estimate_cycles(problem, plan), max_threads, plan);
  const bool is_one_call = problem.m <= lesser(plan.block_rows, 128) &&
                           problem.n <= plan.block_cols && problem.k <= plan.chunk_depth;
  if (is_one_call && works_in_place(plan)) plan.path = Path::Small;
  return plan;
}

}  // namespace tilegemm::cpu

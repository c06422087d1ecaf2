// The families for products with too little reuse to be worth staging. They share one shader.
#include <bit>

#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

constexpr Index kMostGemvRows = 8;
constexpr Index kTinySide = 16;

Index power_of_two_from(Index count) {
  return static_cast<Index>(std::bit_ceil<std::size_t>(count));
}

// A part is up to `MostRows` rows by four columns. If `DividesK`, several threads may share one.
template <Index MostRows, bool DividesK>
void fill_plan(const Problem& problem, const Gpu& gpu, Plan& plan) {
  const Index rows = lesser(problem.m, MostRows);
  const Index parts_across = ceil_div(problem.n, 4);
  const Index parts = problem.batch_count() * ceil_div(problem.m, rows) * parts_across;
  const Index threads_to_fill =
      gpu.compute_units * gpu.profile.threads_per_unit / (rows > 2 ? 2 : 1);
  Index threads = most_threads(gpu);
  Index k_threads = 1;
  Index run = 4;
  Index slices = 1;
  if (DividesK) {
    // Enough threads must sit side by side in memory to read whole cache lines.
    constexpr Index kNeighbours = 32;
    const bool along_k = view_of(problem, kB).minor_axis() == kK;
    if (along_k && MostRows == kMostGemvRows)
      run = greater(4, 16 / size_of(problem.matrices[kB].type));
    const Index most =
        along_k ? threads : threads / lesser(power_of_two_from(parts_across), kNeighbours);
    const Index wanted =
        greater(power_of_two_within(threads_to_fill / parts), along_k ? kNeighbours : 1);
    k_threads = lesser(lesser(wanted, most), power_of_two_within(problem.k / (2 * run)));
    // Barriers cost nothing in a workgroup of one subgroup.
    if (along_k) threads = lesser(threads, greater(k_threads, gpu.max_subgroup_size));
    slices = std::clamp(lesser(threads_to_fill / (parts * k_threads), problem.k / (32 * k_threads)),
                        Index{1}, kMaxSlices);
  }
  const Index unrolled = rows > 2 || size_of(problem.accumulator) > 4 ? 4 : 16;
  // One row leaves registers for several runs of loads in flight, if a thread has that many.
  const Index runs = run > 4 && problem.k / (slices * k_threads * run) % 4 == 0 ? 4 : 2;
  plan.shader = {"direct", problem.accumulator, problem.accumulator};
  set_tile(plan.constants, {rows, 4, greater(unrolled, run * (rows == 1 ? runs : 1)), rows, 4, 1},
           threads);
  plan.constants[K_THREADS] = k_threads;
  plan.constants[RUN_LENGTH] = run;
  plan.speed = 0.25;
  split_depth(problem, slices, kMaxRun * k_threads, greater(8, run) * k_threads, plan);
}

// Only the runs, and the threads that take turns at them, bear on the order of terms.
void generalise(Dispatch& dispatch, const Gpu& gpu) {
  Constants& constants = dispatch.constants;
  constants[THREADS] = most_threads(gpu);
  constants[TILE_M] = constants[PART_M] = 2;
  constants[TILE_K] = constants[RUN_LENGTH];
}

bool is_tiny(const Problem& problem, const Gpu& /*gpu*/) {
  return greater(problem.m, problem.n) <= kTinySide;
}

bool is_tiny_and_shallow(const Problem& problem, const Gpu& gpu) {
  return is_tiny(problem, gpu) && problem.k <= 64;
}

bool has_few_rows(const Problem& problem, const Gpu& gpu) {
  const Index rows = lesser(problem.m, problem.n);
  // Narrow types take so little time to read that a register tile would spend it on padding.
  const bool is_narrow = size_of(problem.matrices[problem.m <= problem.n ? kB : kA].type) < 4;
  return rows <= gpu.profile.gemv_rows ||
         (rows <= kMostGemvRows && is_narrow && !kCoopmat.applies(problem, gpu));
}

bool has_fewer_cols(const Problem& problem) { return problem.n < problem.m; }

}  // namespace

// Many tiny matrices to a workgroup.
constinit const Family kBatched{
    "batched", false,      nullptr, &is_tiny_and_shallow, &out_is_transposed, &fill_plan<4, false>,
    nullptr,   &generalise};
// Tiny results with a long K.
constinit const Family kInterleaved{
    "interleaved",       false,   nullptr,    &is_tiny, &out_is_transposed,
    &fill_plan<4, true>, nullptr, &generalise};
// A few rows by a large matrix.
constinit const Family kGemv{"gemv",        false,           nullptr,
                             &has_few_rows, &has_fewer_cols, &fill_plan<kMostGemvRows, true>,
                             nullptr,       &generalise};

}  // namespace tilegemm::vulkan

// The family for a few rows by quantised weights, on any device.
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

bool weights_are_a(const Problem& problem) { return has_blocks(problem.matrices[kA].type); }

bool applies(const Problem& problem, const Gpu& /*gpu*/) {
  const View weights = view_of(problem, weights_are_a(problem) ? kA : kB);
  return has_blocks(weights.type) && weights.strides[kK] == 1 && problem.accumulator == DType::F32;
}

bool has_few_rows(const Problem& problem, const Gpu& gpu) {
  return (weights_are_a(problem) ? problem.n : problem.m) <= gpu.profile.weights_rows;
}

// A workgroup takes at least the four parts of a group of weights.
void fill_plan(const Problem& problem, const Gpu& gpu, Plan& plan) {
  constexpr Index kMostRows = 8;
  constexpr Index kGroupParts = kGroupRows / 4;
  const Index rows = problem.m <= 2 ? problem.m : problem.m <= 4 ? 4 : kMostRows;
  const Index parts = problem.batch_count() * ceil_div(problem.m, rows) * ceil_div(problem.n, 4);
  const Index threads_to_fill = gpu.compute_units * gpu.profile.threads_per_unit;
  const Index steps = ceil_div(problem.k, kStepLength);
  // However many the parts, one row is quicker with short workgroups, which end closer together.
  const Index least_k_threads = rows == 1 ? lesser(steps / 4, 32) : 1;
  const Index k_threads = power_of_two_within(std::min(
      {greater(threads_to_fill / parts, least_k_threads), most_threads(gpu) / kGroupParts, steps}));
  const Index slices = std::clamp(
      lesser(threads_to_fill / (parts * k_threads), steps / (8 * k_threads)), Index{1}, kMaxSlices);
  plan.shader = {"weights", DType::F32, DType::F32};
  set_tile(plan.constants, {rows, 4, kStepLength, rows, 4, 1},
           greater(k_threads * kGroupParts, 64));
  plan.constants[K_THREADS] = k_threads;
  plan.constants[RUN_LENGTH] = 8;
  plan.speed = 0.25;
  split_depth(problem, slices, kMaxRun * k_threads, kStepLength * k_threads, plan);
}

}  // namespace

constinit const Family kWeights{"weights",  false,   &applies, &has_few_rows, &weights_are_a,
                                &fill_plan, nullptr, nullptr,  true};

}  // namespace tilegemm::vulkan

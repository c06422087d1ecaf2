#include "cpu/backend.hpp"

#include <chrono>

#include "core/thread_pool.hpp"
#include "cpu/machine.hpp"
#include "cpu/run/range_guard.hpp"
#include "cpu/run/run.hpp"

namespace tilegemm::cpu {
namespace {

// `task(index)` does some work and returns how much.
template <class Task>
double rate_of(Index tasks, const Task& task) {
  std::atomic<Index> total{0};
  const auto start = std::chrono::steady_clock::now();
  run_parallel(tasks, thread_count(), [&](TaskSource& source) {
    for (Index index = 0; source.next(index);) total += task(index);
  });
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return as_double(total) / elapsed.count();
}

Plan plan_for(Problem& problem, Kernels kernels = machine().kernels) {
  return make_plan(problem, kernels, profile(), thread_count());
}

// NOLINTNEXTLINE(misc-no-recursion): each retry has one kernel fewer.
void multiply_with(Kernels kernels, Problem& problem) {
  const Plan plan = plan_for(problem, kernels);
  try {
    run(problem, plan);
  } catch (const OutOfKernelRange&) {
    std::vector others(kernels.begin(), kernels.end());
    std::erase(others, plan.kernel);
    multiply_with(others, problem);
  }
}

// One true term settles a logical sum, so the first few terms of dense operands settle them all.
// The attempts grow so fast that together they cost a fraction of the whole product.
bool is_settled_early(const Problem& problem) {
  const Matrices& matrices = problem.matrices;
  if (matrices[kOut].type != DType::Bool || !problem.leaves_sums_alone()) return false;
  if (problem.sum_count() == 1 && problem.k > 0 && *matrices[kA].data() != std::byte{} &&
      *matrices[kB].data() != std::byte{}) {
    *matrices[kOut].data() = std::byte{1};
    return true;
  }
  for (Index depth = 64; 4 * depth <= problem.k; depth *= 16) {
    Problem start = problem;
    start.k = depth;
    multiply_with(machine().kernels, start);
    if (!start.any_of_result([](const std::byte* sum) { return *sum == std::byte{}; })) return true;
  }
  return false;
}

}  // namespace

void multiply(Problem& problem) {
  if (!is_settled_early(problem)) multiply_with(machine().kernels, problem);
}

Explanation explain(Problem& problem) {
  const Plan plan = plan_for(problem);
  const Kernel& kernel = *plan.kernel;
  constexpr std::array kPathNames{"_small_", "_blocked_", "_stream_",
                                  "_dot_",   "_across_",  "_weights_"};
  const Index depth = kernel.group * (plan.is_dot ? kernel.vector_lanes : kernel.depth_step);
  const Index cols = kernel.tile_cols / (plan.is_dot ? kernel.vector_lanes : 1);
  Explanation explanation{
      .kernel = std::string(machine().instruction_set) +
                (plan.is_strided() ? "_strided_" : kPathNames[static_cast<int>(plan.path)]) +
                kernel.name,
      .tile = {kernel.tile_rows, cols / reals_in(problem.accumulator), depth},
      .block = {plan.block_rows, plan.block_cols, plan.chunk_depth},
      .slices = plan.slices,
      .threads = plan.threads,
      .transposed = problem.is_transposed,
      .mirrored = plan.mirrors,
  };
  for (const Role role : {kA, kB}) {
    if (!(role == kA ? plan.packs_a : plan.packs_b)) continue;
    explanation.copies.push_back(argument_name(role, problem.is_transposed) +
                                 ": packed block by block");
  }
  return explanation;
}

double estimate_seconds(Problem problem) {
  const Plan plan = plan_for(problem);
  return plan.total_cycles / profile().cycles_per_second / plan.threads;
}

Index panel_cols(DType type) {
  const DType plain = is_complex(type) ? type : size_of(type) > 4 ? DType::F64 : DType::F32;
  return plain_kernel(plain).panel_width();
}

double measure_peak() {
  return rate_of(Index{200} * thread_count(),
                 [&](Index) { return vectors->spin_multiply_adds(50'000); });
}

double measure_read_rate(const void* data, Index bytes) {
  return rate_of(bytes / kMiB, [&](Index piece) {
    return vectors->read_memory(static_cast<const std::byte*>(data) + piece * kMiB, kMiB);
  });
}

}  // namespace tilegemm::cpu

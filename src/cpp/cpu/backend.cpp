#include "cpu/backend.hpp"

#include <chrono>

#include "core/thread_count.hpp"
#include "core/thread_pool.hpp"
#include "cpu/machine.hpp"
#include "cpu/plan/cost.hpp"
#include "cpu/plan/planner.hpp"
#include "cpu/run/driver.hpp"
#include "cpu/run/range_guard.hpp"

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

// NOLINTNEXTLINE(misc-no-recursion): each retry has one kernel fewer.
void multiply_on(const Machine& cpu, Problem& problem) {
  const Plan plan = make_plan(problem, cpu, thread_count());
  try {
    run(problem, plan, *cpu.functions);
  } catch (const OutOfKernelRange&) {
    Machine without_kernel = cpu;
    const auto format = static_cast<int>(plan.kernel->format);
    without_kernel.vector_kernels[format] = without_kernel.matrix_kernels[format] = nullptr;
    multiply_on(without_kernel, problem);
  }
}

}  // namespace

void multiply(Problem& problem) {
  const Machine& cpu = machine();
  if (!problem.is_empty()) multiply_on(cpu, problem);
}

Explanation explain(Problem& problem) {
  const Machine& cpu = machine();
  const std::string prefix = std::string(cpu.instruction_set) + "_";
  if (problem.is_empty()) return {prefix + "empty", {0, 0, 0}, {0, 0, 0}};

  const Plan plan = make_plan(problem, cpu, thread_count());
  const Kernel& kernel = *plan.kernel;
  constexpr std::array kPathNames{"small", "blocked", "stream", "dot"};
  const Index depth =
      kernel.info().group * (plan.uses_dot_kernel ? kernel.vector_lanes : kernel.depth_step);
  const Index cols = kernel.tile_cols / (plan.uses_dot_kernel ? kernel.vector_lanes : 1);
  Explanation explanation{
      .kernel = prefix + kPathNames[static_cast<int>(plan.path)] + "_" + kernel.info().name +
                (kernel.depth_step > 1 ? "_tiles" : ""),
      .tile = {kernel.tile_rows, cols / reals_in(problem.accumulator), depth},
      .block = {plan.block_rows, plan.block_cols, plan.chunk_depth},
      .slices = plan.slices,
      .threads = plan.threads,
      .transposed = plan.transposed,
  };
  for (const Role role : {kA, kB}) {
    if (role == kA ? plan.packs_a : plan.packs_b) {
      explanation.copies.push_back(argument_name(role, plan.transposed) +
                                   ": packed block by block");
    }
  }
  return explanation;
}

double estimate_seconds(Problem problem) {
  constexpr double kCyclesPerSecond = 2.5e9;
  if (problem.is_empty()) return 0;
  const Plan plan = make_plan(problem, machine(), thread_count());
  return estimate_cycles(problem, plan) / kCyclesPerSecond / plan.threads;
}

Index panel_cols(DType type) {
  return machine()
      .vector_kernels[static_cast<int>(size_of(type) > 4 ? Format::F64 : Format::F32)]
      ->tile_cols;
}

double measure_peak() {
  const VectorFunctions& functions = *machine().functions;
  return rate_of(Index{200} * thread_count(),
                 [&](Index) { return functions.spin_multiply_adds(50'000); });
}

double measure_read_rate(const void* data, Index bytes) {
  const VectorFunctions& functions = *machine().functions;
  return rate_of(bytes / kMiB, [&](Index piece) {
    return functions.read_memory(static_cast<const std::byte*>(data) + piece * kMiB, kMiB);
  });
}

}  // namespace tilegemm::cpu

#include "cpu/plan/planner.hpp"

#include "cpu/plan/blocking.hpp"
#include "cpu/plan/cost.hpp"
#include "cpu/plan/method.hpp"
#include "cpu/plan/partition.hpp"

namespace tilegemm::cpu {
namespace {

bool works_in_place(const Plan& plan) {
  return !plan.packs_a && !plan.packs_b && plan.writes_out_directly && plan.reader != Reader::Q8 &&
         !plan.needs_range_guard;
}

}  // namespace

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
  choose_blocking(problem, machine, plan);
  const double cycles = estimate_cycles(problem, plan);
  partition(problem, cycles, max_threads, plan);
  const Index out_bytes =
      problem.batch_count() * problem.m * problem.n * size_of(problem.accumulator);
  plan.prefetches_out = machine.stalls_on_cold_stores && out_bytes > machine.level2_bytes;
  const bool is_one_call = problem.m <= lesser(plan.block_rows, 128) &&
                           problem.n <= plan.block_cols && problem.k <= plan.chunk_depth;
  if (is_one_call && works_in_place(plan)) plan.path = Path::Small;
  plan.shared_rows = rows_to_share(problem, cycles, machine.cores, plan);
  return plan;
}

}  // namespace tilegemm::cpu

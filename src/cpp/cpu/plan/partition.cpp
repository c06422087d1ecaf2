// The third step of planning: tasks for the threads.
#include <algorithm>
#include <limits>

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {
namespace {

// A block's sums wait in the thread's scratch memory between chunks of K.
constexpr Index kBlockSumBytes = 2 * kMiB;

// Whole strips, and enough of them to hide the cost of claiming them.
Index rows_to_share(const Problem& problem, const Profile& profile, const Plan& plan) {
  // With many threads to a core, those that wait to help would take time from those that work.
  if (plan.threads == 1 || plan.threads > 4 * profile.cores) return 0;
  if (plan.path == Path::Small || plan.block_rows <= 2 * plan.strip_rows) return 0;
  const Index passes = problem.batch_count() * ceil_div(problem.n, plan.block_cols) *
                       ceil_div(greater(problem.k, 1), plan.chunk_depth);
  const double row_cycles = plan.total_cycles / as_double(passes) / as_double(problem.m);
  const Index rows =
      round_up(1 + static_cast<Index>(profile.task_cycles / row_cycles), plan.strip_rows);
  return plan.block_rows > 2 * rows ? rows : 0;
}

}  // namespace

void partition(const Problem& problem, const Profile& profile, int max_threads, Plan& plan) {
  const double cycles = plan.total_cycles = total_cycles(problem, profile, plan);
  const Kernel& kernel = *plan.kernel;
  const Index tile_rows = kernel.tile_rows;
  const Index tile_cols = plan.is_dot ? problem.n : kernel.panel_width();
  const Index threads = profile.threads_for(cycles, max_threads);
  const Index items = problem.batch_count();
  const Index products = items * plan.slices;
  const auto tallest = [&](Index cols) {
    return problem.k <= plan.chunk_depth ? problem.m
                                         : kBlockSumBytes / (cols * size_of(plan.total_type));
  };

  plan.block_cols = even_piece(problem.n, greater(plan.block_cols, tile_cols), tile_cols);
  plan.block_rows = even_piece(problem.m, tallest(plan.block_cols), tile_rows);

  if (threads > 1 && products < 8 * threads) {
    // Every block reads its rows of `a` and its columns of `b` afresh. These are the costs of that,
    // as a number of extra columns and rows.
    const double per_element = as_double(kernel.lanes_per_cycle) / 4;
    // Memory streams fastest in long runs, which counts as much.
    double extra_cols = plan.path == Path::Stream ? 1024 : per_element * (plan.packs_a ? 2 : 0.5);
    double extra_rows = per_element * (plan.packs_b ? 2 : 0.5);
    // Rounding `a` costs far more than copying it. The weights are unpacked for each strip anyway.
    const bool rounds_a =
        plan.path == Path::Weights && kernel.accepts.is_shortcut && kernel.depth_step == 1;
    if (rounds_a) {
      extra_cols = profile.round_element * as_double(kernel.lanes_per_cycle);
      extra_rows = profile.unpack_weight * as_double(kernel.lanes_per_cycle);
    }
    const Index least_across = ceil_div(problem.n, plan.block_cols);
    const Index most_across = lesser(least_across + threads, ceil_div(problem.n, tile_cols));
    double least = std::numeric_limits<double>::infinity();
    for (Index across = least_across; across <= most_across; across += 1 + across / 16) {
      const Index cols = lesser(round_up(ceil_div(problem.n, across), tile_cols), problem.n);
      const Index columns_of_blocks = products * ceil_div(problem.n, cols);
      const Index least_down = ceil_div(problem.m, tallest(cols));
      const Index most_down =
          plan.path == Path::Stream || (plan.walks_panels(problem) && products >= threads)
              ? least_down
              : lesser(least_down + ceil_div(8 * threads, columns_of_blocks),
                       ceil_div(problem.m, tile_rows));
      for (Index down = least_down; down <= most_down; down += 1 + down / 16) {
        const Index rows = lesser(round_up(ceil_div(problem.m, down), tile_rows), problem.m);
        const Index tasks = columns_of_blocks * ceil_div(problem.m, rows);
        // Threads never keep quite in step, so the last task runs partly alone.
        const double rounds = as_double(ceil_div(tasks, threads)) + 0.15;
        const double strips = rounds_a ? as_double(ceil_div(rows, profile.weights_strip_rows)) : 1;
        const double time =
            rounds * (as_double(rows) + strips * extra_rows) * (as_double(cols) + extra_cols);
        if (time < least) {
          least = time;
          plan.block_rows = rows;
          plan.block_cols = cols;
        }
      }
    }
  }

  const Index blocks =
      ceil_div(problem.m, plan.block_rows) * ceil_div(problem.n, plan.block_cols) * plan.slices;
  if (items > 1 && blocks == 1) {
    const double runs = std::max(cycles / profile.task_cycles, as_double(threads));
    plan.block_items = static_cast<Index>(std::max(1.0, as_double(items) / runs + 0.999));
  }
  plan.strip_rows = lesser(plan.strip_rows, plan.block_rows);
  plan.threads = static_cast<int>(lesser(threads, blocks * ceil_div(items, plan.block_items)));
  const bool is_one_call = problem.m <= lesser(plan.block_rows, 128) &&
                           problem.n <= plan.block_cols && problem.k <= plan.chunk_depth;
  if (is_one_call && plan.needs_no_scratch() && plan.path != Path::Weights) plan.path = Path::Small;
  plan.shared_rows = rows_to_share(problem, profile, plan);
}

}  // namespace tilegemm::cpu

#include "cpu/layers/attention_plan.hpp"

namespace tilegemm::cpu {

AttentionPlan plan_attention(const Attention& attention, const Kernel& kernel,
                             const Profile& profile, int max_threads) {
  const Index rows = attention.group_rows();
  const Index groups = attention.batch_count() * attention.groups;
  const Index sizes = attention.head_size + attention.n;
  AttentionPlan plan{.has_queries_in_lanes = rows > kMostQueriesAlongKeys,
                     .block_heads = attention.group_heads,
                     .block_queries = attention.m};

  // Too few queries to occupy a large machine are made up for by slicing the keys.
  constexpr Index kEnoughTasks = 32;
  const Index shortest_slice = (plan.has_queries_in_lanes ? 8 : 2) * kBlockKeys;
  const Index slices = lesser(ceil_div(kEnoughTasks, groups * ceil_div(rows, 128)),
                              greater(attention.keys / shortest_slice, 1));
  plan.slice_keys = round_up(ceil_div(attention.keys, slices), kBlockKeys);
  plan.slices = ceil_div(attention.keys, plan.slice_keys);

  // Reading the keys and values costs about as much as multiplying a few queries by them.
  const double cycles = as_double(groups) * as_double(rows + 4) * as_double(attention.keys + 16) *
                        as_double(sizes + 32) / as_double(kernel.lanes_per_cycle);
  plan.threads = profile.threads_for(cycles, max_threads);
  if (!plan.has_queries_in_lanes) return plan;

  // A task's queries and sums stay in the second-level cache. More of them share each copy of the
  // keys and values, but fewer share the work out better.
  const Index in_cache = profile.level2_bytes / 2 / (4 * sizes);
  const Index per_task = groups * plan.slices * rows / (plan.threads > 1 ? 4 * plan.threads : 1);
  const Index block_rows = greater(std::min({in_cache, per_task, Index{512}}), 64);
  plan.block_queries = lesser(
      even_piece(attention.m, block_rows / attention.group_heads, kernel.tile_cols), attention.m);
  plan.block_heads =
      even_piece(attention.group_heads, greater(block_rows / plan.block_queries, 1), 1);
  return plan;
}

}  // namespace tilegemm::cpu

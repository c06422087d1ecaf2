// Runs attention, a norm or RoPE, block by block.
#include "vulkan/layers/layers.hpp"

#include "vulkan/runtime/blocks.hpp"

namespace tilegemm::vulkan {

void execute_attention(Device& device, const Attention& attention) {
  const AttentionPlan plan = plan_attention(attention, device.adapter.gpu);
  const auto partials = plan.partial_bytes > 0 ? device.pool.take(plan.partial_bytes) : nullptr;
  const Extents extents = extents_of(attention);
  InterruptPoller poller;
  const auto run = [&](Index head, Extents start, Extents size) {
    // Even queries that see nothing need a dispatch, to write their zeros.
    const Index end = greater(attention.end_of_keys(start[kM] + size[kM] - 1), 1);
    const bool finishes = plan.slices == 1 && end <= plan.block[kN];
    Views views;
    for (; start[kN] < end; start[kN] += plan.block[kN]) {
      size[kN] = lesser(plan.block[kN], end - start[kN]);
      views = views_of(attention, head / extents[kInnerBatch], start);
      const uint flags = finishes ? FINISHES : start[kN] > 0 ? ADDS_PARTIAL_SUMS : 0;
      record(device, attention_dispatch(attention, plan, views, start, size, flags),
             partials.get());
      poller.poll();
    }
    if (!finishes) record(device, merge_dispatch(attention, plan, views, size), partials.get());
  };
  Extents all_keys = plan.block;
  all_keys[kN] = attention.keys;
  for_each_block(device, attention.batch_count() * extents[kInnerBatch], extents, all_keys, run);
}

void execute_rows(Device& device, const RowWork& work) {
  const Gpu& gpu = device.adapter.gpu;
  InterruptPoller poller;
  const auto run = [&](Index item, const Extents& start, const Extents& size) {
    Views views;
    for (const Role role : kLayerRoles) views[role] = view_of(work, role, item).at(start);
    record(device, rows_dispatch(work, views, start[kM], size, gpu));
    poller.poll();
  };
  for_each_block(device, work.batch_count(), extents_of(work, 1), choose_block(work, gpu), run);
}

}  // namespace tilegemm::vulkan

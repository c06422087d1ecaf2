// The blocks and dispatches of norms and RoPE.
#include "vulkan/families/family.hpp"
#include "vulkan/layers/layers.hpp"

namespace tilegemm::vulkan {
namespace {

std::optional<Axis> axis_past_limits(const RowWork& work, const Extents& block, const Gpu& gpu) {
  for (const Role role : kLayerRoles) {
    if (!work.uses[role]) continue;
    if (const auto axis = axis_past_range(view_of(work, role), block, kN, gpu)) return axis;
  }
  // The grid has a row of workgroups for each item.
  if (block[kM] > gpu.max_workgroups_x || block[kM] > kMaxIndex / most_threads(gpu)) return kM;
  const bool is_one_row = items_in(block) * block[kM] == 1;
  if (items_in(block) <= gpu.max_workgroups_yz &&
      (is_one_row || elementwise_work(block) <= gpu.work_limit())) {
    return std::nullopt;
  }
  return block[kOuterBatch] > 1 ? kOuterBatch : block[kInnerBatch] > 1 ? kInnerBatch : kM;
}

}  // namespace

Extents choose_block(const RowWork& work, const Gpu& gpu) {
  Extents block = extents_of(work, 1);
  while (const auto axis = axis_past_limits(work, block, gpu))
    block[*axis] = halved(block[*axis], gpu);
  return block;
}

Dispatch rows_dispatch(const RowWork& work, const Views& views, Index first_row,
                       const Extents& size, const Gpu& gpu) {
  Dispatch dispatch{
      {work.rotates() ? "rope" : "norm", DType::F32, DType::F32}, kDefaultConstants, size};
  Constants& constants = dispatch.constants;
  const Index threads = constants[THREADS] = most_threads(gpu);
  // RoPE takes two quads at a time, and a norm holds four.
  const Index quads = work.rotates() ? 2 : 4;
  const Index row_threads = constants[K_THREADS] =
      lesser(power_of_two_within(2 * ceil_div(work.n, 4 * quads) - 1), threads);
  constants[PART_N] = quads;
  constants[HOLDS_ROW] = !work.rotates() && work.n <= 4 * quads * row_threads;
  constants[CENTRES] = work.operation == RowOperation::LayerNorm;
  constants[INTERLEAVED] = work.operation == RowOperation::InterleavedRope;
  dispatch.workgroups = {word(ceil_div(size[kM] * row_threads, threads)), word(items_in(size)), 1};
  dispatch.work = elementwise_work(size);
  if (work.rotates()) {
    struct Named {
      ROPE_ARGUMENTS
    };
    const std::uint64_t slowdown = as_fraction(work.slowdown());
    const std::uint64_t position = static_cast<std::uint64_t>(work.first_position) + first_row;
    dispatch.set_own(Named{word(size[kM]),
                           word(work.n),
                           word(size[kInnerBatch]),
                           {word(slowdown), word(slowdown >> 32)},
                           {word(position), word(position >> 32)}});
  } else {
    struct Named {
      NORM_ARGUMENTS
    };
    dispatch.set_own(Named{word(size[kM]), word(work.n), word(size[kInnerBatch]), work.epsilon});
  }
  // The second half of a row that is turned must start a quad too.
  const bool may_be_aligned = work.operation != RowOperation::Rope || work.n % 8 == 0;
  constants[WHOLE_QUADS] = may_be_aligned && work.n % 4 == 0;
  for (const Role role : kLayerRoles) {
    if (work.uses[role]) use_lines(dispatch, role, views[role], may_be_aligned);
  }
  return dispatch;
}

}  // namespace tilegemm::vulkan

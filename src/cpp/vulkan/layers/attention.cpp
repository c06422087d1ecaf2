// The slices, blocks and dispatches of attention.
#include "vulkan/families/family.hpp"
#include "vulkan/layers/layers.hpp"

namespace tilegemm::vulkan {
namespace {

struct AttentionArguments {
  ATTENTION_ARGUMENTS
};

constexpr Index kPartialBytes = 32;  // For each quad of a row, in each slice.

bool is_shared_by_group(Role role) { return role == kKeys || role == kValues; }

Index heads_in_group(const Attention& attention, const Extents& size) {
  return lesser(attention.group_heads, size[kInnerBatch]);
}

Index row_tiles(const Attention& attention, const AttentionPlan& plan, const Extents& size) {
  return ceil_div(size[kM] * heads_in_group(attention, size), plan.constants[TILE_M]);
}

Index groups_in(const Attention& attention, const Extents& size) {
  return items_in(size) / heads_in_group(attention, size);
}

Extents covered_by(const Attention& attention, Role role, Extents size) {
  if (is_shared_by_group(role)) size[kInnerBatch] /= heads_in_group(attention, size);
  if (role == kValues || role == kOut) size[kK] = attention.n;
  return size;
}

double work_of(const Attention& attention, const AttentionPlan& plan, const Extents& size) {
  // Beside a product's, these multiply-adds wait more, and a tile may be far from full.
  const double slowness = plan.shader.element == DType::F32 ? 2 : 0.5;
  return slowness * as_double(groups_in(attention, size)) *
         as_double(row_tiles(attention, plan, size) * plan.constants[TILE_M]) *
         as_double(size[kN] + plan.constants[TILE_N]) *
         as_double(attention.head_size + attention.n + 32);
}

Index partial_bytes_of(const Attention& attention, const AttentionPlan& plan) {
  const Extents& block = plan.block;
  if (plan.slices == 1 && block[kN] == attention.keys) return 0;
  return plan.slices * items_in(block) * block[kM] * ceil_div(attention.n, 4) * kPartialBytes;
}

std::optional<Axis> axis_past_limits(const Attention& attention, const AttentionPlan& plan,
                                     const Gpu& gpu) {
  const Extents& block = plan.block;
  // This keeps the first axis of each grid within what any device takes.
  constexpr Index kMostRows = Index{1} << 16;
  if (block[kM] * heads_in_group(attention, block) > kMostRows)
    return block[kM] > 1 ? kM : kInnerBatch;
  const Views views = views_of(attention, 0, {});
  for (const Role role : kLayerRoles) {
    if (!attention.uses[role]) continue;
    if (const auto axis = axis_past_range(views[role], covered_by(attention, role, block), kK, gpu))
      return axis;
  }
  if (items_in(block) <= gpu.max_workgroups_yz &&
      work_of(attention, plan, block) <= gpu.work_limit() &&
      partial_bytes_of(attention, plan) <= gpu.temporary_bytes()) {
    return std::nullopt;
  }
  if (block[kOuterBatch] > 1) return kOuterBatch;
  if (block[kInnerBatch] > attention.group_heads) return kInnerBatch;
  return block[kM] > 1 ? kM : block[kInnerBatch] > 1 ? kInnerBatch : kN;
}

Dispatch dispatch_with(const Attention& attention, const Shader& shader, const Constants& constants,
                       const Extents& size, const AttentionArguments& arguments) {
  Dispatch dispatch{shader, constants, size};
  dispatch.constants[VALUE_SIZE] = attention.n;
  auto& covered = dispatch.set_own(arguments).covered;
  for (const Role role : kLayerRoles) covered[role] = covered_by(attention, role, size);
  return dispatch;
}

}  // namespace

Extents extents_of(const Attention& attention) {
  return {batch_axis(attention, kInnerBatch).extent, attention.groups * attention.group_heads,
          attention.m, attention.keys, attention.head_size};
}

AttentionPlan plan_attention(const Attention& attention, const Gpu& gpu) {
  AttentionPlan plan{.block = extents_of(attention)};
  Extents& block = plan.block;
  choose_tile(attention, gpu, plan);
  plan.constants[HEAD_SIZE] = attention.head_size;
  // Too few rows to occupy the device are made up for by slicing the keys.
  // A slice must be long enough to repay writing and merging its partial sums.
  const Index workgroups = (plan.shader.element == DType::F32 ? 4 : 2) * gpu.compute_units;
  const Index shortest_slice = greater(4 * plan.constants[TILE_M], 64);
  const Index tiles = groups_in(attention, block) * row_tiles(attention, plan, block);
  plan.slices =
      std::clamp<Index>(lesser(workgroups / tiles, attention.keys / shortest_slice), 1, 64);
  // A software device limits all of a thread's loops together, and these are nested deeply.
  block[kN] = lesser(block[kN], plan.slices * (gpu.kind == "software" ? kMaxRun / 16 : kMaxRun));
  while (const auto axis = axis_past_limits(attention, plan, gpu)) {
    const Index half = halved(block[*axis], gpu);
    const Index step = *axis == kInnerBatch ? attention.group_heads : 1;
    block[*axis] = block[*axis] > step ? round_up(half, step) : 1;
  }
  plan.partial_bytes = partial_bytes_of(attention, plan);
  return plan;
}

Views views_of(const Attention& attention, Index first_item, const Extents& start) {
  const Matrices matrices = attention.item(first_item);
  Views views;
  for (const Role role : kLayerRoles) {
    const Matrix& matrix = matrices[role];
    View view{is_shared_by_group(role) ? kN : kM,
              role == kMask ? kN : kK,
              matrix.address,
              matrix.type,
              false,
              matrix.memory};
    view.strides[kOuterBatch] = batch_axis(attention, kInnerBatch).strides[role];
    view.strides[kInnerBatch] = attention.head_strides[role];
    view.strides[view.row_axis] = matrix.row_stride;
    view.strides[view.col_axis] = matrix.col_stride;
    Extents corner = start;
    if (is_shared_by_group(role)) corner[kInnerBatch] /= attention.group_heads;
    views[role] = view.at(corner);
  }
  return views;
}

Dispatch attention_dispatch(const Attention& attention, const AttentionPlan& plan,
                            const Views& views, const Extents& start, const Extents& size,
                            uint flags) {
  const Index first_end =
      std::clamp(attention.end_of_keys(start[kM]) - start[kN], -size[kM], size[kN]);
  Dispatch dispatch = dispatch_with(attention, plan.shader, plan.constants, size,
                                    {word(size[kM]), word(size[kN]), word(size[kInnerBatch]), flags,
                                     static_cast<int>(first_end), attention.scale});
  dispatch.constants[GROUP_HEADS] = heads_in_group(attention, size);
  for (const Role role : kLayerRoles) {
    if (attention.uses[role]) use_lines(dispatch, role, views[role]);
  }
  dispatch.workgroups = {word(row_tiles(attention, plan, size)), word(plan.slices),
                         word(groups_in(attention, size))};
  dispatch.work = work_of(attention, plan, size);
  return dispatch;
}

Dispatch merge_dispatch(const Attention& attention, const AttentionPlan& plan, const Views& views,
                        const Extents& size) {
  Dispatch dispatch =
      dispatch_with(attention, {"merge", DType::F32, DType::F32}, kDefaultConstants, size,
                    {word(size[kM]), word(plan.slices), word(size[kInnerBatch])});
  use_lines(dispatch, kOut, views[kOut]);
  const Index quads = size[kM] * ceil_div(attention.n, 4);
  const Index sharers = dispatch.constants[K_THREADS] =
      power_of_two_within(lesser(plan.slices, 16));
  dispatch.workgroups = {word(ceil_div(quads * sharers, dispatch.constants[THREADS])),
                         word(items_in(size)), 1};
  dispatch.work = elementwise_work({items_in(size), plan.slices, size[kM], attention.n});
  return dispatch;
}

}  // namespace tilegemm::vulkan

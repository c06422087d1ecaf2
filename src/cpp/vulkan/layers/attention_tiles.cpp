// Picks the shader and the tile of attention.
#include "vulkan/layers/layers.hpp"

namespace tilegemm::vulkan {
namespace {

constexpr Index kLeastThreads = 128;  // Fewer would keep too few loads in flight.

// What shaders/layers/attention_tile.glsl takes for one line of its stage.
Index line_bytes(const Attention& attention, Index unit, Index packet_length) {
  return 16 * (round_up(greater(attention.head_size, attention.n), unit) / packet_length | 1);
}

// `bytes` are those of the stage and of the tile kind.
bool use_tile_if_it_fits(const Tile& tile, Index threads, Index bytes, const Gpu& gpu,
                         AttentionPlan& plan) {
  if (threads > gpu.max_threads || bytes + 8 * tile.m + 64 > gpu.shared_bytes) return false;
  set_tile(plan.constants, tile, threads);
  return true;
}

bool plan_for_matrix_units(const Attention& attention, const Gpu& gpu, AttentionPlan& plan) {
  const DType type = attention.matrices[kQueries].type;
  const Fragment* fragment = fragment_of(gpu, type);
  if (!has_one_narrow_type(attention) || fragment == nullptr || fragment->n != fragment->k)
    return false;
  const Index side = fragment->n;
  const Index held = ceil_div(attention.head_size, side) + ceil_div(attention.n, side);
  if (held > gpu.profile.most_attention_fragments) return false;
  const std::optional<LaneLayout>& layout = gpu.lane_layouts[static_cast<int>(type)];
  const bool holds_each_once = layout && layout->sums * gpu.max_subgroup_size == fragment->m * side;
  const Index lane_sums = holds_each_once ? layout->sums : 0;
  const Index groups = attention.batch_count() * attention.groups;
  // Past the least workgroup, a taller tile must not leave units idle.
  const auto is_too_tall = [&](Index subgroups) {
    const Index rows = subgroups * fragment->m;
    return (subgroups > 1 && rows >= 2 * attention.group_rows()) ||
           (subgroups * gpu.max_subgroup_size > kLeastThreads &&
            groups * ceil_div(attention.group_rows(), rows) < gpu.compute_units);
  };
  for (const Tile& counts : gpu.profile.coopmat_attention_tiles) {
    if (is_too_tall(counts.m)) continue;
    const Tile tile{counts.m * fragment->m, counts.n * side};
    const Index threads = greater(counts.m * gpu.max_subgroup_size, kLeastThreads);
    const Index half_row_bytes = 4 * round_up(ceil_div(attention.n, 2), side) + 16;
    const Index bytes =
        greater(2 * tile.n * line_bytes(attention, side, 8), tile.m * half_row_bytes) +
        tile.m * (4 * side + 16 + (lane_sums > 0 ? 0 : 2 * side));
    // The queries pass through the stage of the keys and values.
    if (tile.m > 2 * tile.n || !use_tile_if_it_fits(tile, threads, bytes, gpu, plan)) continue;
    plan.shader = {"attention_coopmat", type, DType::F32};
    std::ranges::copy(std::array{fragment->m, side, side}, &plan.constants[FRAGMENT_M]);
    plan.constants[RUN_LENGTH] = 8;
    plan.constants[LANE_SUMS] = lane_sums;
    return true;
  }
  return false;
}

void plan_for_registers(const Attention& attention, const Gpu& gpu, AttentionPlan& plan) {
  plan.shader = {"attention_register", DType::F32, DType::F32};
  for (Tile tile : gpu.profile.attention_tiles) {
    if (tile.m >= greater(2 * attention.group_rows(), 8)) continue;
    const Index threads = tile.m / tile.part_m * (tile.n / tile.part_n);
    tile.k_threads = lesser(power_of_two_within(threads / tile.m), tile.n / 4);
    const Index bytes = (tile.m + tile.n) * line_bytes(attention, 4, 4) +
                        4 * tile.m * (tile.n + tile.k_threads + 5);
    if (use_tile_if_it_fits(tile, threads, bytes, gpu, plan)) return;
  }
  throw DeviceError(gpu.name + " has too little shared memory for heads of this size");
}

}  // namespace

bool has_one_narrow_type(const Attention& attention) {
  const DType type = attention.matrices[kQueries].type;
  const auto has_it = [&](Role role) { return attention.matrices[role].type == type; };
  return size_of(type) == 2 && std::ranges::all_of(std::array{kKeys, kValues, kOut}, has_it);
}

void choose_tile(const Attention& attention, const Gpu& gpu, AttentionPlan& plan) {
  if (!plan_for_matrix_units(attention, gpu, plan)) plan_for_registers(attention, gpu, plan);
}

}  // namespace tilegemm::vulkan

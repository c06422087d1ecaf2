// How attention, norms and RoPE are carried out on a Vulkan device. Nothing here needs a driver.
#pragma once

#include "core/errors.hpp"
#include "core/layers.hpp"
#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

// In attention's extents, the inner batch is the heads of the queries, M the queries, N the keys
// and K the size of a head (attention.cpp).

struct AttentionPlan {
  Shader shader;
  Constants constants = kDefaultConstants;
  Index slices = 1;  // Of the keys of one dispatch, which are weighed side by side.
  // What one dispatch takes. Its heads are whole groups, or a single one.
  Extents block{};
  Index partial_bytes = 0;  // Zero if every dispatch finishes its own rows.
};

Extents extents_of(const Attention& attention);
AttentionPlan plan_attention(const Attention& attention, const Gpu& gpu);

// The matrices from `start` on, in the run of the inner batch axis that begins with `first_item`.
Views views_of(const Attention& attention, Index first_item, const Extents& start);

// `flags` may have ADDS_PARTIAL_SUMS or FINISHES.
Dispatch attention_dispatch(const Attention& attention, const AttentionPlan& plan,
                            const Views& views, const Extents& start, const Extents& size,
                            uint flags);
Dispatch merge_dispatch(const Attention& attention, const AttentionPlan& plan, const Views& views,
                        const Extents& size);

// Its shader and tile (attention_tiles.cpp).

// Only then can matrix units take it: they round the weights, which only such a result hides.
bool has_one_narrow_type(const Attention& attention);
void choose_tile(const Attention& attention, const Gpu& gpu, AttentionPlan& plan);

// Norms and RoPE, whose blocks are whole rows (rows.cpp).

Extents choose_block(const RowWork& work, const Gpu& gpu);
Dispatch rows_dispatch(const RowWork& work, const Views& views, Index first_row,
                       const Extents& size, const Gpu& gpu);

// What both share.

// Binds a layer's matrix, whose lines run along its columns.
inline void use_lines(Dispatch& dispatch, Role role, const View& view, bool may_be_aligned = true) {
  constexpr std::array kAligned{A_ALIGNED, B_ALIGNED, C_ALIGNED};
  dispatch.views[role] = &view;
  dispatch.constants[static_cast<int>(A_TYPE) + role] = static_cast<uint>(view.type);
  if (role == kBias) return;
  const Index run = role == kOut ? 4 : dispatch.constants[RUN_LENGTH];
  dispatch.constants[role == kOut ? OUT_ALIGNED : kAligned[role]] =
      may_be_aligned && view.has_aligned_runs(view.col_axis, run, dispatch.covered(role));
}

// The axis to halve if a shader cannot bind this much of the view. It is never `whole`.
inline std::optional<Axis> axis_past_range(const View& view, const Extents& covered, Axis whole,
                                           const Gpu& gpu) {
  if (view.span(covered).size() <= gpu.binding_bytes()) return std::nullopt;
  return std::ranges::max(kAxes, {}, [&](Axis axis) {
    return axis == whole ? -1 : (covered[axis] - 1) * std::abs(view.strides[axis]);
  });
}

inline Index halved(Index extent, const Gpu& gpu) {
  if (extent == 1) throw DeviceError(gpu.name + " has too little memory for one row of this call");
  return ceil_div(extent, 2);
}

}  // namespace tilegemm::vulkan

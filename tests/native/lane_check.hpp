// The layouts of fragments that real GPUs have, as the probe would report them.
#pragma once

#include <functional>
#include <vector>

#include "vulkan/plan/plan.hpp"

namespace tilegemm::check {

// `element(lane, place)` gives the k and the column, in a fragment of 16 by 16.
inline std::optional<vulkan::LaneLayout> layout_from(
    Index places, const std::function<std::pair<Index, Index>(Index, Index)>& element) {
  constexpr Index kLanes = 32;
  std::vector<std::uint32_t> report(kLanes * vulkan::PROBED_PLACES, ~0U);
  for (Index i = 0; i < kLanes * places; ++i) {
    const auto [k, column] = element(i / places, i % places);
    report[i / places * vulkan::PROBED_PLACES + i % places] = 16 * k + column;
  }
  return vulkan::find_lane_layout({0, 16, 16, 16}, report);
}

inline bool lane_layouts_are_recognised() {
  const auto nvidia = [](Index lane, Index i) {
    return std::pair{lane % 4 * 2 + i % 2 + i / 2 % 2 * 8, lane / 4 + i / 4 * 8};
  };
  const auto quartered = layout_from(8, nvidia);
  const auto by_column =
      layout_from(16, [](Index lane, Index i) { return std::pair{i, lane % 16}; });
  const auto by_row = layout_from(16, [](Index lane, Index i) { return std::pair{lane % 16, i}; });
  const auto one_lane_off =
      layout_from(8, [&](Index lane, Index i) { return nvidia(lane, lane == 31 ? i ^ 1 : i); });
  return quartered && quartered->columns == 2 && quartered->depth == 4 &&
         quartered->lanes_run_along_k && quartered->pairs_take_turns && by_column &&
         by_column->columns == 1 && by_column->depth == 16 && !by_row && !one_lane_off;
}

}  // namespace tilegemm::check

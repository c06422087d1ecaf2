#include "vulkan/plan/lane_layout.hpp"

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {
namespace {

constexpr Index kPlaces = PROBED_PLACES;

// The elements that one lane holds.
std::span<const uint> held(std::span<const uint> report, Index lane) {
  const auto places = report.subspan(lane * kPlaces, kPlaces);
  return {places.begin(), std::ranges::find(places, ~uint{0})};
}

bool explains(const LaneLayout& layout, const Fragment& fragment, std::span<const uint> report) {
  const Index column_classes = fragment.n / layout.columns;
  const Index depth_classes = fragment.k / layout.depth;
  const Index lanes = std::ssize(report) / kPlaces;
  for (Index lane = 0; lane < lanes; ++lane) {
    const bool along_k = layout.lanes_run_along_k;
    const Index column_class = (along_k ? lane / depth_classes : lane) % column_classes;
    const Index depth_class = (along_k ? lane : lane / column_classes) % depth_classes;
    const auto elements = held(report, lane);
    if (std::ssize(elements) != layout.columns * layout.depth) return false;
    for (Index i = 0; i < std::ssize(elements); ++i) {
      const Index own = i % layout.depth / 2;
      const Index pair = layout.pairs_take_turns ? own * depth_classes + depth_class
                                                 : depth_class * layout.depth / 2 + own;
      const Index column = column_class + i / layout.depth * column_classes;
      if (elements[i] != (2 * pair + i % 2) * fragment.n + column) return false;
    }
  }
  return lanes >= column_classes * depth_classes;
}

}  // namespace

std::optional<LaneLayout> find_lane_layout(const Fragment& fragment, std::span<const uint> report) {
  for (const Index columns : {1, 2}) {
    const Index depth = std::ssize(held(report, 0)) / columns;
    if (depth == 0 || depth % 4 != 0 || fragment.k % depth != 0) continue;
    for (const bool lanes_run_along_k : {false, true}) {
      for (const bool pairs_take_turns : {false, true}) {
        const LaneLayout layout{columns, depth, lanes_run_along_k, pairs_take_turns, true};
        if (explains(layout, fragment, report)) return layout;
      }
    }
  }
  return std::nullopt;
}

std::optional<LaneLayout> choose_lane_layout(const Fragment& fragment, Index lanes) {
  const Index depth = greater(fragment.n / 2 * fragment.k / lanes, 4);
  if (depth > fragment.k) return std::nullopt;
  return LaneLayout{2, depth, true, true, false};
}

}  // namespace tilegemm::vulkan

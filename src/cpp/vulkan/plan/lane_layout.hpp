// Which lane of a subgroup brings which elements of `b` to a fragment. Drivers do not say where
// lanes hold them, so a shader probes it. If the answer has the form below, each lane fills its own
// places.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "vulkan/plan/description.hpp"

namespace tilegemm::vulkan {

// In `b`, a lane has `depth` elements of one column, then the same of any other `columns`. Its
// columns are evenly spread, and the first is its column class. Lanes that have the same places
// along K make a depth class.
struct LaneLayout {
  Index columns;
  Index depth;
  bool lanes_run_along_k;  // Whether neighbouring lanes differ in depth class, or in column class.
  // A lane's elements come in pairs of neighbours along K. The depth classes take turns at those,
  // or else each has all of its own together.
  bool pairs_take_turns;
  bool is_the_drivers;  // If not, the elements reach their places through shared memory.
  // How many of a fragment's sums a lane holds, if `a` has the same element in each place, so that
  // one can become the other. Otherwise it is 0.
  Index sums = 0;
};

// For each lane, `report` has PROBED_PLACES words. Each is the number in C order of the element in
// that place, or all ones past the lane's last.
std::optional<LaneLayout> find_lane_layout(const Fragment& fragment,
                                           std::span<const std::uint32_t> report);

// A layout of our own, for subgroups of at least `lanes`. There is none if they are too few.
std::optional<LaneLayout> choose_lane_layout(const Fragment& fragment, Index lanes);

}  // namespace tilegemm::vulkan

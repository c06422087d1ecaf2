// A family is one way of multiplying on a GPU: a shader, and all that the planner knows about it.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

struct Family {
  const char* name;
  // Whether each workgroup sums one tile. If not, the parts of all tiles are dealt out in a line.
  bool is_tiled;
  bool (*applies)(const Problem&, const Gpu&);  // Null if it always does.
  // Whether it beats the families after it. Null if it does wherever it applies.
  bool (*is_best)(const Problem&, const Gpu&);
  // Whether it would rather have out' = b' a'.
  bool (*transposes)(const Problem&);
  // Sets the family's share of the plan: its shader, geometry, cost and slices of K.
  void (*fill_plan)(const Problem&, const Gpu&, Plan&);
  // For any constants that depend on the dispatch. May be null.
  void (*set_constants)(Dispatch&);
  // Sets the geometry of its general shader, which must take each sum's terms in the same order.
  // Null if it has so few shaders that it needs none.
  void (*generalise)(Dispatch&, const Gpu&) = nullptr;
  // Whether it takes quantised weights as they are. For the others, they are decoded first.
  bool reads_weights = false;
};

extern const Family kFragments, kWeights, kBatched, kInterleaved, kGemv, kCoopmat, kRegister;
inline constexpr std::array kFamilies{&kFragments, &kWeights, &kBatched, &kInterleaved,
                                      &kGemv,      &kCoopmat, &kRegister};

// Of the families that a device can run for some type, or of all of them if it is null.
inline std::vector<std::string> family_names(const Description* device) {
  std::vector<std::string> names;
  for (const Family* family : kFamilies) {
    if ((family != &kCoopmat && family != &kFragments) || device == nullptr ||
        !device->fragments.empty())
      names.insert(names.begin(), family->name);
  }
  return names;
}

// Whether the `fragments` family might take the problem, once the device has been probed.
bool has_narrow_weights(const Problem& problem);

// What the families share (geometry.cpp).

// The usual limit on the run that one thread or fragment sums. Longer ones drift in float32, and
// would pass the limit that some drivers put on a shader's loops.
inline constexpr Index kMaxRun = 4096;
inline constexpr Index kMaxSlices = 512;

// In a workgroup of a family that is not tiled.
inline Index most_threads(const Gpu& gpu) {
  return power_of_two_within(lesser(gpu.max_threads, 256));
}

// Stores are quickest along the rows of the result.
inline bool out_is_transposed(const Problem& problem) {
  return view_of(problem, kOut).minor_axis() == kM;
}

// Sets ONLY_STORES, for the families that use matrix units.
inline void note_plain_stores(Dispatch& dispatch) {
  Constants& constants = dispatch.constants;
  const auto is_used = [&](Role role) { return dispatch.views[role] != nullptr; };
  constants[ONLY_STORES] = (dispatch.flags & ~IS_ON_DIAGONAL) == FINISHES &&
                           constants[MIRRORS] == 0 && constants[ACTIVATION] == 0 &&
                           constants[N_FITS] != 0 && constants[OUT_ALIGNED] != 0 &&
                           std::ranges::none_of(kEpilogueInputs, is_used);
}

// Cuts K into at most `slices` slices, each a multiple of `step` and at most `max_depth` at a time.
void split_depth(const Problem& problem, Index slices, Index max_depth, Index step, Plan& plan);

// Adapts a row of a table to the problem and the device, and gives its threads if it fits there.
using FitTile = std::function<std::optional<Index>(Tile&)>;

struct TileLimits {
  Index longest_run = kMaxRun;
  double least_nanoseconds = 0;  // What reading the operands takes, whatever the tile.
};

// Picks the tile and the split of K that should finish first.
void choose_tile(const Problem& problem, const Gpu& gpu, std::span<const TimedTile> table,
                 const FitTile& fit, const TileLimits& limits, Plan& plan);

}  // namespace tilegemm::vulkan

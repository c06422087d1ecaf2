// How a product is carried out on a Vulkan device.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "vulkan/plan/description.hpp"
#include "vulkan/plan/view.hpp"

namespace tilegemm::vulkan {

// `Finish` runs alone when there is nothing to multiply: for copies and an empty K.
enum class Family : std::uint8_t { Register, Coopmat, Gemv, Interleaved, Batched, Finish };
inline constexpr std::array kFamilyNames{"register",    "coopmat", "gemv",
                                         "interleaved", "batched", "finish"};

constexpr const char* name_of(Family family) { return kFamilyNames[static_cast<int>(family)]; }
constexpr bool is_tiled(Family family) { return family <= Family::Coopmat; }

// shaders/include/interface.glsl says what each of these means to a shader.
struct Tile {
  Index m;
  Index n;
  Index k;
  Index part_m;
  Index part_n;
  Index stages;
};

// Choices that tests and tuning take away from the planner, wherever they can apply.
struct Overrides {
  std::string family;
  std::optional<Tile> tile;
};

struct Plan {
  Family family = Family::Finish;
  bool transposed = false;  // The problem was restated as out' = b' a'.
  Tile tile{1, 4, 4, 1, 4, 1};
  Fragment fragment{0, 16, 16, 16};
  Index threads = 1;
  Index k_threads = 1;
  Index run_length = 4;  // Neighbouring elements that one load brings, where they are aligned.
  Index limbs = 1;
  // Operands on the device whose blocks are first copied to lines that suit vector loads.
  std::array<bool, kRoleCount> realigns{};

  // These fix the order of each sum. A dispatch sums `slices` slices of K side by side, each on top
  // of what the previous dispatch left for it; the slices are added up last.
  Index slice_depth = 1;
  Index slices = 1;

  // The piece of the problem that is on the device and bound at one time.
  Extents block{};

  [[nodiscard]] DType element() const { return static_cast<DType>(fragment.element); }
  [[nodiscard]] Index dispatch_depth() const { return slices * slice_depth; }
  [[nodiscard]] bool needs_partial_sums(Index k) const { return slices > 1 || k > slice_depth; }
};

inline constexpr Plan kFinishPlan{.threads = 128};

// Quads in one slice of a block's partial sums.
constexpr Index quads_in(const Extents& size) {
  return size[kOuterBatch] * size[kInnerBatch] * size[kM] * ceil_div(size[kN], 4);
}

}  // namespace tilegemm::vulkan

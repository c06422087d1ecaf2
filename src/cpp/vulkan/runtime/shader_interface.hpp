// What the host tells every shader. shaders/include/interface.glsl is the other side.
#pragma once

#include <array>
#include <cstdint>

#include "core/problem.hpp"

namespace tilegemm::vulkan {

// Bindings 0 to 4 are the matrices, in the order of their roles.
inline constexpr int kPartialSumsBinding = kRoleCount;
inline constexpr int kScalarsBinding = kRoleCount + 1;
inline constexpr int kBlockScalesBinding = kRoleCount + 2;
inline constexpr int kBindingCount = kRoleCount + 3;

// Types beyond those of DType.
inline constexpr std::uint32_t kQ8WithFloat16Scales = 15;
inline constexpr std::uint32_t kQ8WithFloat32Scales = 16;
inline constexpr std::uint32_t kAbsentType = 255;

// The specialisation constants, in order.
struct Constants {
  std::uint32_t threads;
  std::array<std::uint32_t, 3> tile;
  std::array<std::uint32_t, 2> part;
  std::uint32_t stages;
  std::uint32_t lanes;
  std::array<std::uint32_t, 3> fragment;
  std::array<std::uint32_t, kRoleCount> types;
  std::uint32_t activation;
  std::array<std::uint32_t, 2> along_k;
  std::array<std::uint32_t, 2> operand_aligned;
  std::uint32_t out_aligned;
  std::array<std::uint32_t, 3> fits;
  std::uint32_t is_copy;
  std::uint32_t run_length;
  std::uint32_t limbs;
  std::array<std::uint32_t, 2> operand_contiguous;
  std::uint32_t quad_step;
  std::uint32_t keeps_half_subnormals;
};

struct Layout {
  std::uint32_t offset;
  std::uint32_t outer_batch;
  std::uint32_t inner_batch;
  std::uint32_t row;
  std::uint32_t col;
};

enum Flag : std::uint8_t { kAddsPartialSums = 1, kFinishes = 2, kHasAlpha = 4, kHasBeta = 8 };

// The push constants.
struct Arguments {
  std::uint32_t m;
  std::uint32_t n;
  std::uint32_t k;
  std::uint32_t slice_depth;
  std::uint32_t inner_items;
  std::uint32_t items;
  std::uint32_t flags;
  std::array<Layout, kRoleCount> layouts;
};
static_assert(sizeof(Arguments) <= 128, "Vulkan promises only 128 bytes of push constants");

}  // namespace tilegemm::vulkan

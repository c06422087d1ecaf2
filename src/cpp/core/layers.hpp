// The steps between the products of a transformer, as both back ends take them. They compute in
// float32. Their matrices borrow the roles of a product's, under the names below.
#pragma once

#include <cmath>
#include <numbers>

#include "core/problem.hpp"

namespace tilegemm {

inline constexpr Role kQueries = kA, kKeys = kB, kValues = kC, kMask = kBias;
inline constexpr Role kRows = kA, kWeight = kB, kShift = kC, kPositions = kBias;
inline constexpr std::array kLayerInputs{kA, kB, kC, kBias};
inline constexpr std::array kLayerRoles{kA, kB, kC, kBias, kOut};

struct Layer : Batch<kRoleCount> {
  std::array<bool, kRoleCount> uses{};
};

// out = softmax(scale * queries keys' + mask) values, for `m` queries and values `n` long. The
// batch leaves out the axis of the heads.
struct Attention : Layer {
  Index keys = 0;
  Index head_size = 0;
  Index groups = 0;       // Keys and values have one head for each.
  Index group_heads = 0;  // The other matrices have this many.
  std::array<Index, kRoleCount> head_strides{};
  float scale = 1;
  bool is_causal = false;

  // A query sees no key from this number on, which may be zero or less.
  [[nodiscard]] Index end_of_keys(Index query) const {
    return is_causal ? keys - m + query + 1 : keys;
  }
  [[nodiscard]] Index group_rows() const { return group_heads * m; }
};

enum class RowOperation : std::uint8_t { RmsNorm, LayerNorm, Rope, InterleavedRope };

constexpr bool is_rope(RowOperation operation) { return operation >= RowOperation::Rope; }

// Each of the `m` rows of `n` elements becomes a row of the result, which may lie in its place.
// Weights and shifts are one row, and positions one column, whatever the item.
struct RowWork : Layer {
  RowOperation operation = RowOperation::RmsNorm;
  float epsilon = 0;
  double base = 1;
  Index first_position = 0;  // Unless the positions are listed.

  [[nodiscard]] bool rotates() const { return is_rope(operation); }

  // How much more slowly each pair of a row turns than the one before it.
  [[nodiscard]] double slowdown() const { return std::pow(base, -2 / as_double(n)); }
};

// An angle is a fraction of a turn in 64 bits. Whole turns then drop out of a product exactly, so
// it is as accurate at a late position as at an early one.
inline std::uint64_t as_fraction(double value) {
  return value < 1 ? static_cast<std::uint64_t>(value * 0x1p64) : ~std::uint64_t{0};
}
inline constexpr double kTurnsInARadian = std::numbers::inv_pi / 2;

}  // namespace tilegemm

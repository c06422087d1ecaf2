// A problem as the shaders see it: five axes, with any further batch axes looped over.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/problem.hpp"

namespace tilegemm::vulkan {

enum Axis : std::uint8_t { kOuterBatch, kInnerBatch, kM, kN, kK };
inline constexpr std::array kAxes{kOuterBatch, kInnerBatch, kM, kN, kK};
using Extents = std::array<Index, kAxes.size()>;

constexpr Axis row_axis(Role role) { return role == kB ? kK : kM; }
constexpr Axis col_axis(Role role) { return role == kA ? kK : kN; }

Extents extents_of(const Problem& problem);

// The bytes that a block covers, relative to its first element.
struct Span {
  Index begin;
  Index end;
  [[nodiscard]] Index size() const { return end - begin; }
};

// One of a problem's matrices, batch included. The stride is zero on an axis that it lacks.
struct View {
  Role role = kA;
  DType type = DType::F32;
  bool swapped = false;
  DeviceMemory* memory = nullptr;
  Index address = 0;
  Extents strides{};
  const Scales* scales = nullptr;

  // The matrices from `first_item` on, which must begin a run of the two inner batch axes.
  static View of(const Problem& problem, Role role, Index first_item = 0);

  [[nodiscard]] bool is_on_host() const { return memory == nullptr; }
  [[nodiscard]] View at(const Extents& start) const;
  [[nodiscard]] Span span(const Extents& size) const;

  // The matrix axis along which elements lie closest together, and the other one.
  [[nodiscard]] Axis minor_axis() const;
  [[nodiscard]] Axis major_axis() const;

  // Whether every line along `axis` is contiguous and starts on a multiple of `run` elements.
  [[nodiscard]] bool has_aligned_runs(Axis axis, Index run, const Extents& size) const;

  // The layout of a block of this matrix once it is staged on the device, at address zero: dense,
  // with the same minor axis, lines padded for vector loads, and repeats left as repeats.
  [[nodiscard]] View densified(const Extents& size) const;
  [[nodiscard]] Index dense_line_length(const Extents& size) const;

  // The scales of a block of Q8_0 weights, as a matrix of their own, and its size.
  [[nodiscard]] std::pair<View, Extents> scale_plane(const Extents& size) const;
};

}  // namespace tilegemm::vulkan

// A matrix as the shaders see it: five axes, with any further batch axes looped over.
#pragma once

#include <utility>

#include "core/problem.hpp"

namespace tilegemm::vulkan {

enum Axis : std::uint8_t { kOuterBatch, kInnerBatch, kM, kN, kK };
inline constexpr std::array kAxes{kOuterBatch, kInnerBatch, kM, kN, kK};
using Extents = std::array<Index, kAxes.size()>;

constexpr Index items_in(const Extents& size) { return size[kOuterBatch] * size[kInnerBatch]; }

// The addresses that a block covers, relative to its first element.
struct Span {
  Index begin;
  Index end;
  [[nodiscard]] Index size() const { return end - begin; }
};

// The stride is zero on an axis that the matrix lacks.
struct View {
  Axis row_axis = kM;
  Axis col_axis = kN;
  Index address = 0;  // This and the next four are as in a Matrix.
  DType type = DType::F32;
  bool swapped = false;
  DeviceMemory* memory = nullptr;
  const WeightRows* weights = nullptr;
  Extents strides{};

  [[nodiscard]] bool is_on_host() const { return memory == nullptr; }
  [[nodiscard]] View at(const Extents& start) const;
  [[nodiscard]] Span span(const Extents& size) const;

  // The matrix axis along which elements lie closest together, and the other one.
  [[nodiscard]] Axis minor_axis() const;
  [[nodiscard]] Axis major_axis() const { return minor_axis() == col_axis ? row_axis : col_axis; }

  // Whether every line along `axis` is contiguous and starts on a multiple of `run` elements.
  [[nodiscard]] bool has_aligned_runs(Axis axis, Index run, const Extents& size) const;

  // The layout of a block of this matrix once it is copied to a buffer of its own: dense, with the
  // same minor axis, lines padded for vector loads, and repeats left as repeats.
  [[nodiscard]] View densified(const Extents& size) const;
  [[nodiscard]] Index dense_line_length(const Extents& size) const;
  [[nodiscard]] Index dense_size(const Extents& size) const;

  // The same shape with another type and minor axis. Only `densified` makes real strides of it.
  [[nodiscard]] View as(DType element, Axis minor) const;
};

// The groups and blocks of quantised weights that a block of a view touches.
struct WeightRange {
  Index rows;  // These count from the start of its first group, and of its first block.
  Index cols;
  Index groups;
  Index words;

  WeightRange(const View& view, const Extents& size);
  // For a block that may start anywhere.
  static WeightRange at_most(View view, const Extents& size);

  // From the first byte to the last.
  [[nodiscard]] Index bytes(Index row_words) const {
    return ((groups - 1) * row_words + words) * kLineBytes;
  }
};

template <int Count>
Batch<Count>::Axis batch_axis(const Batch<Count>& batch, Axis axis) {
  const int index = batch.batch_rank - (axis == kInnerBatch ? 1 : 2);
  return index >= 0 ? batch.batch[index] : typename Batch<Count>::Axis{1, {}};
}

template <int Count>
Extents extents_of(const Batch<Count>& batch, Index k) {
  return {batch_axis(batch, kOuterBatch).extent, batch_axis(batch, kInnerBatch).extent, batch.m,
          batch.n, k};
}
inline Extents extents_of(const Problem& problem) { return extents_of(problem, problem.k); }

// Matrix number `index` from `first_item` on, which must begin a run of the two inner batch axes.
template <int Count>
View view_of(const Batch<Count>& batch, int index, Index first_item = 0, Axis rows = kM,
             Axis cols = kN, Index k = 0) {
  const Matrix matrix = first_item == 0 ? batch.matrices[index] : batch.item(first_item)[index];
  const Extents extents = extents_of(batch, k);
  View view{rows, cols, matrix.address, matrix.type, matrix.swapped, matrix.memory, matrix.weights};
  for (const Axis axis : {kOuterBatch, kInnerBatch})
    view.strides[axis] = batch_axis(batch, axis).strides[index];
  view.strides[rows] = extents[rows] > 1 ? matrix.row_stride : 0;
  view.strides[cols] = extents[cols] > 1 ? matrix.col_stride : 0;
  return view;
}
inline View view_of(const Problem& problem, Role role, Index first_item = 0) {
  return view_of(problem, role, first_item, role == kB ? kK : kM, role == kA ? kK : kN, problem.k);
}

}  // namespace tilegemm::vulkan

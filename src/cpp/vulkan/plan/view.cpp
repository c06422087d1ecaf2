#include "vulkan/plan/view.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilegemm::vulkan {
namespace {

BatchAxis batch_axis(const Problem& problem, Axis axis) {
  const int index = problem.batch_rank - (axis == kInnerBatch ? 1 : 2);
  return index >= 0 ? problem.batch[index] : BatchAxis{1, {}};
}

}  // namespace

Extents extents_of(const Problem& problem) {
  return {batch_axis(problem, kOuterBatch).extent, batch_axis(problem, kInnerBatch).extent,
          problem.m, problem.n, problem.k};
}

View View::of(const Problem& problem, Role role, Index first_item) {
  const Matrix matrix = problem.item(first_item)[role];
  View view{role, matrix.type, matrix.swapped, matrix.memory, matrix.address, {}, matrix.scales};
  for (const Axis axis : {kOuterBatch, kInnerBatch}) {
    view.strides[axis] = batch_axis(problem, axis).strides[role];
  }
  view.strides[row_axis(role)] = problem.rows_of(role) > 1 ? matrix.row_stride : 0;
  view.strides[col_axis(role)] = problem.cols_of(role) > 1 ? matrix.col_stride : 0;
  return view;
}

View View::at(const Extents& start) const {
  View corner = *this;
  for (const Axis axis : kAxes) corner.address += start[axis] * strides[axis];
  return corner;
}

Span View::span(const Extents& size) const {
  Span covered{0, size_of(type)};
  for (const Axis axis : kAxes) {
    (strides[axis] < 0 ? covered.begin : covered.end) += (size[axis] - 1) * strides[axis];
  }
  return covered;
}

Axis View::minor_axis() const {
  const Index row_step = std::abs(strides[row_axis(role)]);
  const Index col_step = std::abs(strides[col_axis(role)]);
  return row_step != 0 && (col_step == 0 || row_step < col_step) ? row_axis(role) : col_axis(role);
}

Axis View::major_axis() const {
  return minor_axis() == col_axis(role) ? row_axis(role) : col_axis(role);
}

bool View::has_aligned_runs(Axis axis, Index run, const Extents& size) const {
  const Index run_bytes = run * size_of(type);
  const auto keeps_alignment = [&](Axis other) {
    return other == axis || size[other] <= 1 || strides[other] % run_bytes == 0;
  };
  return strides[axis] == size_of(type) && address % run_bytes == 0 &&
         std::ranges::all_of(kAxes, keeps_alignment);
}

Index View::dense_line_length(const Extents& size) const {
  constexpr Index kLongestRun = 8;
  const Index length = strides[minor_axis()] == 0 ? 1 : size[minor_axis()];
  // Q8_0 values are padded in step with their scales.
  const Index step = kLongestRun * (scales != nullptr ? kScaleBlock : 1);
  return length > 4 * step ? round_up(length, step) : length;
}

std::pair<View, Extents> View::scale_plane(const Extents& size) const {
  const Index bytes = size_of(scales->type);
  const auto stride = [&](Axis axis) { return strides[axis] / kScaleBlock * bytes; };
  return {{kA,
           scales->type,
           false,
           scales->memory,
           scales->address_for(address),
           {stride(kOuterBatch), stride(kInnerBatch), stride(major_axis()), 0, bytes}},
          {size[kOuterBatch], size[kInnerBatch], size[major_axis()], 1,
           size[minor_axis()] / kScaleBlock}};
}

View View::densified(const Extents& size) const {
  View dense{role, type};
  Index elements = 1;
  for (const Axis axis : {minor_axis(), major_axis(), kInnerBatch, kOuterBatch}) {
    if (strides[axis] == 0) continue;
    dense.strides[axis] = elements * size_of(type);
    elements *= axis == minor_axis() ? dense_line_length(size) : size[axis];
  }
  return dense;
}

}  // namespace tilegemm::vulkan

#include "vulkan/plan/view.hpp"

#include <cstdlib>

namespace tilegemm::vulkan {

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
  const Index row_step = std::abs(strides[row_axis]);
  const Index col_step = std::abs(strides[col_axis]);
  return row_step != 0 && (col_step == 0 || row_step < col_step) ? row_axis : col_axis;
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
  const Index longest_run = size_of(type) == 1 ? 16 : 8;
  const Index length = strides[minor_axis()] == 0 ? 1 : size[minor_axis()];
  return length > 4 * longest_run ? round_up(length, longest_run) : length;
}

Index View::dense_size(const Extents& size) const {
  if (!has_blocks(type)) return densified(size).span(size).size();
  const WeightRange range = WeightRange::at_most(*this, size);
  return range.bytes(range.words);
}

View View::densified(const Extents& size) const {
  View dense{row_axis, col_axis, 0, type};
  Index elements = 1;
  for (const Axis axis : {minor_axis(), major_axis(), kInnerBatch, kOuterBatch}) {
    if (strides[axis] == 0) continue;
    dense.strides[axis] = elements * size_of(type);
    elements *= axis == minor_axis() ? dense_line_length(size) : size[axis];
  }
  return dense;
}

View View::as(DType element, Axis minor) const {
  View other{row_axis, col_axis, 0, element};
  for (const Axis axis : kAxes) {
    if (strides[axis] != 0) other.strides[axis] = axis == minor ? 1 : 2;
  }
  return other;
}

WeightRange::WeightRange(const View& view, const Extents& size) {
  const Index reach = view.span(size).end - 1;
  rows = view.address / kRowPitch % kGroupRows + reach / kRowPitch + 1;
  cols = view.address % block_length(view.type) + reach % kRowPitch + 1;
  groups = ceil_div(rows, kGroupRows);
  words = format_of(view.type).words_for(cols);
}

WeightRange WeightRange::at_most(View view, const Extents& size) {
  view.address = (kGroupRows - 1) * kRowPitch + block_length(view.type) - 1;
  return {view, size};
}

}  // namespace tilegemm::vulkan

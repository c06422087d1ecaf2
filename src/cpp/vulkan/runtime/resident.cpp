#include "vulkan/runtime/resident.hpp"

namespace tilegemm::vulkan {

Resident::Resident(Device& device, const View& view, const Extents& block,
                   std::optional<View> copied_as)
    : device_(&device), copied_as_(copied_as) {
  if (view.is_on_host()) staged_ = device.pool.take(view.dense_size(block));
  if (copied_as) copied_ = device.pool.take(copied_as->dense_size(block));
}

View Resident::write(const View& corner, const Extents& size) {
  source_ = corner;
  for (const Axis axis : kAxes) size_[axis] = corner.strides[axis] == 0 ? 1 : size[axis];
  if (!staged_) return corner;
  View dense = has_blocks(corner.type) ? corner : corner.densified(size_);
  dense.memory = staged_.get();
  return dense;
}

View Resident::read(const View& corner, const Extents& size) {
  if (!staged_ && !copied_) return corner;
  const auto held = std::pair{source_.address, size_};
  View from = write(corner, size);
  if (is_filled_ && held == std::pair{source_.address, size_}) return filled_;
  if (staged_ && has_blocks(corner.type)) {
    upload_weights(from);
  } else if (staged_) {
    device_->transfers.upload(corner, size_, corner.dense_line_length(size_), *staged_);
  }
  filled_ = from;
  if (copied_as_) {
    filled_ = copied_as_->densified(size_);
    filled_.memory = copied_.get();
    View to = filled_;
    record(*device_, copy_dispatch(from, to, size_, DType::I32, device_->adapter.gpu));
  }
  is_filled_ = true;
  return filled_;
}

// Whole groups and blocks travel, so the weights keep their place in the first of each.
void Resident::upload_weights(View& view) {
  const WeightRange range(view, size_);
  const Index lane = view.address / kRowPitch % kGroupRows;
  View groups{kM, kN, view.weights->block_of(format_of(view.type), view.address) - 4 * lane,
              DType::U32};
  groups.strides = {0, 0, view.weights->group_bytes(), 4, 0};
  const Index length = range.words * kGroupRows;
  device_->transfers.upload(groups, {1, 1, range.groups, length, 1}, length, *staged_);
  staged_rows_.row_words = range.words;
  view.weights = &staged_rows_;
  view.address = lane * kRowPitch + view.address % block_length(view.type);
}

void Resident::write_back() const {
  if (staged_) device_->transfers.download(*staged_, source_, size_);
}

}  // namespace tilegemm::vulkan

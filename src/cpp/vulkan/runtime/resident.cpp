#include "vulkan/runtime/resident.hpp"

namespace tilegemm::vulkan {
namespace {

// Uploads one plane of quantised weights, in step with the other. `bytes_of` measures weights in
// it.
void upload_plane(Transfers& transfers, const View& weights, Extents size, Index start, DType type,
                  Index (*bytes_of)(DType, Index), const Buffer& buffer) {
  const Axis minor = weights.minor_axis();
  const Index line_length = bytes_of(weights.type, weights.dense_line_length(size)) / size_of(type);
  View plane{weights.major_axis(), minor, start + bytes_of(weights.type, weights.address), type};
  for (const Axis axis : kAxes) plane.strides[axis] = bytes_of(weights.type, weights.strides[axis]);
  plane.strides[minor] = size_of(type);
  size[minor] = bytes_of(weights.type, size[minor]) / size_of(type);
  transfers.upload(plane, size, line_length, buffer);
}

}  // namespace

Resident::Resident(Device& device, const View& view, const Extents& block, bool realigns)
    : device_(&device) {
  if (!view.is_on_host() && !realigns) return;
  const Index size = view.dense_size(block);
  buffer_ = device.pool.take(has_blocks(view.type) ? value_bytes(view.type, size) : size);
  if (has_blocks(view.type)) scales_ = device.pool.take(scale_bytes(view.type, size));
  planes_.scales_memory = scales_.get();
}

View Resident::write(const View& corner, const Extents& size) {
  if (!buffer_) return corner;
  source_ = corner;
  for (const Axis axis : kAxes) size_[axis] = corner.strides[axis] == 0 ? 1 : size[axis];
  View dense = corner.densified(size_);
  dense.memory = buffer_.get();
  dense.planes = &planes_;
  return dense;
}

View Resident::read(const View& corner, const Extents& size) {
  const auto held = std::pair{source_.address, size_};
  const View dense = write(corner, size);
  if (!buffer_ || held == std::pair{source_.address, size_}) return dense;
  Transfers& transfers = device_->transfers;
  if (!corner.is_on_host()) {
    View to = dense;
    View from = corner;
    record(*device_, copy_dispatch(from, to, size_, DType::I32, device_->adapter.gpu));
  } else if (has_blocks(corner.type)) {
    upload_plane(transfers, corner, size_, corner.planes->values, DType::U8, value_bytes, *buffer_);
    upload_plane(transfers, corner, size_, corner.planes->scales, info_of(corner.type).scale_type,
                 scale_bytes, *scales_);
  } else {
    transfers.upload(corner, size_, corner.dense_line_length(size_), *buffer_);
  }
  return dense;
}

void Resident::write_back() const {
  if (buffer_) device_->transfers.download(*buffer_, source_, size_);
}

}  // namespace tilegemm::vulkan

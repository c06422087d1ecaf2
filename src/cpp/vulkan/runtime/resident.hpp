// Makes blocks of a matrix available to the shaders, wherever the matrix is.
#pragma once

#include "vulkan/runtime/device.hpp"

namespace tilegemm::vulkan {

// A matrix on the host, or one that is to be realigned, passes through a dense buffer of its own.
class Resident {
 public:
  Resident() = default;
  Resident(Device& device, const View& view, const Extents& block, bool realigns = false);

  // Each takes the corner of a block, and gives the block as the device holds it.
  View read(const View& corner, const Extents& size);
  View write(const View& corner, const Extents& size);

  // Sends the block that was last given by `write` on its way to the host, if it belongs there.
  void write_back() const;

 private:
  Device* device_ = nullptr;
  std::shared_ptr<Buffer> buffer_;
  std::shared_ptr<Buffer> scales_;
  Planes planes_;
  // What the buffer holds.
  View source_;
  Extents size_{};
};

}  // namespace tilegemm::vulkan

// Makes blocks of a matrix available to the shaders, wherever the matrix is.
#pragma once

#include "vulkan/runtime/device.hpp"

namespace tilegemm::vulkan {

// A matrix on the host passes through a dense buffer of its own. So does one that is `copied_as`
// another view, to realign, turn or decode it.
class Resident {
 public:
  Resident() = default;
  Resident(Device& device, const View& view, const Extents& block,
           std::optional<View> copied_as = {});

  // Each takes the corner of a block, and gives the block as the device holds it.
  View read(const View& corner, const Extents& size);
  View write(const View& corner, const Extents& size);

  // Sends the block that was last given by `write` on its way to the host, if it belongs there.
  void write_back() const;

 private:
  void upload_weights(View& view);

  Device* device_ = nullptr;
  std::optional<View> copied_as_;
  std::shared_ptr<Buffer> staged_;
  std::shared_ptr<Buffer> copied_;
  WeightRows staged_rows_;
  // The block that the buffers hold, and what `read` made of it.
  View source_;
  Extents size_{};
  bool is_filled_ = false;
  View filled_;
};

}  // namespace tilegemm::vulkan

// One VkBuffer with its own memory. kp::Tensor would ignore a failed allocation, keep a host twin
// and stop at 4 GiB.
#pragma once

#include <vulkan/vulkan.hpp>

#include "core/index.hpp"

namespace tilegemm::vulkan {

class Allocation {
 public:
  enum class Place : std::uint8_t { Device, Host };

  Allocation(vk::PhysicalDevice adapter, vk::Device device, Index bytes, Place place);

  [[nodiscard]] vk::Buffer buffer() const { return *buffer_; }
  [[nodiscard]] Index bytes() const { return bytes_; }
  [[nodiscard]] std::byte* mapped() const { return mapped_; }  // Null for Place::Device.

 private:
  vk::UniqueDeviceMemory memory_;
  vk::UniqueBuffer buffer_;
  Index bytes_;
  std::byte* mapped_ = nullptr;
};

}  // namespace tilegemm::vulkan

#include "vulkan/runtime/allocation.hpp"

#include "core/errors.hpp"

namespace tilegemm::vulkan {
namespace {

// Drivers list the better of two suitable types first.
std::uint32_t memory_type(vk::PhysicalDevice adapter, std::uint32_t allowed,
                          Allocation::Place place) {
  using enum vk::MemoryPropertyFlagBits;
  const bool on_host = place == Allocation::Place::Host;
  const vk::MemoryPropertyFlags needed =
      on_host ? eHostVisible | eHostCoherent : vk::MemoryPropertyFlags{};
  // Reading results from memory that the CPU does not cache is many times slower.
  const vk::MemoryPropertyFlags wanted = needed | (on_host ? eHostCached : eDeviceLocal);
  const vk::PhysicalDeviceMemoryProperties memory = adapter.getMemoryProperties();
  for (const vk::MemoryPropertyFlags flags : {wanted, needed}) {
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1U) != 0 &&
          (memory.memoryTypes[type].propertyFlags & flags) == flags) {
        return type;
      }
    }
  }
  throw DeviceError("the Vulkan driver offers no memory for storage buffers; use device='cpu'");
}

}  // namespace

Allocation::Allocation(vk::PhysicalDevice adapter, vk::Device device, Index bytes, Place place)
    : bytes_(bytes) {
  using enum vk::BufferUsageFlagBits;
  buffer_ = device.createBufferUnique(
      {{}, static_cast<vk::DeviceSize>(bytes), eStorageBuffer | eTransferSrc | eTransferDst});
  const vk::MemoryRequirements needs = device.getBufferMemoryRequirements(*buffer_);
  memory_ =
      device.allocateMemoryUnique({needs.size, memory_type(adapter, needs.memoryTypeBits, place)});
  device.bindBufferMemory(*buffer_, *memory_, 0);
  if (place == Place::Host) {
    mapped_ = static_cast<std::byte*>(device.mapMemory(*memory_, 0, vk::WholeSize));
  }
}

}  // namespace tilegemm::vulkan

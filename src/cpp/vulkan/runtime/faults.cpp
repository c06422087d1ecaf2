// Makes the driver appear to fail, so that tests reach the real handling of its errors.
#include <vulkan/vulkan.hpp>

#include "core/errors.hpp"
#include "vulkan/backend.hpp"

namespace tilegemm::vulkan {
namespace {

template <VkResult Failure, class... Parameters>
void fail_next(VkResult (*&entry)(Parameters...), int count) {
  static const auto kDriverEntry = entry;
  static int failures_left = 0;
  failures_left = count;
  entry = [](Parameters... parameters) {
    if (failures_left == 0) return kDriverEntry(parameters...);
    --failures_left;
    return Failure;
  };
}

}  // namespace

void inject_fault(const std::string& call, int count) {
  describe_devices();
  if (call == "allocate") {
    fail_next<VK_ERROR_OUT_OF_DEVICE_MEMORY>(VULKAN_HPP_DEFAULT_DISPATCHER.vkAllocateMemory, count);
  } else if (call == "submit") {
    fail_next<VK_ERROR_DEVICE_LOST>(VULKAN_HPP_DEFAULT_DISPATCHER.vkQueueSubmit, count);
  } else {
    throw ValueError("no fault can be injected into '" + call + "'");
  }
}

}  // namespace tilegemm::vulkan

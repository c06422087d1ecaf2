// A Vulkan driver that wraps RADV, which with RADV_FORCE_FAMILY compiles for a card that is not
// there. That card has no memory and runs nothing, so this supplies the one and skips the other.
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <cstdlib>
#include <string_view>

namespace {

void* const radv = dlopen("libvulkan_radeon.so", RTLD_NOW);
PFN_vkGetDeviceProcAddr real_device_function = nullptr;

void describe_memory(VkPhysicalDevice /*card*/, VkPhysicalDeviceMemoryProperties* memory) {
  *memory = {1,
             {{~VkMemoryPropertyFlags{0}, 0}},
             1,
             {{VkDeviceSize{8} << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
}

VkResult allocate(VkDevice /*device*/, const VkMemoryAllocateInfo* wanted, void* /*allocator*/,
                  void** memory) {
  *memory = std::calloc(wanted->allocationSize, 1);
  return VK_SUCCESS;
}

void release(VkDevice /*device*/, void* memory, void* /*allocator*/) { std::free(memory); }

VkResult map(VkDevice /*device*/, void* memory, VkDeviceSize /*offset*/, VkDeviceSize /*size*/,
             VkMemoryMapFlags /*flags*/, void** mapped) {
  *mapped = memory;
  return VK_SUCCESS;
}

// A buffer's handle is its size.
VkResult create_buffer(VkDevice /*device*/, const VkBufferCreateInfo* wanted, void* /*allocator*/,
                       VkDeviceSize* buffer) {
  *buffer = wanted->size;
  return VK_SUCCESS;
}

void describe_needs(VkDevice /*device*/, VkDeviceSize buffer, VkMemoryRequirements* needs) {
  *needs = {buffer, 256, 1};
}

VkResult succeed() { return VK_SUCCESS; }

PFN_vkVoidFunction device_function(VkDevice device, const char* name);

PFN_vkVoidFunction replaced(std::string_view name, PFN_vkVoidFunction real) {
  const auto as_any = [](auto function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  if (real == nullptr) return nullptr;
  if (name == "vkGetDeviceProcAddr") {
    real_device_function = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
    return as_any(device_function);
  }
  if (name == "vkGetPhysicalDeviceMemoryProperties") return as_any(describe_memory);
  if (name == "vkAllocateMemory") return as_any(allocate);
  if (name == "vkFreeMemory") return as_any(release);
  if (name == "vkMapMemory") return as_any(map);
  if (name == "vkCreateBuffer") return as_any(create_buffer);
  if (name == "vkGetBufferMemoryRequirements") return as_any(describe_needs);
  const bool is_skipped = name.starts_with("vkCmd") || name.ends_with("CommandBuffer") ||
                          name.starts_with("vkQueue") || name.find("Fence") != name.npos ||
                          name == "vkBindBufferMemory" || name == "vkDestroyBuffer" ||
                          name == "vkUpdateDescriptorSets";
  return is_skipped ? as_any(succeed) : real;
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  return replaced(name, real_device_function(device, name));
}

}  // namespace

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  const auto real =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(radv, "vk_icdGetInstanceProcAddr"));
  return replaced(name, real(instance, name));
}

extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  *version = 5;
  return reinterpret_cast<VkResult (*)(uint32_t*)>(
      dlsym(radv, "vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}

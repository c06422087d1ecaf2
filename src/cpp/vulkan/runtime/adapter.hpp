// Finds the physical devices, and what each can do.
#pragma once

#include <memory>
#include <vector>
#include <vulkan/vulkan.hpp>

#include "vulkan/plan/profile.hpp"

namespace tilegemm::vulkan {

// For each floating width, whether a shader may ask for IEEE behaviour.
struct FloatControls {
  std::vector<std::uint32_t> preserves_special_values;
  std::vector<std::uint32_t> rounds_to_nearest;
  std::vector<std::uint32_t> keeps_subnormals;
  // Whether special values are asked for through VK_KHR_shader_float_controls2, for every width.
  bool covers_every_instruction = false;
};

struct Adapter {
  vk::PhysicalDevice handle;
  std::uint32_t queue_family = 0;
  Gpu gpu;
  FloatControls float_controls;
  std::vector<const char*> extensions;
  Index min_subgroup_size = 0;  // Set if it has matrix units.
};

// Opens the loader. Best first; throws DeviceError if there is none.
std::vector<Adapter> find_adapters();

// Kompute's Manager cannot enable features, so the logical device is made here.
vk::Device open_device(const Adapter& adapter);

}  // namespace tilegemm::vulkan

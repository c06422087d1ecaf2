// The compiled shaders.
#pragma once

#include "vulkan/plan/plan.hpp"
#include "vulkan/runtime/adapter.hpp"

namespace tilegemm::vulkan {

// The module asks for the IEEE behaviour that the device has.
std::vector<std::uint32_t> load_shader(const Shader& wanted, const FloatControls& controls);

}  // namespace tilegemm::vulkan

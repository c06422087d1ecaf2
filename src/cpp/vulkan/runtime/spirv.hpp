// The compiled shaders.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vulkan/runtime/adapter.hpp"

namespace tilegemm::vulkan {

// `name` is as in cmake/Shaders.cmake. The module asks for the IEEE behaviour that the device has.
std::vector<std::uint32_t> load_shader(const std::string& name, const FloatControls& controls);

}  // namespace tilegemm::vulkan

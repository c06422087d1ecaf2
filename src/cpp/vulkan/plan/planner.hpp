// Chooses the kernel family and its geometry.
#pragma once

#include <string>
#include <vector>

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

// Depends on nothing but its arguments. It may transpose `problem`, which must not be empty.
// Throws DeviceError if the device lacks the problem's type.
Plan make_plan(Problem& problem, const Description& device, const Overrides& overrides);

bool has_type(const Description& device, DType accumulator);

// The families that can be forced, and those of them that a device can run.
std::vector<std::string> all_families();
std::vector<std::string> families_of(const Description& device);

}  // namespace tilegemm::vulkan

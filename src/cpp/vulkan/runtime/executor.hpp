// Runs a plan block by block, staging whatever is on the host.
#pragma once

#include "vulkan/plan/plan.hpp"
#include "vulkan/runtime/device.hpp"

namespace tilegemm::vulkan {

void execute(Device& device, const Problem& problem, const Plan& plan);

}  // namespace tilegemm::vulkan

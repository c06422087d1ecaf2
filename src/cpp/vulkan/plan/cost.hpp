// The fixed cost model behind device="auto".
#pragma once

#include "core/problem.hpp"
#include "vulkan/plan/description.hpp"

namespace tilegemm::vulkan {

// No call that has to wait for a device takes less than this.
inline constexpr double kRoundTripSeconds = 100e-6;

// Transfers included. Infinite for a software device, and for one that lacks the type.
double estimate_seconds(Problem problem, const Description& device);

}  // namespace tilegemm::vulkan

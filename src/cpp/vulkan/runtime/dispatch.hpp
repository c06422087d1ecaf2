// Records one run of a shader, through Kompute.
#pragma once

#include "vulkan/plan/plan.hpp"
#include "vulkan/runtime/device.hpp"

namespace tilegemm::vulkan {

struct Dispatch {
  const Problem& problem;
  const Plan& plan;
  Extents size;                        // For Family::Finish, K counts slices of partial sums.
  std::array<View, kRoleCount> views;  // All on the device, at the block's first element.
  const Buffer* partial_sums;
  bool adds_partial_sums;
  bool finishes;
};

void record(Device& device, const Dispatch& dispatch);

// Copies a block of an operand to another layout on the same device.
void record_copy(Device& device, const View& from, const View& to, const Extents& size);

}  // namespace tilegemm::vulkan

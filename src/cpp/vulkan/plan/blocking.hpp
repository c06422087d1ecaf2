// Cuts a problem into blocks that respect every limit of a device.
#pragma once

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

// Sets `plan.block`, and shortens the plan's slices if nothing else will do. Only fixed limits
// count, never the memory that happens to be free, so the same call always gives the same bits.
void choose_block(const Problem& problem, const Description& device, Plan& plan);

// The most multiply-adds that one submission should hold: well under a second of work, because
// desktops reset a GPU that stays busy for two.
double work_limit(const Description& device);

// The multiply-adds of one dispatch, weighted by how slow their type and family are.
double work_of(const Problem& problem, const Plan& plan, const Extents& size);

}  // namespace tilegemm::vulkan

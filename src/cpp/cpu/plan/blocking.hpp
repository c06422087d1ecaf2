// The second stage of planning: the path, and blocks that suit the caches.
#pragma once

#include "cpu/machine.hpp"
#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

// Fixes the order of every sum, so it does not know the thread count.
void choose_blocking(const Problem& problem, const Machine& machine, Plan& plan);

}  // namespace tilegemm::cpu

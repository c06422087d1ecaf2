// Divides a product into tasks for the threads. No choice made here changes a bit of the result.
#pragma once

#include "cpu/plan.hpp"

namespace tilegemm::cpu {

// On entry `plan.block_cols` is the widest block that the caches allow. Sets the thread count and
// the size of a task.
void partition(const Problem& problem, double cycles, int max_threads, Plan& plan);

}  // namespace tilegemm::cpu

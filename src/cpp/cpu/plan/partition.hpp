// Divides a product into tasks for the threads. No choice made here changes a bit of the result.
#pragma once

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

// On entry `plan.block_cols` is the widest block that the caches allow. Sets the thread count and
// the size of a task.
void partition(const Problem& problem, double cycles, int max_threads, Plan& plan);

// For `Plan::shared_rows`: whole strips, and enough of them to hide the cost of claiming them.
Index rows_to_share(const Problem& problem, double cycles, Index cores, const Plan& plan);

}  // namespace tilegemm::cpu

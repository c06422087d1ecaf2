// Chooses the kernel, the path and the block sizes for a product.
#pragma once

#include "cpu/machine.hpp"
#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

// Depends on nothing but its arguments. It may transpose `problem`, which must not be empty.
Plan make_plan(Problem& problem, const Machine& machine, int max_threads);

}  // namespace tilegemm::cpu

// The Small path: one kernel call for each product, on the operands as they lie.
#pragma once

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

// Products `first` to `last` of the batch.
void multiply_in_place(const Problem& problem, const Plan& plan, Index first, Index last);

}  // namespace tilegemm::cpu

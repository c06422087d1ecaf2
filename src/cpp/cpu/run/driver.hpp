// Runs a plan: the loops around the kernel, for every type and instruction set.
#pragma once

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

void run(const Problem& problem, const Plan& plan, const VectorFunctions& functions);

}  // namespace tilegemm::cpu

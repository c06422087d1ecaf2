// The first stage of planning: which kernel, which way round, and which operands are packed.
#pragma once

#include "cpu/machine.hpp"
#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

const Kernel* choose_kernel(const Problem& problem, const Machine& machine);

// The plan for the problem as it stands, before anything is known about caches.
Plan sketch(const Problem& problem, const Kernel* kernel, bool uses_dot_kernel);

// Tries both kernels on the problem and on its transpose, and leaves it the way that won.
Plan cheapest_sketch(Problem& problem, const Machine& machine, const Kernel* kernel);

}  // namespace tilegemm::cpu

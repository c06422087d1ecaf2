// Rough counts of the cycles that one core needs, for ranking plans and sharing out work.
#pragma once

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

// The arithmetic and the copies of one product of the batch.
double item_cycles(const Problem& problem, const Plan& plan);

// The whole batch, with the time that memory takes.
double estimate_cycles(const Problem& problem, const Plan& plan);

}  // namespace tilegemm::cpu

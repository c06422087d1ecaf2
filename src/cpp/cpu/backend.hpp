// The CPU back end, as the Python layer sees it.
#pragma once

#include "core/explanation.hpp"
#include "core/problem.hpp"

namespace tilegemm::cpu {

// These may restate `problem` in an equivalent form.
void multiply(Problem& problem);
Explanation explain(Problem& problem);
double estimate_seconds(Problem problem);

// The width of panel in which the kernels read a packed `b` of this type.
Index panel_cols(DType type);

// The float32 multiply-adds a second that all the threads reach with no memory in the way.
double measure_peak();

// The bytes a second at which all the threads read this memory.
double measure_read_rate(const void* data, Index bytes);

}  // namespace tilegemm::cpu

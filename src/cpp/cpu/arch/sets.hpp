// One KernelSet for each source file in this folder. CMakeLists.txt has their compiler flags.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

extern const KernelSet kGenericSet;
extern const KernelSet kNeonSet;
extern const KernelSet kAvx2Set;
extern const KernelSet kAvx2VnniSet;
extern const KernelSet kAvx512Set;
extern const KernelSet kAvx512VnniSet;
extern const KernelSet kAvx512Bf16Set;
extern const KernelSet kAmxSet;

}  // namespace tilegemm::cpu

// The kernels in use on this machine, chosen at run time.
#pragma once

#include <string>
#include <vector>

#include "cpu/host.hpp"
#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

struct Machine {
  const char* instruction_set = nullptr;
  std::vector<const Kernel*> kernels;  // Best first.
};

const Host& host();

// The one in use, which starts as the host's.
Profile& profile();

// The instruction sets that this CPU can run, least capable first.
std::vector<std::string> instruction_sets();

// Caps the instruction set; an empty name means the best there is. Not to be called during a
// product. A name that cannot be used makes `machine()` throw, so that importing still works.
void select_instruction_set(const std::string& name);

// Makes `machine()` throw a ValueError with this message, until it is set to nothing.
void refuse_work(const std::string& reason);

const Machine& machine();

// The kernel that takes every problem of a floating type.
const Kernel& plain_kernel(DType element);

}  // namespace tilegemm::cpu

// The kernels in use on this machine, chosen at run time.
#pragma once

#include <string>
#include <vector>

#include "cpu/host.hpp"
#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

// All that the planner knows about the CPU.
struct Machine {
  const char* instruction_set = nullptr;
  Index cores = 1;
  Index level1_bytes = 0;
  Index level2_bytes = 0;
  bool stalls_on_cold_stores = false;
  const VectorFunctions* functions = nullptr;
  std::array<const Kernel*, kFormatCount> vector_kernels{};
  std::array<const Kernel*, kFormatCount> matrix_kernels{};
};

const Host& host();

// The instruction sets that this CPU can run, least capable first.
std::vector<std::string> instruction_sets();

// Caps the instruction set; an empty name means the best there is. Not to be called during a
// product. A name that cannot be used makes `machine()` throw, so that importing still works.
void select_instruction_set(const std::string& name);

const Machine& machine();

inline const char* instruction_set_in_use() { return machine().instruction_set; }

}  // namespace tilegemm::cpu

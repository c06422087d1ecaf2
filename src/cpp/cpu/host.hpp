// What the processor and the operating system say about this machine.
#pragma once

#include <cstdint>
#include <string>

#include "cpu/plan/profile.hpp"

namespace tilegemm::cpu {

// Bits of `Host::features`. Each is set only if the OS also saves the registers it needs.
enum Feature : std::uint16_t {
  kHasAvx2 = 1,
  kHasAvx2Vnni = 2,
  kHasAvx512 = 4,
  kHasAvx512Vnni = 8,
  kHasFastAvx512Bf16 = 16,
  kHasAmx = 32,
  kHasNeonDot = 64,
  kHasNeonBf16 = 128,
  kHasNeonI8mm = 256,
};

struct Host {
  std::string name = "CPU";
  unsigned features = 0;
  Profile profile;
};

Host describe_host();

struct Registers {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

// It takes the instruction as an argument, so that tests can stand in for other processors.
void read_x86_caches(Registers (*cpuid)(unsigned leaf, unsigned subleaf), bool is_amd,
                     Profile& profile);

// Linux lends the matrix units only to processes that ask, and may refuse.
bool request_amx();

}  // namespace tilegemm::cpu

// Stands in for the two kinds of core in a hybrid processor.
#pragma once

#include "cpu/host.hpp"

namespace tilegemm::check {

// A core whose first-level cache has `Ways` of 4 KiB, and whose second-level one 16 times as much.
template <bool IsHybrid, unsigned Ways>
cpu::Registers cpuid_of_core(unsigned leaf, unsigned subleaf) {
  if (leaf == 7) return {.edx = IsHybrid ? 1U << 15 : 0};
  if (subleaf > 1) return {};
  return {
      .eax = 1 | (subleaf + 1) << 5, .ebx = (Ways - 1) << 22 | 63, .ecx = (64U << 4 * subleaf) - 1};
}

inline bool every_core_gives_the_same_caches() {
  const auto caches = [](auto cpuid) {
    cpu::Profile profile;
    cpu::read_x86_caches(cpuid, false, profile);
    return std::pair{profile.level1_bytes, profile.level2_bytes};
  };
  return caches(cpuid_of_core<true, 12>) == caches(cpuid_of_core<true, 8>) &&
         caches(cpuid_of_core<false, 10>) == std::pair{40 * kKiB, 640 * kKiB};
}

}  // namespace tilegemm::check

// The limits and features of a device. Plain data, so that tests can describe any device.
#pragma once

#include <string>
#include <vector>

#include "core/dtype.hpp"

namespace tilegemm::vulkan {

// Offsets into an allocation are multiples of this, the most that any device asks for.
inline constexpr Index kBufferAlignment = 256;

// A shape of cooperative matrix product, with 32-bit sums.
struct Fragment {
  int element;  // A DType.
  Index m;
  Index n;
  Index k;
};

struct Description {
  std::string name;
  std::string kind;  // "discrete", "integrated", "virtual" or "software".
  Index compute_units;
  Index max_subgroup_size;
  Index max_threads;
  Index shared_bytes;
  Index max_workgroups_x;
  Index max_workgroups_yz;
  Index buffer_range;
  Index max_allocation;
  Index memory_bytes;
  bool has_float64;
  bool has_int64;
  std::vector<Fragment> fragments;
  Index max_allocations = 4096;
  std::string architecture;  // The name of its row in vendors.cpp.
  std::string driver;        // For people to read.
  std::string identity;      // Of the device and the driver's version, fit for a file's name.
};

// The best shape for a type, or null if there is none.
inline const Fragment* fragment_of(const Description& device, DType element) {
  const auto found =
      std::ranges::find(device.fragments, static_cast<int>(element), &Fragment::element);
  return found != device.fragments.end() ? &*found : nullptr;
}

}  // namespace tilegemm::vulkan

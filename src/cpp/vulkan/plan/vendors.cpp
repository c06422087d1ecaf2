#include "vulkan/plan/vendors.hpp"

#include <algorithm>

namespace tilegemm::vulkan {
namespace {

// PCI's numbers.
constexpr std::uint32_t kAmd = 0x1002, kApple = 0x106B, kIntel = 0x8086, kNvidia = 0x10DE;

// The first row that matches is used. Only NVIDIA's has been run. Which matrix units to trust, and
// how little work an old AMD card may be given at once, are llama.cpp's findings. With heads past
// 64, RADV's compiler spills attention's fragments.
// clang-format off
constexpr Architecture kArchitectures[]{
    {"nvidia", [](const Traits& t) { return t.vendor == kNvidia; },
     true, 8, 24, 32, 0x1p30, 32, true, true},
    {"amd gcn", [](const Traits& t) { return t.vendor == kAmd && t.min_subgroup_size == 64; },
     false, 4, 16, 16, 0x1p28, 8},
    {"amd rdna3 or later", [](const Traits& t) { return t.vendor == kAmd && t.is_quick_at_mixed_dots; },
     true, 4, 24, 32, 0x1p30, 8},
    // AMD's own drivers offer matrix units on cards that have none. RADV does not.
    {"amd rdna", [](const Traits& t) { return t.vendor == kAmd && t.has_amds_own_driver; },
     false, 4, 24, 16, 0x1p30, 8},
    {"amd rdna on mesa", [](const Traits& t) { return t.vendor == kAmd; },
     true, 4, 24, 16, 0x1p30, 8},
    // Before this, Intel's matrix units are emulated, or slower than its registers.
    {"intel xe2 or later", [](const Traits& t) { return t.vendor == kIntel && t.min_subgroup_size >= 16; },
     true, 7, 18, 16, 0x1p30, 32},
    {"intel xe", [](const Traits& t) { return t.vendor == kIntel && t.is_quick_at_signed_dots; },
     false, 4, 8, 32, 0x1p30, 32},
    {"intel before xe", [](const Traits& t) { return t.vendor == kIntel; },
     false, 1, 1, 4, 0x1p30, 32},
    {"apple", [](const Traits& t) { return t.vendor == kApple; },
     true, 7, 7, 32, 0x1p30, 32},
    {"other", [](const Traits&) { return true; },
     true, 4, 24, 32, 0x1p30, 32},
};
// clang-format on

}  // namespace

const Architecture& architecture_of(const Traits& traits) {
  return *std::ranges::find_if(kArchitectures,
                               [&](const auto& row) { return row.matches(traits); });
}

const Architecture& architecture_named(std::string_view name) {
  const auto* last = std::end(kArchitectures) - 1;
  return *std::ranges::find(std::begin(kArchitectures), last, name, &Architecture::name);
}

}  // namespace tilegemm::vulkan

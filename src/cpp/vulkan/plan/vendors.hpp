// What is known about each maker's GPUs and drivers, beyond what they report.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/index.hpp"

namespace tilegemm::vulkan {

// What tells the generations of a maker's GPUs apart.
struct Traits {
  std::uint32_t vendor;
  bool has_amds_own_driver;
  Index min_subgroup_size;
  bool is_quick_at_signed_dots;  // Of four bytes by four.
  bool is_quick_at_mixed_dots;
};

struct Architecture {
  std::string_view name;
  bool (*matches)(const Traits&);
  // If not, they are not even asked for, since that alone can crash such a driver.
  bool trusts_matrix_units;
  // Of a small GPU of each kind that does not report them. A unit has about 128 lanes.
  Index integrated_units;
  Index discrete_units;
  double wide_slowness;  // As in Profile, and so are the rest.
  double submitted_work_per_unit;
  Index most_attention_fragments;
  bool packs_to_nearest = false;  // Vulkan leaves open how packHalf2x16 rounds.
  // Whether the first float controls are known to keep NaN and infinity in fused multiply-adds too.
  bool preserves_in_every_instruction = false;
};

const Architecture& architecture_of(const Traits& traits);
// The last row, for a name that it does not know.
const Architecture& architecture_named(std::string_view name);

}  // namespace tilegemm::vulkan

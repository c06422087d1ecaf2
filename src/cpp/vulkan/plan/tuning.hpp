// The part of a GPU's profile that `tilegemm tune` sets.
#pragma once

#include "core/named_numbers.hpp"
#include "vulkan/plan/profile.hpp"

namespace tilegemm::vulkan {

struct Tuning {
  Numbers numbers;
  std::map<std::string, std::vector<TimedTile>> tiles;  // By the name of their table.
  std::string refusal;  // If it is set, products throw a ValueError with this message.
};

Tuning tuning_of(const Profile& profile);

// Whatever the tuning leaves out keeps its value.
void apply(const Tuning& tuning, Profile& profile);

}  // namespace tilegemm::vulkan

// Divides a product among workgroups and threads, once its shader family is chosen.
#pragma once

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

inline constexpr Index kMaxGemvRows = 8;

// For a tiled family. Returns false if no tile fits the device.
bool choose_tile(const Problem& problem, const Description& device,
                 const std::optional<Tile>& forced, Plan& plan);

// For tests: every tile in the tables, with the name of its family.
std::vector<std::pair<std::string, Tile>> listed_tiles();

// For a family of the direct shader.
void choose_lanes(const Problem& problem, const Description& device, Plan& plan);

}  // namespace tilegemm::vulkan

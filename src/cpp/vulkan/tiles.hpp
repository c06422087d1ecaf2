// The tuning tables of the tiled families.
#pragma once

#include <array>

#include "vulkan/plan.hpp"

namespace tilegemm::vulkan {

struct TileChoice {
  Tile tile;
  double speed;  // On a full device, relative to the best of its table.
};

// Every device fits the last row of each table.
inline constexpr std::array kRegisterTiles{
    TileChoice{{128, 128, 16, 8, 8, 2}, 1.0}, TileChoice{{128, 128, 8, 8, 8, 2}, 0.95},
    TileChoice{{128, 64, 8, 8, 4, 2}, 0.8},   TileChoice{{64, 64, 16, 8, 4, 2}, 0.78},
    TileChoice{{64, 64, 8, 8, 4, 1}, 0.7},    TileChoice{{32, 32, 16, 4, 4, 2}, 0.6},
    TileChoice{{32, 32, 8, 4, 4, 1}, 0.5},
};

// Parts are for fragments of 16 by 16, and shrink with smaller ones. K is for 16-bit elements.
inline constexpr std::array kCoopmatTiles{
    TileChoice{{128, 128, 32, 64, 64, 1}, 1.0},
    TileChoice{{64, 64, 32, 32, 32, 2}, 0.55},
    TileChoice{{32, 32, 32, 16, 32, 1}, 0.25},
};

}  // namespace tilegemm::vulkan

// The tuning tables of the tiled families, fitted to timings of an H200.
#pragma once

#include <array>
#include <span>

#include "vulkan/plan.hpp"

namespace tilegemm::vulkan {

struct TileChoice {
  Tile tile;
  double speed;  // Multiply-adds a nanosecond, on one full compute unit.
  double ramp;   // What a unit loses while it is not full, in workgroups.
};

struct TileTable {
  std::span<const TileChoice> choices;
  double fixed_depth;  // What a tile costs beside its main loop, in steps along K.
};

// Every device fits the last row.
inline constexpr std::array kRegisterChoices{
    TileChoice{{128, 128, 16, 8, 8, 2}, 176, 0.05}, TileChoice{{128, 128, 8, 8, 8, 2}, 168, 0.05},
    TileChoice{{128, 64, 16, 8, 8, 1}, 163, 0.25},  TileChoice{{64, 64, 16, 8, 4, 1}, 145, 0.45},
    TileChoice{{32, 64, 16, 4, 4, 2}, 109, 0.3},    TileChoice{{32, 32, 8, 4, 4, 1}, 95, 1},
};
inline constexpr TileTable kRegisterTiles{kRegisterChoices, 27};

// Sizes are for one plane of 16-bit fragments of 16 by 16 by 16, and shrink with smaller fragments.
// One stage beats two, which would leave a unit room for only one workgroup.
inline constexpr std::array kCoopmatChoices{
    TileChoice{{128, 128, 32, 64, 64, 1}, 1185, 0.4},
    TileChoice{{64, 64, 64, 32, 32, 1}, 683, 0.33},
    TileChoice{{16, 64, 128, 16, 16, 1}, 308, 0.38},
    TileChoice{{64, 16, 128, 16, 16, 1}, 300, 0.38},
    TileChoice{{32, 32, 32, 16, 32, 2}, 200, 1},
};
inline constexpr TileTable kCoopmatTiles{kCoopmatChoices, 140};

// What it costs to add slices of K up: a dispatch, and for each unit a time for each sum.
inline constexpr double kFinishNanoseconds = 4000;
inline constexpr double kNanosecondsPerPartialSum = 0.25;

}  // namespace tilegemm::vulkan

// The tuning tables of the tiled families, fitted to timings of an H200.
#pragma once

#include <array>

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

struct TileChoice {
  Tile tile;
  double speed;        // Multiply-adds a nanosecond, on one full compute unit.
  double ramp;         // What a unit loses while it is not full, in workgroups.
  double fixed_depth;  // What a tile costs beside its main loop, in steps along K.
};

// For 32-bit sums. Every device fits the last row, and that of the next table.
inline constexpr std::array kRegisterTiles{
    TileChoice{{128, 128, 16, 8, 8, 2}, 170, 0.01, 39},
    TileChoice{{128, 128, 8, 8, 8, 2}, 162, 0.01, 36},
    TileChoice{{128, 64, 16, 8, 8, 1}, 158, 0.23, 40},
    TileChoice{{64, 64, 16, 8, 4, 1}, 149, 0.56, 31},
    TileChoice{{64, 64, 16, 4, 4, 1}, 121, 0.47, 21},
    TileChoice{{32, 64, 32, 4, 4, 1}, 105, 0.33, 23},
    TileChoice{{32, 32, 32, 4, 4, 1}, 106, 1.1, 44},
    TileChoice{{16, 64, 32, 4, 4, 1}, 76, 0.68, 22},
    TileChoice{{64, 16, 32, 4, 4, 1}, 79, 0.68, 51},
    TileChoice{{32, 32, 8, 4, 4, 1}, 97, 2.2, 26},
};

// For wider sums, timed with float64.
inline constexpr std::array kWideRegisterTiles{
    TileChoice{{64, 64, 16, 8, 4, 1}, 55, 0.28, 25},
    TileChoice{{64, 64, 16, 4, 4, 1}, 38, 0.31, 12},
    TileChoice{{16, 128, 16, 4, 4, 1}, 31, 0.11, 32},
    TileChoice{{128, 16, 16, 4, 4, 1}, 38, 0.2, 42},
    TileChoice{{64, 16, 32, 4, 4, 1}, 33, 0.37, 39},
    TileChoice{{32, 32, 8, 4, 4, 1}, 33, 0.77, 29},
};

// Sizes are for one plane of 16-bit fragments of 16 by 16 by 16, and shrink with smaller fragments.
// One stage beats two, which would leave a unit room for only one workgroup.
inline constexpr std::array kCoopmatTiles{
    TileChoice{{128, 128, 32, 64, 64, 1}, 1185, 0.4, 140},
    TileChoice{{64, 64, 64, 32, 32, 1}, 683, 0.33, 140},
    TileChoice{{16, 64, 128, 16, 16, 1}, 308, 0.38, 140},
    TileChoice{{64, 16, 128, 16, 16, 1}, 300, 0.38, 140},
    TileChoice{{32, 32, 32, 16, 32, 2}, 200, 1, 140},
};

// What it costs to add slices of K up: a dispatch, and for each unit a time for each sum.
inline constexpr double kFinishNanoseconds = 4000;
inline constexpr double kNanosecondsPerPartialSum = 0.25;

}  // namespace tilegemm::vulkan

// All the measured numbers about a GPU that the planner uses. The defaults are from an H100
// and an H200.
#pragma once

#include <array>

#include "vulkan/plan/lane_layout.hpp"
#include "vulkan/plan/vendors.hpp"

namespace tilegemm::vulkan {

// lists/shader_interface.inc says what each of these means to a shader.
struct Tile {
  Index m, n, k, part_m, part_n, stages;
  Index k_threads = 1;
};

struct TimedTile {
  Tile tile;
  double speed;        // Multiply-adds a nanosecond, on one full compute unit.
  double ramp;         // What a unit loses while it is not full, in workgroups.
  double fixed_depth;  // What a tile costs beside its main loop, in steps along K.
};

// No call that has to wait for any device takes less than this.
inline constexpr double kRoundTripSeconds = 100e-6;

struct Profile {
  // For 32-bit sums. Every device fits the last row, and that of the next two tables.
  std::vector<TimedTile> register_tiles{
      {{128, 128, 16, 8, 8, 2}, 170, 0.01, 39}, {{128, 128, 8, 8, 8, 2}, 162, 0.01, 36},
      {{128, 64, 16, 8, 8, 1}, 158, 0.23, 40},  {{64, 64, 16, 8, 4, 1}, 149, 0.56, 31},
      {{64, 64, 16, 8, 4, 2}, 125, 0.25, 31},   {{64, 64, 16, 4, 4, 1}, 121, 0.47, 21},
      {{32, 64, 32, 4, 4, 1}, 105, 0.33, 23},   {{32, 32, 32, 4, 4, 1}, 106, 1.1, 44},
      {{16, 64, 32, 4, 4, 1}, 76, 0.68, 22},    {{64, 16, 32, 4, 4, 1}, 79, 0.68, 51},
      {{32, 32, 8, 4, 4, 1}, 97, 2.2, 26},
  };
  // For 64-bit sums, timed with float64.
  std::vector<TimedTile> wide_register_tiles{
      {{128, 128, 8, 8, 8, 2}, 75, 0.02, 38}, {{128, 128, 8, 8, 8, 1}, 72, 0.02, 33},
      {{64, 64, 16, 8, 4, 1}, 68, 0.28, 24},  {{64, 64, 16, 4, 4, 1}, 58, 0.31, 17},
      {{16, 128, 16, 4, 4, 1}, 43, 0.11, 32}, {{128, 16, 16, 4, 4, 1}, 44, 0.2, 42},
      {{64, 16, 32, 4, 4, 1}, 40, 0.37, 39},  {{32, 32, 8, 4, 4, 1}, 40, 0.77, 14},
  };
  // For complex128.
  std::vector<TimedTile> widest_register_tiles{
      {{64, 64, 16, 4, 4, 1}, 17.3, 0.31, 12},
      {{16, 128, 16, 4, 4, 1}, 10.3, 0.11, 32},
      {{128, 16, 16, 4, 4, 1}, 9.6, 0.2, 42},
      {{32, 32, 8, 4, 4, 1}, 14.4, 0.77, 29},
  };
  // Sizes are for one limb of 16-bit fragments of 16 by 16 by 16, and shrink with smaller ones.
  // One stage beats two, which would leave a unit room for only one workgroup.
  std::vector<TimedTile> coopmat_tiles{
      {{128, 128, 32, 64, 64, 1}, 1185, 0.4, 140}, {{64, 64, 64, 32, 32, 1}, 683, 0.33, 140},
      {{64, 64, 32, 32, 32, 1}, 600, 2, 85},       {{16, 64, 128, 16, 16, 1}, 308, 0.38, 140},
      {{64, 16, 128, 16, 16, 1}, 300, 0.38, 140},  {{32, 32, 32, 16, 32, 2}, 200, 1, 140},
  };
  // The same for weights that go straight to the fragments: plain or rounded ones, quantised ones,
  // and either kind by activations in three limbs.
  std::vector<TimedTile> fragments_tiles{
      {{128, 256, 64, 128, 32, 2}, 1367, 0, 143},
      {{64, 128, 64, 64, 32, 2}, 1256, 1.31, 65},
      {{16, 128, 256, 16, 32, 2, 2}, 500, 0.6, 500},
      {{32, 128, 128, 32, 32, 2, 2}, 1265, 1.45, 464},
      {{32, 64, 128, 32, 32, 2, 2}, 750, 1.64, 360},
      {{16, 32, 256, 16, 32, 2, 4}, 334, 1.36, 619},
  };
  std::vector<TimedTile> quantised_fragments_tiles{
      {{64, 256, 64, 64, 32, 2}, 800, 0, 100},
      {{64, 128, 64, 64, 32, 2}, 720, 0.4, 100},
      {{64, 128, 128, 64, 32, 2, 2}, 686, 0.06, 349},
      {{32, 128, 128, 32, 32, 2, 2}, 604, 0.25, 315},
      {{16, 128, 256, 16, 32, 2, 4}, 433, 0.13, 562},
      {{16, 64, 256, 16, 32, 2, 4}, 383, 0.39, 587},
  };
  std::vector<TimedTile> split_fragments_tiles{
      {{64, 256, 32, 64, 32, 2}, 259, 0, 21},
      {{32, 256, 64, 32, 32, 2}, 209, 0, 63},
      {{16, 128, 128, 16, 32, 2, 4}, 105, 0.14, 114},
      {{16, 64, 128, 16, 32, 2, 4}, 100, 0.08, 82},
  };
  // For attention: rows by keys, and a thread's part of them. The first that fits is used.
  std::vector<Tile> attention_tiles{{32, 32, 0, 4, 2}, {16, 32, 0, 2, 2}, {8, 32, 0, 2, 1},
                                    {4, 32, 0, 1, 1},  {8, 16, 0, 1, 1},  {4, 16, 0, 1, 1},
                                    {4, 8, 0, 1, 1}};
  // The same on matrix units, counted in fragments.
  std::vector<Tile> coopmat_attention_tiles{{8, 8}, {8, 4}, {4, 4}, {4, 2}, {2, 2}, {1, 2}};
  Index most_attention_fragments = 32;  // Of queries and sums, in one subgroup's registers.
  double bytes_per_nanosecond = 21;     // From memory, for each unit.

  // What it costs to add slices of K up: a dispatch, and for each unit a time for each sum.
  double finish_nanoseconds = 4000;
  double partial_sum_nanoseconds = 0.25;

  Index gemv_rows = 4;      // Past this a tile is faster.
  Index weights_rows = 64;  // Past this, decoding quantised weights for a tile is faster.
  Index rows_without_matrix_units = 1;  // By 16-bit or quantised weights.
  Index rows_without_limbs = 8;
  Index least_rows_to_round = 65;     // With fewer, scaling sums costs less than scaling weights.
  Index least_side_to_turn = 2048;    // From here, a copy that lies along K repays its time.
  Index threads_per_unit = 1024;      // That keep its memory busy.
  double matrix_unit_speedup = 4;     // Over float32 arithmetic.
  double least_triangle_depth = 768;  // Of float32. With less, mirroring costs more than it saves.
  double realign_work_per_unit =
      0x1p24;  // The fewest multiply-adds that repay aligning an operand.
  // The most in one submission: well under a second, as desktops reset a GPU that is busy for two.
  double submitted_work_per_unit = 0x1p30;

  // For device="auto". They are cautious, because most GPUs are far slower than the one above.
  double multiply_adds_per_unit = 100e9;
  double wide_slowness = 32;  // Of 64-bit arithmetic.
  double transfer_bytes_per_second = 8e9;
  double round_trip_seconds = kRoundTripSeconds;
};

inline constexpr Index kMaxIndex = Index{1} << 30;

// All that the planner knows about a device.
struct Gpu : Description {
  Profile profile;
  // For float16 and bfloat16, once the device has been probed.
  std::array<std::optional<LaneLayout>, kDTypeCount> lane_layouts;

  Gpu() = default;
  explicit Gpu(Description description) : Description(std::move(description)) {
    const Architecture& known = architecture_named(architecture);
    profile.wide_slowness = known.wide_slowness;
    profile.submitted_work_per_unit = known.submitted_work_per_unit;
    profile.most_attention_fragments = known.most_attention_fragments;
    if (kind != "software") return;
    profile.submitted_work_per_unit /= 4;
    // Larger tiles would take it many seconds to compile.
    profile.fragments_tiles = profile.split_fragments_tiles = profile.quantised_fragments_tiles = {
        {{32, 128, 64, 32, 32, 2}, 500, 0.1, 140}, {{16, 128, 128, 16, 32, 1, 2}, 300, 0.1, 140}};
    profile.coopmat_attention_tiles = {{2, 2}, {1, 2}};
    profile.most_attention_fragments = 12;
  }

  // The most bytes of a matrix that one dispatch may cover. Shaders index with 32 bits, and a bound
  // range is rounded outwards at both ends.
  [[nodiscard]] Index binding_bytes() const {
    return lesser(buffer_range, 2 * kMaxIndex) - 2 * kBufferAlignment;
  }
  [[nodiscard]] Index temporary_bytes() const {
    return std::min({binding_bytes(), max_allocation, memory_bytes / 8, 256 * kMiB});
  }

  [[nodiscard]] double work_limit() const {
    return as_double(compute_units) * profile.submitted_work_per_unit;
  }
};

}  // namespace tilegemm::vulkan

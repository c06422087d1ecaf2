#include "vulkan/families/geometry.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <span>

#include "core/errors.hpp"
#include "vulkan/plan/tiles.hpp"

namespace tilegemm::vulkan {
namespace {

// The longest run that one thread or fragment sums. Longer ones drift in float32, and would pass
// the limit that some drivers put on a shader's loops.
constexpr Index kMaxRun = 4096;
constexpr Index kMaxSlices = 512;

Index power_of_two_from(Index count) {
  return static_cast<Index>(std::bit_ceil<std::size_t>(count));
}
Index power_of_two_within(Index count) {
  return static_cast<Index>(std::bit_floor<std::size_t>(greater(count, 1)));
}

void split_depth(const Problem& problem, Index slices, Index max_depth, Index step, Plan& plan) {
  const Index k = problem.k;
  if (problem.is_quantised()) step = greater(step, kScaleBlock);
  plan.slice_depth = round_up(even_piece(ceil_div(k, slices), max_depth, step), step);
  plan.slices = lesser(slices, ceil_div(k, plan.slice_depth));
}

// Fits a row of a table to the type and the device. Returns false if it cannot run there.
bool adopt_tile(Tile tile, const Problem& problem, const Description& device, Plan& plan) {
  Index shared_bytes = 0;
  if (plan.family == Family::Register) {
    constexpr Index kMaxSumBytes = 512;
    const Index size = size_of(problem.accumulator);
    if (tile.part_m * tile.part_n * size > (size == 4 ? kMaxSumBytes : kMaxSumBytes / 2)) {
      return false;
    }
    plan.threads = tile.m / tile.part_m * (tile.n / tile.part_n);
    shared_bytes = ((tile.m + tile.n) * tile.k + 64) * size * tile.stages;
  } else {
    const Index size = size_of(plan.element());
    const auto scale = [](Index& whole, Index& part, Index fragment) {
      const Index count = whole / part;
      part = round_up(part * lesser(fragment, 16) / 16, fragment);
      whole = count * part;
    };
    scale(tile.m, tile.part_m, plan.fragment.m);
    scale(tile.n, tile.part_n, plan.fragment.n);
    const Index step = lesser(plan.fragment.k, 32 / size);
    tile.k = round_up(tile.k / 16 * step / plan.limbs, plan.fragment.k);
    const Index parts = tile.m / tile.part_m * (tile.n / tile.part_n);
    plan.threads = parts * device.max_subgroup_size;
    for (const Index side : {tile.m, tile.n}) {
      shared_bytes += side * tile.k * size + greater(side, tile.k) * 16;
    }
    const Index bounce_bytes = parts * plan.fragment.m * (tile.part_n + 8) * 4;
    shared_bytes = greater(shared_bytes * plan.limbs * tile.stages, bounce_bytes);
  }
  plan.tile = tile;
  return plan.threads <= device.max_threads && shared_bytes <= device.shared_bytes;
}

// Picks the tile and the split of K that should finish first. Returns false if no tile fits.
bool choose_from(const Problem& problem, const Description& device,
                 std::span<const TileChoice> table, Plan& plan) {
  constexpr Index kMostWorkgroupsPerUnit = 8;
  constexpr Index kShortestSlice = 64;
  const double sums_per_unit =
      as_double(problem.batch_count() * problem.m * problem.n) / as_double(device.compute_units);
  double least = std::numeric_limits<double>::infinity();
  Plan candidate = plan;
  for (const TileChoice& choice : table) {
    if (!adopt_tile(choice.tile, problem, device, candidate)) continue;
    const Tile& tile = candidate.tile;
    const Index tiles =
        problem.batch_count() * ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n);
    const Index most_slices = std::clamp(
        lesser(kMostWorkgroupsPerUnit * device.compute_units / tiles, problem.k / kShortestSlice),
        Index{1}, kMaxSlices);
    for (Index slices = 1; slices <= most_slices; slices += 1 + slices / 8) {
      const double workgroups =
          as_double(ceil_div(tiles * slices, device.compute_units)) + choice.ramp;
      const double depth =
          as_double(round_up(ceil_div(problem.k, slices), tile.k)) + choice.fixed_depth;
      double time = workgroups * as_double(tile.m * tile.n) * depth / choice.speed;
      if (slices > 1) {
        time += kFinishNanoseconds + kNanosecondsPerPartialSum * sums_per_unit * as_double(slices);
      }
      if (time < least) {
        least = time;
        plan = candidate;
        split_depth(problem, slices, kMaxRun / candidate.limbs, tile.k, plan);
      }
    }
  }
  return least < std::numeric_limits<double>::infinity();
}

}  // namespace

bool choose_tile(const Problem& problem, const Description& device,
                 const std::optional<Tile>& forced, Plan& plan) {
  if (forced) {
    if (choose_from(problem, device, std::array{TileChoice{*forced, 500, 0, 100}}, plan))
      return true;
    throw ValueError("the forced tile does not fit " + device.name);
  }
  if (plan.family == Family::Coopmat) return choose_from(problem, device, kCoopmatTiles, plan);
  return size_of(problem.accumulator) > 4 ? choose_from(problem, device, kWideRegisterTiles, plan)
                                          : choose_from(problem, device, kRegisterTiles, plan);
}

std::vector<std::pair<std::string, Tile>> listed_tiles() {
  std::vector<std::pair<std::string, Tile>> tiles;
  const auto list = [&](Family family, std::span<const TileChoice> table) {
    for (const TileChoice& choice : table) tiles.emplace_back(name_of(family), choice.tile);
  };
  list(Family::Register, kRegisterTiles);
  list(Family::Register, kWideRegisterTiles);
  list(Family::Coopmat, kCoopmatTiles);
  return tiles;
}

void choose_lanes(const Problem& problem, const Description& device, Plan& plan) {
  const Index rows = lesser(problem.m, plan.family == Family::Gemv ? kMaxGemvRows : 4);
  const Index parts_across = ceil_div(problem.n, 4);
  const Index parts = problem.batch_count() * ceil_div(problem.m, rows) * parts_across;
  const Index threads_to_fill = device.compute_units * (rows > 2 ? 512 : 1024);
  plan.threads = power_of_two_within(lesser(device.max_threads, 256));

  Index slices = 1;
  if (plan.family != Family::Batched) {
    // Enough threads must sit side by side in memory to read whole cache lines.
    constexpr Index kNeighbours = 32;
    const bool along_k = View::of(problem, kB).minor_axis() == kK;
    if (along_k && plan.family == Family::Gemv) {
      plan.run_length = greater(4, 16 / size_of(problem.matrices[kB].type));
    }
    const Index most = along_k
                           ? plan.threads
                           : plan.threads / lesser(power_of_two_from(parts_across), kNeighbours);
    const Index wanted =
        greater(power_of_two_within(threads_to_fill / parts), along_k ? kNeighbours : 1);
    plan.k_threads =
        lesser(lesser(wanted, most), power_of_two_within(problem.k / (2 * plan.run_length)));
    // Barriers cost nothing in a workgroup of one subgroup.
    if (along_k)
      plan.threads = lesser(plan.threads, greater(plan.k_threads, device.max_subgroup_size));
    slices = std::clamp(
        lesser(threads_to_fill / (parts * plan.k_threads), problem.k / (32 * plan.k_threads)),
        Index{1}, kMaxSlices);
  }
  const Index unrolled = rows > 2 || size_of(problem.accumulator) > 4 ? 4 : 16;
  // One row leaves registers for several runs of loads in flight, if a lane has that many.
  const Index runs_of_lane = problem.k / (slices * plan.k_threads * plan.run_length);
  const Index runs = plan.run_length > 4 && runs_of_lane % 4 == 0 ? 4 : 2;
  plan.tile = {rows, 4, greater(unrolled, plan.run_length * (rows == 1 ? runs : 1)), rows, 4, 1};
  split_depth(problem, slices, kMaxRun * plan.k_threads,
              greater(8, plan.run_length) * plan.k_threads, plan);
}

}  // namespace tilegemm::vulkan

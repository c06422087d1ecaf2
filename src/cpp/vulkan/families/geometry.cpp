// Divides a product among workgroups, for any family.
#include <limits>

#include "core/errors.hpp"
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {

void split_depth(const Problem& problem, Index slices, Index max_depth, Index step, Plan& plan) {
  plan.slice_depth = round_up(even_piece(ceil_div(problem.k, slices), max_depth, step), step);
  plan.slices = lesser(slices, ceil_div(problem.k, plan.slice_depth));
}

void choose_tile(const Problem& problem, const Gpu& gpu, std::span<const TimedTile> table,
                 const FitTile& fit, const TileLimits& limits, Plan& plan) {
  constexpr Index kMostWorkgroupsPerUnit = 8;
  constexpr Index kShortestSlice = 64;
  constexpr double kNever = std::numeric_limits<double>::infinity();
  const Profile& profile = gpu.profile;
  const double sums_per_unit = as_double(problem.sum_count()) / as_double(gpu.compute_units);
  double least = kNever;
  for (auto [tile, speed, ramp, fixed_depth] : table) {
    const std::optional<Index> threads = fit(tile);
    if (!threads) continue;
    const Index tiles =
        problem.batch_count() * ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n);
    const Index most_slices = std::clamp(
        lesser(kMostWorkgroupsPerUnit * gpu.compute_units / tiles, problem.k / kShortestSlice),
        Index{1}, kMaxSlices);
    for (Index slices = 1; slices <= most_slices; slices += 1 + slices / 8) {
      const double workgroups = as_double(ceil_div(tiles * slices, gpu.compute_units)) + ramp;
      const double depth = as_double(round_up(ceil_div(problem.k, slices), tile.k)) + fixed_depth;
      double time = std::max(workgroups * as_double(tile.m * tile.n) * depth / speed,
                             limits.least_nanoseconds);
      if (slices > 1) {
        time += profile.finish_nanoseconds +
                profile.partial_sum_nanoseconds * sums_per_unit * as_double(slices);
      }
      if (time >= least) continue;
      least = time;
      set_tile(plan.constants, tile, *threads);
      split_depth(problem, slices, limits.longest_run, tile.k, plan);
    }
  }
  if (least == kNever) throw ValueError("no tile of the profile fits " + gpu.name);
}

}  // namespace tilegemm::vulkan

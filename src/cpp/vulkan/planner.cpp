#include "vulkan/planner.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <span>

#include "core/errors.hpp"
#include "vulkan/blocking.hpp"
#include "vulkan/tiles.hpp"

namespace tilegemm::vulkan {
namespace {

// The longest run that one thread or fragment sums. Longer ones drift in float32, and would pass
// the limit that some drivers put on a shader's loops.
constexpr Index kMaxRun = 4096;
constexpr Index kMaxGemvRows = 8;
constexpr Index kMaxSlices = 512;

Index power_of_two_from(Index count) {
  return static_cast<Index>(std::bit_ceil<std::size_t>(count));
}
Index power_of_two_within(Index count) {
  return static_cast<Index>(std::bit_floor<std::size_t>(greater(count, 1)));
}

struct MatrixUnit {
  Fragment fragment;
  Index planes;
};

std::optional<MatrixUnit> matrix_unit_for(const Problem& problem, const Description& device) {
  const auto find = [&](DType element, Index planes) -> std::optional<MatrixUnit> {
    const auto found =
        std::ranges::find(device.fragments, static_cast<int>(element), &Fragment::element);
    const DType sum = is_floating(element) ? DType::F32 : DType::I32;
    if (found == device.fragments.end() || problem.accumulator != sum) return std::nullopt;
    return MatrixUnit{*found, planes};
  };
  const Matrix& a = problem.matrices[kA];
  const Matrix& b = problem.matrices[kB];
  // Only precision="fast" may round Q8_0 weights to the other operand's type, or split float32.
  const bool shares_a_type = problem.is_quantised() ? problem.allows_shortcuts : a.type == b.type;
  const auto unit = shares_a_type ? find((a.scales != nullptr ? b : a).type, 1) : std::nullopt;
  return unit || !problem.allows_shortcuts ? unit : find(DType::BF16, 2);
}

Family choose_family(const Problem& problem, const Description& device, const std::string& forced) {
  if (problem.k == 0) return Family::Finish;
  const bool has_few_rows = lesser(problem.m, problem.n) <= kMaxGemvRows;
  const bool has_fragments = matrix_unit_for(problem, device).has_value();
  if (forced == name_of(Family::Gemv) && has_few_rows) return Family::Gemv;
  if (forced == name_of(Family::Coopmat) && has_fragments) return Family::Coopmat;
  for (const Family family : {Family::Register, Family::Interleaved, Family::Batched}) {
    if (forced == name_of(family)) return family;
  }
  if (greater(problem.m, problem.n) <= 16) {
    return problem.k <= 64 ? Family::Batched : Family::Interleaved;
  }
  // Past four rows, converting and multiplying takes longer than reading, unless matrix units do
  // it.
  if (has_few_rows && (!has_fragments || lesser(problem.m, problem.n) <= 4)) return Family::Gemv;
  return has_fragments ? Family::Coopmat : Family::Register;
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
    tile.k = round_up(tile.k / 16 * step / plan.planes, plan.fragment.k);
    const Index parts = tile.m / tile.part_m * (tile.n / tile.part_n);
    plan.threads = parts * device.max_subgroup_size;
    for (const Index side : {tile.m, tile.n}) {
      shared_bytes += side * tile.k * size + greater(side, tile.k) * 16;
    }
    const Index bounce_bytes = parts * plan.fragment.m * (tile.part_n + 8) * 4;
    shared_bytes = greater(shared_bytes * plan.planes * tile.stages, bounce_bytes);
  }
  plan.tile = tile;
  return plan.threads <= device.max_threads && shared_bytes <= device.shared_bytes;
}

// Picks the tile and the split of K that should finish first. Returns false if no tile fits.
bool plan_tiled(const Problem& problem, const Description& device, const TileTable& table,
                Plan& plan) {
  constexpr Index kMostWorkgroupsPerUnit = 8;
  constexpr Index kShortestSlice = 128;
  const double sums_per_unit =
      real(problem.batch_count() * problem.m * problem.n) / real(device.compute_units);
  double least = std::numeric_limits<double>::infinity();
  Plan candidate = plan;
  for (const TileChoice& choice : table.choices) {
    if (!adopt_tile(choice.tile, problem, device, candidate)) continue;
    const Tile& tile = candidate.tile;
    const Index tiles =
        problem.batch_count() * ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n);
    const Index most_slices = std::clamp(
        lesser(kMostWorkgroupsPerUnit * device.compute_units / tiles, problem.k / kShortestSlice),
        Index{1}, kMaxSlices);
    for (Index slices = 1; slices <= most_slices; slices += 1 + slices / 8) {
      const double workgroups = real(ceil_div(tiles * slices, device.compute_units)) + choice.ramp;
      const double depth = real(round_up(ceil_div(problem.k, slices), tile.k)) + table.fixed_depth;
      double time = workgroups * real(tile.m * tile.n) * depth / choice.speed;
      if (slices > 1) {
        time += kFinishNanoseconds + kNanosecondsPerPartialSum * sums_per_unit * real(slices);
      }
      if (time < least) {
        least = time;
        plan = candidate;
        split_depth(problem, slices, kMaxRun / candidate.planes, tile.k, plan);
      }
    }
  }
  return least < std::numeric_limits<double>::infinity();
}

bool plan_tiled(const Problem& problem, const Description& device, const Overrides& overrides,
                Plan& plan) {
  if (const auto unit = matrix_unit_for(problem, device); unit && plan.family == Family::Coopmat) {
    plan.fragment = unit->fragment;
    plan.planes = unit->planes;
    plan.run_length = 8;
  }
  if (overrides.tile &&
      plan_tiled(problem, device, TileTable{std::array{TileChoice{*overrides.tile, 500, 0}}, 100},
                 plan)) {
    return true;
  }
  return plan.family == Family::Coopmat ? plan_tiled(problem, device, kCoopmatTiles, plan)
                                        : plan_tiled(problem, device, kRegisterTiles, plan);
}

void plan_direct(const Problem& problem, const Description& device, Plan& plan) {
  const Index rows = plan.family == Family::Gemv ? problem.m : lesser(problem.m, 4);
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
    plan.lanes =
        lesser(lesser(wanted, most), power_of_two_within(problem.k / (2 * plan.run_length)));
    if (along_k) plan.threads = lesser(plan.threads, greater(plan.lanes, 64));
    slices =
        std::clamp(lesser(threads_to_fill / (parts * plan.lanes), problem.k / (32 * plan.lanes)),
                   Index{1}, kMaxSlices);
  }
  const Index unrolled = rows > 2 || size_of(problem.accumulator) > 4 ? 4 : 16;
  plan.tile = {rows, 4, greater(unrolled, plan.run_length * (rows == 1 ? 2 : 1)), rows, 4, 1};
  split_depth(problem, slices, kMaxRun * plan.lanes, greater(8, plan.run_length) * plan.lanes,
              plan);
}

// Unaligned loads are slow, above all beside matrix units, so an operand that many tiles read
// repays a copy.
bool should_realign(const Problem& problem, const Description& device, const Plan& plan,
                    Role role) {
  if (!is_tiled(plan.family) || size_of(problem.accumulator) > 4) return false;
  constexpr double kLeastMultiplyAddsPerUnit = 0x1p24;
  if (problem.multiply_adds() < kLeastMultiplyAddsPerUnit * real(device.compute_units)) {
    return false;
  }
  const View view = View::of(problem, role);
  const Index reads = role == kA ? problem.n / plan.tile.n : problem.m / plan.tile.m;
  return !view.is_on_host() && view.scales == nullptr &&
         reads >= (plan.family == Family::Coopmat ? 8 : 16) &&
         !view.has_aligned_runs(view.minor_axis(), plan.run_length, extents_of(problem));
}

}  // namespace

bool has_type(const Description& device, DType accumulator) {
  if (accumulator == DType::F64 || accumulator == DType::C128) return device.has_float64;
  return accumulator != DType::I64 || device.has_int64;
}

Plan make_plan(Problem& problem, const Description& device, const Overrides& overrides) {
  if (!has_type(device, problem.accumulator)) {
    const bool is_float = is_floating(problem.accumulator);
    throw DeviceError(device.name + " lacks the Vulkan feature " +
                      (is_float ? "shaderFloat64" : "shaderInt64") + ", which " +
                      name_of(problem.accumulator) + " sums need; use device='cpu', or " +
                      (is_float ? "32-bit operands" : "dtype=numpy.int32"));
  }
  Plan plan;
  plan.family = choose_family(problem, device, overrides.family);
  plan.transposed = plan.family == Family::Gemv ? problem.n < problem.m
                                                : View::of(problem, kOut).minor_axis() == kM;
  if (plan.transposed) problem.transpose();

  if (plan.family == Family::Finish) {
    plan.threads = kFinishPlan.threads;
  } else if (!is_tiled(plan.family)) {
    plan_direct(problem, device, plan);
  } else if (!plan_tiled(problem, device, overrides, plan)) {
    plan = {.family = Family::Register, .transposed = plan.transposed};
    plan_tiled(problem, device, overrides, plan);
  }
  for (const Role role : {kA, kB}) {
    plan.realigns[role] = should_realign(problem, device, plan, role);
  }
  choose_block(problem, device, plan);
  return plan;
}

std::vector<std::string> families_of(const Description& device) {
  std::vector<std::string> names(kFamilyNames.begin(), kFamilyNames.end() - 1);
  if (device.fragments.empty()) std::erase(names, name_of(Family::Coopmat));
  return names;
}

}  // namespace tilegemm::vulkan

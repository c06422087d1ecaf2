// The family for matrix units: each subgroup sums a part of a tile as a grid of fragments.
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

struct MatrixUnit {
  Fragment fragment;
  Index limbs;

  [[nodiscard]] DType element() const { return static_cast<DType>(fragment.element); }
  [[nodiscard]] Index packet_length() const { return 16 / size_of(element()); }

  std::optional<Index> fit(Tile& tile, const Gpu& gpu) const {
    const auto scale = [&](Index& whole, Index& part, Index side) {
      const Index count = whole / part;
      part = round_up(part * lesser(side, 16) / 16, side);
      if (count * part % packet_length() != 0) part = round_up(part, packet_length());
      whole = count * part;
    };
    scale(tile.m, tile.part_m, fragment.m);
    scale(tile.n, tile.part_n, fragment.n);
    const Index size = size_of(element());
    tile.k = round_up(tile.k / 16 * lesser(fragment.k, 32 / size) / limbs,
                      greater(fragment.k, packet_length()));
    const Index parts = tile.m / tile.part_m * (tile.n / tile.part_n);
    const Index threads = parts * gpu.max_subgroup_size;
    Index stage_bytes = 0;
    for (const Index side : {tile.m, tile.n})
      stage_bytes += side * tile.k * size + greater(side, tile.k) * 16;
    const Index bounce_bytes = parts * fragment.m * (tile.part_n + 8) * 4;
    const bool fits = threads <= gpu.max_threads &&
                      greater(stage_bytes * limbs * tile.stages, bounce_bytes) <= gpu.shared_bytes;
    return fits ? std::optional{threads} : std::nullopt;
  }
};

std::optional<MatrixUnit> unit_for(const Problem& problem, const Gpu& gpu) {
  const auto find = [&](DType element, Index limbs) -> std::optional<MatrixUnit> {
    const Fragment* found = fragment_of(gpu, element);
    const DType sum = is_floating(element) ? problem.accumulator : problem.chunk_sum_type();
    if (found == nullptr || sum != (is_floating(element) ? DType::F32 : DType::I32)) {
      return std::nullopt;
    }
    return MatrixUnit{*found, limbs};
  };
  const DType a = problem.matrices[kA].type;
  const auto unit = a == problem.matrices[kB].type ? find(a, 1) : std::nullopt;
  // Only precision="fast" may split float32.
  return unit || !problem.allows_shortcuts ? unit : find(DType::BF16, 2);
}

bool applies(const Problem& problem, const Gpu& gpu) {
  const std::optional<MatrixUnit> unit = unit_for(problem, gpu);
  return unit && std::ranges::any_of(gpu.profile.coopmat_tiles, [&](TimedTile timed) {
           return unit->fit(timed.tile, gpu).has_value();
         });
}

void fill_plan(const Problem& problem, const Gpu& gpu, Plan& plan) {
  const MatrixUnit unit = unit_for(problem, gpu).value_or(MatrixUnit{});
  plan.shader = {"coopmat", unit.element(), problem.accumulator};
  plan.constants[FRAGMENT_M] = unit.fragment.m;
  plan.constants[FRAGMENT_N] = unit.fragment.n;
  plan.constants[FRAGMENT_K] = unit.fragment.k;
  plan.constants[LIMBS] = unit.limbs;
  plan.constants[RUN_LENGTH] = unit.packet_length();
  plan.speed = unit.limbs == 1 ? gpu.profile.matrix_unit_speedup : 1;
  plan.reads_to_realign = 8;
  // Integers do not drift, and this many terms of 255 by 255 just fit int32. But a software device
  // limits the turns of a shader's loops.
  const bool takes_long_runs = is_byte(unit.element()) && gpu.kind != "software";
  const Index longest_run = takes_long_runs ? 32768 : kMaxRun / unit.limbs;
  choose_tile(
      problem, gpu, gpu.profile.coopmat_tiles, [&](Tile& tile) { return unit.fit(tile, gpu); },
      {longest_run}, plan);
}

}  // namespace

constinit const Family kCoopmat{"coopmat",          true,       &applies,          nullptr,
                                &out_is_transposed, &fill_plan, &note_plain_stores};

}  // namespace tilegemm::vulkan

// The family for matrix units whose lanes load `b` for themselves: 16-bit or quantised weights.
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

bool is_half(DType type) { return type == DType::F16 || type == DType::BF16; }

// The quantised operand, or else a 16-bit one. Of two of those, it is the larger.
Role weights_role(const Problem& problem) {
  const auto rank = [&](Role role) {
    const DType type = problem.matrices[role].type;
    return has_blocks(type) ? 2 : is_half(type) ? 1 : 0;
  };
  if (rank(kA) != rank(kB)) return rank(kA) > rank(kB) ? kA : kB;
  if (lesser(problem.m, problem.n) >= 256) return out_is_transposed(problem) ? kA : kB;
  return problem.m > problem.n ? kA : kB;
}

// Activations of the weights' own 16-bit type go in whole. Others are split into three limbs.
struct Unit {
  Fragment fragment;
  LaneLayout layout;
  Index limbs;
  const BlockFormat* format;  // Null for plain weights.
  bool rounds_weights;

  std::optional<Index> fit(Tile& tile, const Gpu& gpu) const {
    const Index band_width = 4 * fragment.n / layout.columns;
    const Index down = tile.m / tile.part_m;
    const Index across = tile.n / tile.part_n;
    const Index subgroups = down * across * tile.k_threads;
    tile.part_m = greater(tile.part_m * fragment.m / 16, fragment.m);
    tile.part_n = round_up(tile.part_n * fragment.n / 16, band_width);
    tile.m = down * tile.part_m;
    tile.n = across * tile.part_n;
    tile.k = round_up(tile.k * fragment.k / 16, kStepLength * tile.k_threads);
    const Index threads = subgroups * gpu.max_subgroup_size;
    const Index header_bytes =
        format != nullptr ? tile.k / format->run * tile.n * (format->has_offsets() ? 8 : 4) : 0;
    const Index stage_bytes = limbs * tile.m * (2 * tile.k + 16) + header_bytes;
    const Index bounce_bytes = subgroups * fragment.m * (tile.part_n + 8) * 4;
    const Index detour_bytes = layout.is_the_drivers ? 16 : subgroups * fragment.k * fragment.n * 2;
    constexpr Index kTableBytes = 64;
    const bool fits =
        threads >= 16 && threads <= gpu.max_threads &&
        greater(stage_bytes * tile.stages, bounce_bytes) + detour_bytes + kTableBytes <=
            gpu.shared_bytes;
    return fits ? std::optional{threads} : std::nullopt;
  }

  [[nodiscard]] std::span<const TimedTile> tiles(const Gpu& gpu) const {
    if (limbs > 1) return gpu.profile.split_fragments_tiles;
    return format != nullptr && !rounds_weights ? gpu.profile.quantised_fragments_tiles
                                                : gpu.profile.fragments_tiles;
  }
};

std::optional<Unit> unit_for(const Problem& problem, const Gpu& gpu) {
  if (!has_narrow_weights(problem)) return std::nullopt;
  const Role role = weights_role(problem);
  const View weights = view_of(problem, role);
  const View other = view_of(problem, role == kA ? kB : kA);
  const bool is_quantised = has_blocks(weights.type);
  if (weights.strides[kK] == 0 || other.strides[kK] == 0 ||
      (is_quantised && (weights.strides[kK] != 1 || weights.weights->has_huge_scales))) {
    return std::nullopt;
  }
  const bool is_whole = is_half(other.type) && (is_quantised || other.type == weights.type);
  for (const DType element : {is_whole ? other.type : DType::BF16, DType::BF16}) {
    const std::optional<LaneLayout>& layout = gpu.lane_layouts[static_cast<int>(element)];
    const Fragment* fragment = fragment_of(gpu, element);
    if (!layout || fragment == nullptr) continue;
    const Index limbs = is_whole && element == other.type ? 1 : 3;
    const Index rows = role == kB ? problem.m : problem.n;
    return Unit{*fragment, *layout, limbs, is_quantised ? &format_of(weights.type) : nullptr,
                is_quantised && limbs == 1 && problem.allows_shortcuts &&
                    rows >= gpu.profile.least_rows_to_round};
  }
  return std::nullopt;
}

bool applies(const Problem& problem, const Gpu& gpu) {
  const std::optional<Unit> unit = unit_for(problem, gpu);
  return unit && std::ranges::any_of(unit->tiles(gpu), [&](TimedTile timed) {
           return unit->fit(timed.tile, gpu).has_value();
         });
}

bool is_best(const Problem& problem, const Gpu& gpu) {
  const std::optional<Unit> unit = unit_for(problem, gpu);
  if (!unit) return false;
  const Profile& profile = gpu.profile;
  const Role role = weights_role(problem);
  const Index rows = role == kB ? problem.m : problem.n;
  const Index cols = role == kB ? problem.n : problem.m;
  if (rows <= (unit->limbs > 1 ? profile.rows_without_limbs : profile.rows_without_matrix_units)) {
    return false;
  }
  if (unit->format != nullptr) return true;
  // With "fast", the coopmat family needs fewer limbs.
  if (cols < 128 || problem.k < 256 || problem.symmetry != Symmetry::None ||
      (unit->limbs > 1 && problem.allows_shortcuts)) {
    return false;
  }
  const bool repays_copies = lesser(rows, cols) >= profile.least_side_to_turn;
  const auto lies_well = [&](Role operand) {
    const View view = view_of(problem, operand);
    const Axis minor = view.minor_axis();
    // Turning lines that are not aligned costs more than the faster kernel gains.
    const bool is_aligned =
        view.is_on_host() || view.has_aligned_runs(minor, 8, extents_of(problem));
    return minor == kK ? operand != role || is_aligned || repays_copies
                       : is_aligned && repays_copies;
  };
  return lies_well(kA) && lies_well(kB);
}

bool weights_are_a(const Problem& problem) { return weights_role(problem) == kA; }

void fill_plan(const Problem& problem, const Gpu& gpu, Plan& plan) {
  const Unit unit = unit_for(problem, gpu).value_or(Unit{});
  const Fragment& fragment = unit.fragment;
  const LaneLayout& layout = unit.layout;
  plan.shader = {"fragments", static_cast<DType>(fragment.element), DType::F32};
  std::ranges::copy(std::array{fragment.m, fragment.n, fragment.k}, &plan.constants[FRAGMENT_M]);
  std::ranges::copy(std::array<Index, 5>{layout.columns, layout.depth, layout.lanes_run_along_k,
                                         layout.pairs_take_turns, layout.is_the_drivers},
                    &plan.constants[LANE_COLUMNS]);
  plan.constants[LANE_SUMS] = layout.sums;
  plan.constants[LIMBS] = unit.limbs;
  plan.constants[ROUNDS_WEIGHTS] = unit.rounds_weights;
  plan.constants[RUN_LENGTH] = 8;
  plan.speed = gpu.profile.matrix_unit_speedup / as_double(unit.limbs);
  plan.reads_to_realign = 8;
  plan.reads_along_k = true;
  // Sums of runs are added with rounding to nearest, so they drift far less.
  const Index longest_run =
      (unit.format != nullptr && !unit.rounds_weights) || unit.limbs > 1 ? 4 * kMaxRun : kMaxRun;
  const double bytes =
      as_double(problem.batch_count() * problem.n) *
      as_double(unit.format != nullptr ? 4 * unit.format->words_for(problem.k) : 2 * problem.k);
  const TileLimits limits{longest_run,
                          bytes / gpu.profile.bytes_per_nanosecond / as_double(gpu.compute_units)};
  choose_tile(
      problem, gpu, unit.tiles(gpu), [&](Tile& tile) { return unit.fit(tile, gpu); }, limits, plan);
}

// Rows and columns past an edge cost nothing in the main loop, so they need no shader of their own
// unless the epilogue gains by it.
void set_constants(Dispatch& dispatch) {
  Constants& constants = dispatch.constants;
  if (!has_blocks(dispatch.views[kB]->type) && constants[K_THREADS] == 1)
    note_plain_stores(dispatch);
  constants[M_FITS] = false;
  constants[N_FITS] = constants[ONLY_STORES];
  constants[A_ALONG_K] = true;
}

}  // namespace

bool has_narrow_weights(const Problem& problem) {
  const DType type = problem.matrices[weights_role(problem)].type;
  return problem.accumulator == DType::F32 && (has_blocks(type) || is_half(type));
}

constinit const Family kFragments{"fragments", true,           &applies, &is_best, &weights_are_a,
                                  &fill_plan,  &set_constants, nullptr,  true};

}  // namespace tilegemm::vulkan

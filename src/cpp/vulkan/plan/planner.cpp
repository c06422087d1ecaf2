// Chooses the family, and takes a problem through the other steps of planning.
#include <limits>

#include "core/errors.hpp"
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

bool has_type(const Gpu& gpu, DType type) {
  return real_type(type) == DType::F64 ? gpu.has_float64 : type != DType::I64 || gpu.has_int64;
}

void require_type(const Gpu& gpu, DType type) {
  if (has_type(gpu, type)) return;
  throw DeviceError(gpu.name + " lacks the Vulkan feature " +
                    (is_floating(type) ? "shaderFloat64" : "shaderInt64") + ", which " +
                    name_of(type) + " sums need; use device='cpu', or " +
                    (is_floating(type) ? "32-bit operands" : "dtype=numpy.int32"));
}

// Only precision="fast" may round weights to the other operand's type, for the matrix units.
DType decoded_type(const Problem& problem, const Gpu& gpu) {
  const DType other = problem.matrices[has_blocks(problem.matrices[kA].type) ? kB : kA].type;
  const bool has_unit = fragment_of(gpu, other) != nullptr;
  const bool rounds = problem.allows_shortcuts && problem.accumulator == DType::F32;
  return rounds && is_floating(other) && has_unit ? other : DType::F32;
}

// The problem as it is for a family that does not read quantised weights.
class Decoded {
 public:
  Decoded(const Problem& problem, const Gpu& gpu) : problem_(problem) {
    for (const Role role : {kA, kB}) {
      if (!has_blocks(problem.matrices[role].type)) continue;
      type = decoded_type(problem, gpu);
      copy_.emplace(problem).matrices[role].type = *type;
    }
  }

  [[nodiscard]] const Problem& seen_by(const Family& family) const {
    return copy_ && !family.reads_weights ? *copy_ : problem_;
  }

  // Call this when the problem itself has been transposed.
  void transpose() {
    if (copy_) copy_->transpose();
  }

  std::optional<DType> type;

 private:
  const Problem& problem_;
  std::optional<Problem> copy_;
};

const Family* choose_family(const Decoded& decoded, const Gpu& gpu, std::string_view forced) {
  const auto passes = [&](const Family* family, auto test) {
    return test == nullptr || test(decoded.seen_by(*family), gpu);
  };
  for (const Family* family : kFamilies) {
    if (forced == family->name && passes(family, family->applies)) return family;
  }
  return *std::ranges::find_if(kFamilies, [&](const Family* family) {
    return passes(family, family->is_best) && passes(family, family->applies);
  });
}

// Unaligned loads are slow, above all beside matrix units, so an operand that many tiles read
// repays a copy.
bool should_realign(const Problem& problem, const Gpu& gpu, const Plan& plan, Role role) {
  const double least_work = gpu.profile.realign_work_per_unit * as_double(gpu.compute_units);
  if (plan.reads_to_realign == 0) return false;
  const View view = view_of(problem, role);
  if (plan.reads_along_k && !has_blocks(view.type)) {
    // The weights have no quick way to be read unaligned.
    const bool is_aligned = view.is_on_host() || view.has_aligned_runs(kK, 8, extents_of(problem));
    if (view.minor_axis() != kK || (role == kB && !is_aligned)) return true;
  }
  if (problem.multiply_adds() < least_work) return false;
  const Index reads =
      role == kA ? problem.n / plan.constant(TILE_N) : problem.m / plan.constant(TILE_M);
  return !view.is_on_host() && !has_blocks(view.type) && reads >= plan.reads_to_realign &&
         !view.has_aligned_runs(view.minor_axis(), plan.constant(RUN_LENGTH), extents_of(problem));
}

bool would_round_integers(const Problem& problem, const Plan& plan) {
  constexpr Index kExactInFloat32 = (1 << 24) / (255 * 255);
  const bool sums_integers_once =
      is_byte(plan.shader.element) && !plan.needs_partial_sums(problem.k);
  return problem.accumulator == DType::F32 && problem.whole_sums_fit_int32() &&
         problem.k > kExactInFloat32 && !sums_integers_once;
}

bool should_mirror(const Problem& problem, const Gpu& gpu, const Plan& plan) {
  if (problem.symmetry == Symmetry::None) return false;
  // These add up the parts of a term in another order when its factors change places.
  if (is_complex(problem.accumulator) || plan.constant(LIMBS) > 1) return true;
  // Skipping tiles saves time only if they would have waited for each other.
  const Index tiles = problem.batch_count() * plan.slices * (problem.m / plan.constant(TILE_M)) *
                      (problem.n / plan.constant(TILE_N));
  return plan.family->is_tiled && problem.m >= 8 * plan.constant(TILE_N) &&
         tiles > 2 * gpu.compute_units &&
         as_double(problem.k) >= gpu.profile.least_triangle_depth * plan.speed;
}

}  // namespace

Plan make_plan(Problem& problem, const Gpu& gpu, std::string_view forced_family) {
  require_type(gpu, problem.accumulator);
  Plan plan;
  Decoded decoded(problem, gpu);
  if (problem.k > 0) plan.family = choose_family(decoded, gpu, forced_family);
  if ((plan.family != nullptr ? plan.family->transposes : out_is_transposed)(problem)) {
    problem.transpose();
    decoded.transpose();
  }
  if (plan.family != nullptr) {
    if (!plan.family->reads_weights) plan.decodes_to = decoded.type;
    plan.family->fill_plan(decoded.seen_by(*plan.family), gpu, plan);
    if (would_round_integers(problem, plan)) {
      Problem of_integers = problem;
      of_integers.accumulator = DType::I32;
      plan.family->fill_plan(of_integers, gpu, plan);
      plan.keeps_integer_sums = true;
    }
    plan.mirrors = should_mirror(problem, gpu, plan);
  } else {
    plan.shader = {"finish", problem.accumulator, problem.accumulator};
    set_tile(plan.constants, {1, 4, 4, 1, 4, 1}, plan.constant(THREADS));
    plan.speed = 0.25;
  }
  for (const Role role : {kA, kB}) plan.realigns[role] = should_realign(problem, gpu, plan, role);
  choose_block(problem, gpu, plan);
  return plan;
}

double estimate_seconds(Problem problem, const Gpu& gpu) {
  if (gpu.kind == "software" || !has_type(gpu, problem.accumulator)) {
    return std::numeric_limits<double>::infinity();
  }
  const Profile& profile = gpu.profile;
  const Plan plan = make_plan(problem, gpu);
  const Index reals = reals_in(problem.accumulator);
  const bool is_wide = size_of(real_type(problem.accumulator)) == 8;
  const double slowness =
      as_double(reals * reals) * (is_wide ? profile.wide_slowness : 1) / std::max(plan.speed, 1.0);

  double bytes = 0;
  const Extents extents = extents_of(problem);
  for (const Role role : kRoles) {
    const View view = view_of(problem, role);
    if (problem.uses(role) && view.is_on_host()) bytes += as_double(view.dense_size(extents));
  }
  const Index outer_loops = problem.batch_count() / items_in(extents);
  return profile.round_trip_seconds +
         as_double(outer_loops) * bytes / profile.transfer_bytes_per_second +
         problem.multiply_adds() * slowness /
             (profile.multiply_adds_per_unit * as_double(gpu.compute_units));
}

DType type_for_copy(const Copy& copy, const Gpu& gpu) {
  const DType to = copy.matrices[Copy::kTo].type;
  DType through = size_of(to) == 8 ? DType::I64 : DType::I32;
  if (is_floating(to)) through = size_of(to) < 4 ? DType::F32 : to;
  // Then no type is used, so it may as well be one that every device has.
  if (same_bits(copy.matrices[Copy::kFrom].type, to)) through = DType::I32;
  require_type(gpu, through);
  return through;
}

}  // namespace tilegemm::vulkan

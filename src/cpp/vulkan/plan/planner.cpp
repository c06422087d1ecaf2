#include "vulkan/plan/planner.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "vulkan/families/geometry.hpp"
#include "vulkan/plan/blocking.hpp"

namespace tilegemm::vulkan {
namespace {

struct MatrixUnit {
  Fragment fragment;
  Index limbs;
};

std::optional<MatrixUnit> matrix_unit_for(const Problem& problem, const Description& device) {
  const auto find = [&](DType element, Index limbs) -> std::optional<MatrixUnit> {
    const auto found =
        std::ranges::find(device.fragments, static_cast<int>(element), &Fragment::element);
    const bool suits_sums =
        is_floating(element) ? problem.accumulator == DType::F32 : problem.multiplies_bytes();
    if (found == device.fragments.end() || !suits_sums) return std::nullopt;
    return MatrixUnit{*found, limbs};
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
  const bool has_fragments = matrix_unit_for(problem, device).has_value();
  if (forced == name_of(Family::Coopmat) && has_fragments) return Family::Coopmat;
  for (const Family family :
       {Family::Register, Family::Gemv, Family::Interleaved, Family::Batched}) {
    if (forced == name_of(family)) return family;
  }
  if (greater(problem.m, problem.n) <= 16) {
    return problem.k <= 64 ? Family::Batched : Family::Interleaved;
  }
  // Past four rows a tile is faster, unless it would spend its time multiplying padding: narrow
  // types take little time to read.
  const Matrix& streamed = problem.matrices[problem.m <= problem.n ? kB : kA];
  const Index gemv_rows = !has_fragments && size_of(streamed.type) < 4 ? kMaxGemvRows : 4;
  if (lesser(problem.m, problem.n) <= gemv_rows) return Family::Gemv;
  return has_fragments ? Family::Coopmat : Family::Register;
}

// Unaligned loads are slow, above all beside matrix units, so an operand that many tiles read
// repays a copy.
bool should_realign(const Problem& problem, const Description& device, const Plan& plan,
                    Role role) {
  if (!is_tiled(plan.family)) return false;
  if (plan.family == Family::Register && size_of(problem.accumulator) > 4) return false;
  constexpr double kLeastMultiplyAddsPerUnit = 0x1p24;
  if (problem.multiply_adds() < kLeastMultiplyAddsPerUnit * as_double(device.compute_units)) {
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

  if (const auto unit =
          plan.family == Family::Coopmat ? matrix_unit_for(problem, device) : std::nullopt) {
    plan.fragment = unit->fragment;
    plan.limbs = unit->limbs;
    plan.run_length = 8;
  }
  if (plan.family == Family::Finish) {
    plan.threads = kFinishPlan.threads;
  } else if (!is_tiled(plan.family)) {
    choose_lanes(problem, device, plan);
  } else if (!choose_tile(problem, device, overrides.tile, plan)) {
    plan = {.family = Family::Register, .transposed = plan.transposed};
    choose_tile(problem, device, overrides.tile, plan);
  }
  for (const Role role : {kA, kB}) {
    plan.realigns[role] = should_realign(problem, device, plan, role);
  }
  choose_block(problem, device, plan);
  return plan;
}

std::vector<std::string> all_families() { return {kFamilyNames.begin(), kFamilyNames.end() - 1}; }

std::vector<std::string> families_of(const Description& device) {
  std::vector<std::string> names = all_families();
  if (device.fragments.empty()) std::erase(names, name_of(Family::Coopmat));
  return names;
}

}  // namespace tilegemm::vulkan

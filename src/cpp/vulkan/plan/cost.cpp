#include "vulkan/plan/cost.hpp"

#include <limits>

#include "vulkan/plan/planner.hpp"

namespace tilegemm::vulkan {

double estimate_seconds(Problem problem, const Description& device) {
  constexpr double kMultiplyAddsPerUnit = 100e9;
  constexpr double kTransferBytesPerSecond = 8e9;
  if (device.kind == "software" || !has_type(device, problem.accumulator) || problem.is_empty()) {
    return std::numeric_limits<double>::infinity();
  }
  const Plan plan = make_plan(problem, device, {});
  const Index parts = reals_in(problem.accumulator);
  // Most GPUs run 64-bit arithmetic at a small fraction of their float32 rate.
  double slowness = as_double(parts * parts * (size_of(problem.accumulator) / parts == 8 ? 32 : 1));
  if (plan.family == Family::Coopmat && plan.limbs == 1) slowness /= 4;

  double bytes = 0;
  const Extents extents = extents_of(problem);
  for (const Role role : kRoles) {
    const View view = View::of(problem, role);
    if (problem.uses(role) && view.is_on_host()) {
      bytes += as_double(view.densified(extents).span(extents).size());
    }
  }
  const Index outer_loops = problem.batch_count() / (extents[kOuterBatch] * extents[kInnerBatch]);
  return kRoundTripSeconds + as_double(outer_loops) * bytes / kTransferBytesPerSecond +
         problem.multiply_adds() * slowness /
             (kMultiplyAddsPerUnit * as_double(device.compute_units));
}

}  // namespace tilegemm::vulkan

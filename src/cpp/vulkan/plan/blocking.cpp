#include "vulkan/plan/blocking.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "core/errors.hpp"

namespace tilegemm::vulkan {
namespace {

// Shaders index with 32 bits.
constexpr Index kMaxIndex = Index{1} << 30;

class Blocker {
 public:
  Blocker(const Problem& problem, const Description& device, Plan& plan)
      : problem_(problem),
        device_(device),
        plan_(plan),
        block_(plan.block),
        // A bound range is rounded outwards at both ends.
        range_(lesser(device.buffer_range, 2 * kMaxIndex) - kBufferAlignment -
               (problem.is_quantised() ? kQ8Alignment : kBufferAlignment)),
        temporary_bytes_(
            std::min({range_, device.max_allocation, device.memory_bytes / 8, 256 * kMiB})) {}

  void run() {
    block_ = extents_of(problem_);
    while (const std::optional<Axis> axis = axis_to_halve()) halve(*axis);
  }

 private:
  [[nodiscard]] Index items() const { return block_[kOuterBatch] * block_[kInnerBatch]; }

  [[nodiscard]] std::optional<Axis> axis_to_halve() const {
    for (const Axis axis : kAxes) {
      if (block_[axis] > kMaxIndex) return axis;
    }
    for (const Role role : kRoles) {
      if (!problem_.uses(role)) continue;
      const View view = View::of(problem_, role);
      if (!view.is_on_host() && view.span(block_).size() > range_) return widest_axis(view);
      const bool is_staged = view.is_on_host() || plan_.realigns[role];
      if (is_staged && view.densified(block_).span(block_).size() > temporary_bytes_) {
        return axis_to_stage_less(view);
      }
    }
    if (const std::optional<Axis> axis = axis_past_grid()) return axis;

    const Index partial_bytes = plan_.slices * quads_in(block_) * 4 * size_of(problem_.accumulator);
    if (plan_.needs_partial_sums(problem_.k) && partial_bytes > temporary_bytes_) {
      return axis_of_less_work();
    }
    if (work_of(problem_, plan_, block_) > work_limit(device_)) return axis_of_less_work();
    return axis_to_overlap_copies();
  }

  [[nodiscard]] Axis widest_axis(const View& view) const {
    return std::ranges::max(
        kAxes, {}, [&](Axis axis) { return (block_[axis] - 1) * std::abs(view.strides[axis]); });
  }

  // Cutting K makes the other operand travel again for each block, so it comes late.
  [[nodiscard]] Axis axis_to_stage_less(const View& view) const {
    for (const Axis axis : {kOuterBatch, kInnerBatch}) {
      if (block_[axis] > 1 && view.strides[axis] != 0) return axis;
    }
    const auto weight = [&](Axis axis) {
      if (view.strides[axis] == 0 || block_[axis] == 1) return Index{0};
      return block_[axis] * (axis == kK ? 1 : 16);
    };
    return std::ranges::max({kM, kN, kK}, {}, weight);
  }

  [[nodiscard]] Axis axis_of_less_work() const {
    if (items() > 1) return block_[kOuterBatch] > 1 ? kOuterBatch : kInnerBatch;
    if (block_[kM] <= plan_.tile.m && block_[kN] <= plan_.tile.n && block_[kK] > 1) return kK;
    return block_[kM] / plan_.tile.m >= block_[kN] / plan_.tile.n && block_[kM] > plan_.tile.m ? kM
                                                                                               : kN;
  }

  [[nodiscard]] std::optional<Axis> axis_past_grid() const {
    // One-dimensional grids are folded onto x and y, which every device makes long enough.
    if (as_double(items()) * as_double(block_[kM]) * as_double(block_[kN]) > kMaxIndex) {
      return axis_of_less_work();
    }
    if (!is_tiled(plan_.family)) return std::nullopt;
    if (ceil_div(block_[kN], plan_.tile.n) > device_.max_workgroups_x) return kN;
    if (ceil_div(block_[kM], plan_.tile.m) > device_.max_workgroups_yz) return kM;
    if (items() * plan_.slices > device_.max_workgroups_yz) return axis_of_less_work();
    return std::nullopt;
  }

  // With a host result in several blocks, the device multiplies one while the host copies others.
  [[nodiscard]] std::optional<Axis> axis_to_overlap_copies() const {
    const View out = View::of(problem_, kOut);
    if (problem_.k == 0 || !out.is_on_host() ||
        out.densified(block_).span(block_).size() <= 16 * kMiB) {
      return std::nullopt;
    }
    if (items() > 1) return axis_of_less_work();
    return block_[kM] >= 1024 ? std::optional{kM} : std::nullopt;
  }

  // A cut never falls inside a block of Q8_0.
  [[nodiscard]] Index finest_cut(Axis axis) const {
    const bool has_blocks = std::ranges::any_of(kRoles, [&](Role role) {
      return problem_.matrices[role].scales != nullptr &&
             View::of(problem_, role).minor_axis() == axis;
    });
    return has_blocks ? kScaleBlock : 1;
  }

  void halve(Axis axis) {
    Index& size = block_[axis];
    const Index finest = finest_cut(axis);
    const auto half_of = [&](Index step) {
      // Whole steps keep every block but the last on the kernels that have no edges to check.
      return round_up(ceil_div(size, 2), greater(size > step ? step : 1, finest));
    };
    if (size <= finest) {
      throw DeviceError(device_.name + " has too little memory for any block of this product");
    }
    if (axis == kK && size <= plan_.dispatch_depth()) {
      if (plan_.slices > 1) {
        plan_.slices = ceil_div(plan_.slices, 2);
      } else {
        plan_.slice_depth = half_of(plan_.tile.k);
      }
      size = lesser(size, plan_.dispatch_depth());
      return;
    }
    const Extents steps{1, 1, plan_.tile.m, greater(plan_.tile.n, 8), plan_.dispatch_depth()};
    size = half_of(steps[axis]);
  }

  const Problem& problem_;
  const Description& device_;
  Plan& plan_;
  Extents& block_;
  Index range_;
  Index temporary_bytes_;
};

}  // namespace

void choose_block(const Problem& problem, const Description& device, Plan& plan) {
  Blocker(problem, device, plan).run();
}

double work_limit(const Description& device) {
  return as_double(device.compute_units) * (device.kind == "software" ? 0x1p28 : 0x1p30);
}

double work_of(const Problem& problem, const Plan& plan, const Extents& size) {
  const Index parts = reals_in(problem.accumulator);
  auto weight = as_double(parts * parts * (size_of(problem.accumulator) / parts == 8 ? 2 : 1));
  if (plan.family == Family::Coopmat && plan.limbs == 1) weight /= 4;
  if (!is_tiled(plan.family)) weight *= 4;
  constexpr Index kStoreCost = 8;
  return weight * as_double(quads_in(size)) * 4 *
         as_double(lesser(size[kK], plan.dispatch_depth()) + kStoreCost);
}

}  // namespace tilegemm::vulkan

// Cuts work into blocks that respect every limit of a device, by halving one axis at a time.
#include <cstdlib>

#include "core/errors.hpp"
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

// The limits on memory, which hold for any operation.
class Blocker {
 public:
  Blocker(const Gpu& gpu, const Extents& extents) : block(extents), gpu_(gpu) {}

  // A matrix `has_dense_copy` if its blocks pass through a buffer of their own.
  void add(const View& view, bool has_dense_copy) { views_[count_++] = {view, has_dense_copy}; }

  [[nodiscard]] std::optional<Axis> axis_past_memory() const {
    for (const Axis axis : kAxes) {
      if (block[axis] > kMaxIndex) return axis;
    }
    for (const auto& [view, has_dense_copy] : std::span(views_).first(count_)) {
      if (has_blocks(view.type)) {
        if (const auto axis = axis_past_weight_limits(view)) return axis;
        continue;
      }
      if (!view.is_on_host() && view.span(block).size() > gpu_.binding_bytes())
        return widest_axis(view);
      if (has_dense_copy && view.dense_size(block) > gpu_.temporary_bytes())
        return axis_to_copy_less(view);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Axis> batch_axis() const {
    if (items_in(block) == 1) return std::nullopt;
    return block[kOuterBatch] > 1 ? kOuterBatch : kInnerBatch;
  }

  // Whole steps keep every block but the last on the shaders that have no edges to check.
  [[nodiscard]] Index half_of(Axis axis, Index step) const {
    Index finest = 1;  // A cut never falls inside a step of weights.
    for (const auto& [view, _] : std::span(views_).first(count_)) {
      if (has_blocks(view.type) && view.strides[axis] == 1) finest = kStepLength;
    }
    if (block[axis] <= finest) {
      throw DeviceError(gpu_.name + " has too little memory for any block of this product");
    }
    return round_up(ceil_div(block[axis], 2), greater(block[axis] > step ? step : 1, finest));
  }

  Extents block;

 private:
  [[nodiscard]] Axis widest_axis(const View& view) const {
    return std::ranges::max(
        kAxes, {}, [&](Axis axis) { return (block[axis] - 1) * std::abs(view.strides[axis]); });
  }

  [[nodiscard]] std::optional<Axis> axis_past_weight_limits(const View& view) const {
    constexpr Index kPitch = WEIGHT_ROW_PITCH;
    constexpr Index kMostRowWords = (Index{1} << 32) / ROW_WORDS_UNIT;
    const WeightRange touched = WeightRange::at_most(view, block);
    const Index row_words = view.is_on_host() ? touched.words : view.weights->row_words;
    const Index room = view.is_on_host() ? gpu_.temporary_bytes() : gpu_.binding_bytes();
    // Where a group alone would leave no room, fewer rows cannot help.
    if (touched.cols > kPitch || touched.words * kLineBytes > room / 4) return view.minor_axis();
    const bool fits = touched.rows <= kPitch && touched.bytes(row_words) <= room &&
                      (touched.groups == 1 || row_words < kMostRowWords);
    return fits ? std::nullopt : std::optional{widest_axis(view)};
  }

  // Cutting K makes the other operand travel again for each block, so it comes late.
  [[nodiscard]] Axis axis_to_copy_less(const View& view) const {
    for (const Axis axis : {kOuterBatch, kInnerBatch}) {
      if (block[axis] > 1 && view.strides[axis] != 0) return axis;
    }
    const auto weight = [&](Axis axis) {
      if (view.strides[axis] == 0 || block[axis] == 1) return Index{0};
      return block[axis] * (axis == kK ? 1 : 16);
    };
    return std::ranges::max({kM, kN, kK}, {}, weight);
  }

  const Gpu& gpu_;
  std::array<std::pair<View, bool>, kRoleCount + 2> views_;
  std::size_t count_ = 0;
};

// The axis to halve for the limits that only products have, if any is passed.
std::optional<Axis> axis_past_product_limits(const Problem& problem, const Gpu& gpu,
                                             const Plan& plan, const Blocker& blocker) {
  const Extents& block = blocker.block;
  const Index tile_m = plan.constant(TILE_M);
  const Index tile_n = plan.constant(TILE_N);
  const auto less_work = [&] {
    if (block[kM] <= tile_m && block[kN] <= tile_n && block[kK] > 1)
      return blocker.batch_axis().value_or(kK);
    const bool is_tall = block[kM] / tile_m >= block[kN] / tile_n && block[kM] > tile_m;
    return blocker.batch_axis().value_or(is_tall ? kM : kN);
  };
  // One-dimensional grids are folded onto x and y, which every device makes long enough.
  if (as_double(items_in(block)) * as_double(block[kM]) * as_double(block[kN]) > kMaxIndex)
    return less_work();
  if (plan.family != nullptr && plan.family->is_tiled) {
    if (ceil_div(block[kN], tile_n) > gpu.max_workgroups_x) return kN;
    if (ceil_div(block[kM], tile_m) > gpu.max_workgroups_yz) return kM;
    if (items_in(block) * plan.slices > gpu.max_workgroups_yz) return less_work();
  }
  const Index partial_bytes = plan.slices * quads_in(block) * 4 * size_of(problem.accumulator);
  if (plan.needs_partial_sums(problem.k) && partial_bytes > gpu.temporary_bytes())
    return less_work();
  if (work_of(plan, block) > gpu.work_limit()) return less_work();

  // With a host result in several blocks, the device multiplies one while the host copies others.
  const View out = view_of(problem, kOut);
  if (problem.k == 0 || !out.is_on_host() || out.dense_size(block) <= 16 * kMiB)
    return std::nullopt;
  return items_in(block) == 1 && block[kM] >= 1024 ? kM : blocker.batch_axis();
}

}  // namespace

void choose_block(const Problem& problem, const Gpu& gpu, Plan& plan) {
  Blocker blocker(gpu, extents_of(problem));
  for (const Role role : kRoles) {
    if (!problem.uses(role)) continue;
    const View view = view_of(problem, role);
    blocker.add(view, view.is_on_host());
    if (const std::optional<View> copy = plan.copy_of(view, role)) blocker.add(*copy, true);
  }
  for (Extents& block = blocker.block;;) {
    std::optional<Axis> axis = blocker.axis_past_memory();
    if (!axis) axis = axis_past_product_limits(problem, gpu, plan, blocker);
    if (!axis) break;
    if (axis == kK && block[kK] <= plan.dispatch_depth()) {
      const Index half = blocker.half_of(kK, plan.constant(TILE_K));
      if (plan.slices == 1) plan.slice_depth = half;
      plan.slices = ceil_div(plan.slices, 2);
      block[kK] = lesser(block[kK], plan.dispatch_depth());
    } else {
      const Extents steps{1, 1, plan.constant(TILE_M), greater(plan.constant(TILE_N), kGroupRows),
                          plan.dispatch_depth()};
      block[*axis] = blocker.half_of(*axis, steps[*axis]);
    }
  }
  plan.block = blocker.block;
}

Extents choose_block(const Copy& copy, const Gpu& gpu) {
  Blocker blocker(gpu, extents_of(copy, 0));
  for (const int index : {Copy::kFrom, Copy::kTo}) {
    const View view = view_of(copy, index);
    blocker.add(view, view.is_on_host());
  }
  for (Extents& block = blocker.block;;) {
    std::optional<Axis> axis = blocker.axis_past_memory();
    if (!axis && (4 * quads_in(block) > kMaxIndex || elementwise_work(block) > gpu.work_limit())) {
      axis = blocker.batch_axis().value_or(block[kM] > 1 ? kM : kN);
    }
    if (!axis) return block;
    block[*axis] = blocker.half_of(*axis, axis == kN ? 8 : 1);
  }
}

double work_of(const Plan& plan, const Extents& size) {
  const DType sum = plan.shader.sum;
  const Index slowness = reals_in(sum) * reals_in(sum) * (size_of(real_type(sum)) / 4);
  constexpr Index kStoreCost = 8;
  return as_double(slowness) / plan.speed * as_double(quads_in(size)) * 4 *
         as_double(lesser(size[kK], plan.dispatch_depth()) + kStoreCost);
}

}  // namespace tilegemm::vulkan

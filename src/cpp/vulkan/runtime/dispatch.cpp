#include "vulkan/runtime/dispatch.hpp"

#include <algorithm>

#include "vulkan/plan/blocking.hpp"

namespace tilegemm::vulkan {
namespace {

template <class T>
std::uint32_t word(T value) {
  return static_cast<std::uint32_t>(value);
}

bool reads(const Dispatch& dispatch, Role role) {
  if (role <= kB) return dispatch.plan.family != Family::Finish;
  return dispatch.finishes && dispatch.problem.uses(role);
}

std::uint32_t type_of(const View& view) {
  if (view.scales == nullptr) return word(view.type);
  return view.scales->type == DType::F16 ? kQ8WithFloat16Scales : kQ8WithFloat32Scales;
}

std::string shader_name(const Dispatch& dispatch) {
  const std::string sum = name_of(dispatch.problem.accumulator);
  switch (dispatch.plan.family) {
    case Family::Register: return "register_" + sum;
    case Family::Coopmat:
      return std::string("coopmat_") + name_of(dispatch.plan.element()) + "_" + sum;
    case Family::Finish: return "finish_" + sum;
    default: return "direct_" + sum;
  }
}

Index quad_step(const Dispatch& dispatch) {
  // Partial sums are kept as quads of neighbours.
  if (dispatch.plan.family != Family::Register || !dispatch.finishes ||
      dispatch.adds_partial_sums) {
    return 1;
  }
  const View& out = dispatch.views[kOut];
  const Index size = size_of(out.type);
  // Narrower elements are merged into words, for which neighbouring threads would contend.
  const bool spreads = size > 4 || (size == 4 && !out.has_aligned_runs(kN, 4, dispatch.size));
  return spreads ? dispatch.plan.tile.n / 4 : 1;
}

Constants constants_for(const Dispatch& dispatch, const FloatControls& controls) {
  const Plan& plan = dispatch.plan;
  const Tile& tile = plan.tile;
  const Extents& size = dispatch.size;
  const bool multiplies = plan.family != Family::Finish;
  Constants constants{
      .threads = word(plan.threads),
      .tile = {word(tile.m), word(tile.n), word(tile.k)},
      .part = {word(tile.part_m), word(tile.part_n)},
      .stages = word(size[kK] < tile.k ? 1 : tile.stages),
      .lanes = word(plan.k_threads),
      .fragment = {word(plan.fragment.m), word(plan.fragment.n), word(plan.fragment.k)},
      .activation =
          word(dispatch.finishes ? dispatch.problem.epilogue.activation : Activation::None),
      .out_aligned = word(dispatch.finishes && dispatch.views[kOut].has_aligned_runs(kN, 4, size)),
      .fits = {word(size[kM] % tile.m == 0), word(size[kN] % tile.n == 0),
               word(multiplies && size[kK] % (is_tiled(plan.family) ? tile.k : 4) == 0)},
      .is_copy = word(dispatch.problem.is_copy),
      .run_length = word(plan.run_length),
      .limbs = word(plan.limbs),
      .quad_step = word(quad_step(dispatch)),
      .keeps_half_subnormals = word(std::ranges::count(controls.keeps_subnormals, 16U)),
  };
  for (const Role role : kRoles) {
    constants.types[role] = reads(dispatch, role) ? type_of(dispatch.views[role]) : kAbsentType;
  }
  if (!multiplies) return constants;
  for (const Role role : {kA, kB}) {
    const View& view = dispatch.views[role];
    constants.along_k[role] = word(view.minor_axis() == kK);
    constants.operand_contiguous[role] =
        word(view.strides[view.minor_axis()] == size_of(view.type));
    constants.operand_aligned[role] =
        word(view.has_aligned_runs(view.minor_axis(), plan.run_length, size));
  }
  return constants;
}

kp::Workgroup grid_for(const Dispatch& dispatch, const Description& device) {
  const Plan& plan = dispatch.plan;
  const Extents& size = dispatch.size;
  const Index items = size[kOuterBatch] * size[kInnerBatch];
  const Index down = ceil_div(size[kM], plan.tile.m);
  const Index across = ceil_div(size[kN], plan.tile.n);
  const Index slices = plan.family == Family::Finish ? 1 : ceil_div(size[kK], plan.slice_depth);
  if (is_tiled(plan.family)) return {word(across), word(down), word(items * slices)};
  const Index workgroups = ceil_div(items * down * across, plan.threads / plan.k_threads);
  const Index rows = ceil_div(workgroups, device.max_workgroups_x);
  return {word(ceil_div(workgroups, rows)), word(rows), word(slices)};
}

using Ranges = std::array<vk::DescriptorBufferInfo, kBindingCount>;

vk::DescriptorBufferInfo range_of(const Buffer& buffer, Index begin, Index end) {
  return {buffer.allocation->buffer(), static_cast<vk::DeviceSize>(buffer.offset + begin),
          static_cast<vk::DeviceSize>(round_up(end, kBufferAlignment) - begin)};
}

// Binds only the bytes that the block covers, since a whole array may be past the device's range.
void bind(const View& view, const Extents& size, Layout& layout, Ranges& ranges) {
  const Span span = view.span(size);
  const Index begin = round_down(view.address + span.begin,
                                 view.scales != nullptr ? kQ8Alignment : kBufferAlignment);
  const Index end = view.address + span.end;
  const auto elements = [&](Index bytes) { return word(bytes / size_of(view.type)); };
  layout = {elements(view.address - begin), elements(view.strides[kOuterBatch]),
            elements(view.strides[kInnerBatch]), elements(view.strides[row_axis(view.role)]),
            elements(view.strides[col_axis(view.role)])};
  ranges[view.role] = range_of(Buffer::of(view.memory), begin, end);
  if (const Scales* scales = view.scales) {
    ranges[kBlockScalesBinding] = range_of(Buffer::of(scales->memory), scales->address_for(begin),
                                           scales->address_for(end - 1) + 1);
  }
}

void set_scalars(Device& device, const Epilogue& epilogue) {
  if (epilogue.alpha.is_one && epilogue.beta.is_one) return;
  std::array<std::byte, 32> values{};
  std::ranges::copy(epilogue.beta.bytes,
                    std::ranges::copy(epilogue.alpha.bytes, values.begin()).out);
  if (device.scalars_are_set && values == device.scalar_values) return;
  device.queue.append(0).buffer.updateBuffer(device.scalars.buffer(), 0, values.size(),
                                             values.data());
  device.scalar_values = values;
  device.scalars_are_set = true;
}

}  // namespace

void record(Device& device, const Dispatch& dispatch) {
  const Description& description = device.adapter.description;
  const Epilogue& epilogue = dispatch.problem.epilogue;
  const Extents& size = dispatch.size;
  Arguments arguments{
      .m = word(size[kM]),
      .n = word(size[kN]),
      .k = word(size[kK]),
      .slice_depth = word(dispatch.plan.slice_depth),
      .inner_items = word(size[kInnerBatch]),
      .items = word(size[kOuterBatch] * size[kInnerBatch]),
      .flags = word((dispatch.adds_partial_sums ? kAddsPartialSums : 0) |
                    (dispatch.finishes ? kFinishes : 0) | (epilogue.alpha.is_one ? 0 : kHasAlpha) |
                    (epilogue.beta.is_one ? 0 : kHasBeta)),
  };
  Ranges ranges;
  ranges.fill({device.scalars.buffer(), 0, vk::WholeSize});
  for (const Role role : kRoles) {
    if (reads(dispatch, role)) bind(dispatch.views[role], size, arguments.layouts[role], ranges);
  }
  if (const Buffer* sums = dispatch.partial_sums) {
    ranges[kPartialSumsBinding] = range_of(
        *sums, 0, lesser(sums->bytes, round_down(description.buffer_range, kBufferAlignment)));
  }

  Pipelines::Entry& pipeline = device.pipelines.get(
      shader_name(dispatch), constants_for(dispatch, device.adapter.float_controls), device.queue);
  kp::Algorithm& algorithm = *pipeline.algorithm;
  algorithm.setWorkgroup(grid_for(dispatch, description));
  algorithm.setPushConstants(&arguments, sizeof arguments / 4, 4);
  set_scalars(device, epilogue);

  const Queue::Command command =
      device.queue.append(work_of(dispatch.problem, dispatch.plan, size) / work_limit(description));
  pipeline.last_submission = command.serial;
  device.handle.updateDescriptorSets(
      vk::WriteDescriptorSet(command.descriptors, 0, 0, vk::DescriptorType::eStorageBuffer, {},
                             ranges),
      {});
  algorithm.recordBindCore(command.buffer);
  command.buffer.bindDescriptorSets(vk::PipelineBindPoint::eCompute, device.pipelines.layout(), 0,
                                    command.descriptors, {});
  algorithm.recordBindPush(command.buffer);
  algorithm.recordDispatch(command.buffer);
}

void record_copy(Device& device, const View& from, const View& to, const Extents& size) {
  const auto by_lines = [&](const Extents& axes) {
    return Extents{axes[kOuterBatch], axes[kInnerBatch], axes[from.major_axis()],
                   axes[from.minor_axis()], 0};
  };
  const Problem copy{.accumulator = DType::I32, .epilogue = {.has_c = true}, .is_copy = true};
  Dispatch dispatch{copy, kFinishPlan, by_lines(size), {}, nullptr, false, true};
  dispatch.views[kC] = {kC, from.type, false, from.memory, from.address, by_lines(from.strides)};
  dispatch.views[kOut] = {kOut, to.type, false, to.memory, to.address, by_lines(to.strides)};
  record(device, dispatch);
}

}  // namespace tilegemm::vulkan

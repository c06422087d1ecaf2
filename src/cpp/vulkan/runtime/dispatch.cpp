// Binds a dispatch's matrices, and queues it.
#include "vulkan/runtime/device.hpp"

namespace tilegemm::vulkan {
namespace {

using Ranges = std::array<vk::DescriptorBufferInfo, BINDING_COUNT>;

vk::DescriptorBufferInfo range_of(const DeviceMemory* memory, Index begin, Index end) {
  const Buffer& buffer = Buffer::of(memory);
  return {buffer.allocation->buffer(), static_cast<vk::DeviceSize>(buffer.offset + begin),
          static_cast<vk::DeviceSize>(round_up(end, kBufferAlignment) - begin)};
}

// Binds only the bytes that the block covers, since a whole array may be past the device's range.
Layout bind(const View& view, const Extents& size, Role role, Ranges& ranges) {
  const Span span = view.span(size);
  const Index begin = round_down(view.address + span.begin, view.alignment());
  const Index end = round_up(view.address + span.end, block_length(view.type));
  if (has_blocks(view.type)) {
    ranges[role] =
        range_of(view.memory, value_bytes(view.type, begin), value_bytes(view.type, end));
    ranges[SCALES_BINDING] = range_of(view.planes->scales_memory, scale_bytes(view.type, begin),
                                      scale_bytes(view.type, end));
  } else {
    ranges[role] = range_of(view.memory, begin, end);
  }
  const auto elements = [&](Index bytes) { return static_cast<uint>(bytes / size_of(view.type)); };
  return {elements(view.address - begin), elements(view.strides[kOuterBatch]),
          elements(view.strides[kInnerBatch]), elements(view.strides[view.row_axis]),
          elements(view.strides[view.col_axis])};
}

}  // namespace

void record(Device& device, const Dispatch& dispatch, const Buffer* partial_sums) {
  const Gpu& gpu = device.adapter.gpu;
  const Extents& size = dispatch.size;
  const auto word = [](Index value) { return static_cast<uint>(value); };
  Arguments arguments{
      word(size[kM]),          word(size[kN]),       word(size[kK]), word(dispatch.slice_depth),
      word(size[kInnerBatch]), word(items_in(size)), dispatch.flags};
  const std::array layouts{&arguments.a, &arguments.b, &arguments.c, &arguments.bias,
                           &arguments.result};
  Ranges ranges;
  ranges.fill({device.scalars.buffer(), 0, vk::WholeSize});
  for (const Role role : kRoles) {
    if (const View* view = dispatch.views[role]) *layouts[role] = bind(*view, size, role, ranges);
  }
  if (partial_sums != nullptr) {
    ranges[PARTIAL_SUMS_BINDING] =
        range_of(partial_sums, 0,
                 lesser(partial_sums->bytes, round_down(gpu.buffer_range, kBufferAlignment)));
  }
  const auto algorithm = device.pipelines.get(dispatch.shader, dispatch.constants);
  algorithm->setWorkgroup(dispatch.workgroups);
  algorithm->setPushConstants(&arguments, sizeof arguments / sizeof(uint), sizeof(uint));
  device.queue.dispatch(algorithm, ranges, dispatch.work / gpu.work_limit());
}

void set_scalars(Device& device, const Epilogue& epilogue) {
  if (epilogue.alpha.is_one && epilogue.beta.is_one) return;
  const std::array values{epilogue.alpha.bytes, epilogue.beta.bytes};
  if (values == device.scalar_values) return;
  device.queue.record(
      make_operation([values, to = device.scalars.buffer()](vk::CommandBuffer buffer) {
        buffer.updateBuffer(to, 0, sizeof values, values.data());
      }));
  device.scalar_values = values;
}

}  // namespace tilegemm::vulkan

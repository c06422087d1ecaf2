// Binds a dispatch's matrices, and queues it.
#include <cstring>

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
Layout bind_matrix(const View& view, const Extents& size, Role role, Ranges& ranges) {
  const Span span = view.span(size);
  const Index begin = round_down(view.address + span.begin, kBufferAlignment);
  ranges[role] = range_of(view.memory, begin, view.address + span.end);
  const auto elements = [&](Index bytes) { return static_cast<uint>(bytes / size_of(view.type)); };
  return {elements(view.address - begin), elements(view.strides[kOuterBatch]),
          elements(view.strides[kInnerBatch]), elements(view.strides[view.row_axis]),
          elements(view.strides[view.col_axis])};
}

Layout bind_weights(const View& view, const Extents& size, Ranges& ranges, uint& flags) {
  const Index lane = view.address / kRowPitch % kGroupRows;
  const Index block = view.weights->block_of(format_of(view.type), view.address) - 4 * lane;
  const Index begin = round_down(block, kBufferAlignment);
  const Index row_words = view.weights->row_words;
  ranges[kB] = range_of(view.memory, begin, block + WeightRange(view, size).bytes(row_words));
  flags |= (block - begin) / kLineBytes * SKIPPED_LINES_UNIT + row_words * ROW_WORDS_UNIT;
  const auto number = [](Index address) {
    return static_cast<uint>(address / kRowPitch * WEIGHT_ROW_PITCH + address % kRowPitch);
  };
  return {number(lane * kRowPitch + view.address % block_length(view.type)),
          number(view.strides[kOuterBatch]), number(view.strides[kInnerBatch]),
          number(view.strides[view.row_axis]), number(view.strides[view.col_axis])};
}

void set_extras(Device& device, const Extras& extras) {
  if (device.has_written_extras && std::memcmp(&extras, &device.extras, sizeof extras) == 0) return;
  device.queue.record(
      make_operation([extras, to = device.extras_buffer.buffer()](vk::CommandBuffer buffer) {
        buffer.updateBuffer(to, 0, sizeof extras, &extras);
      }));
  device.extras = extras;
  device.has_written_extras = true;
}

}  // namespace

void record(Device& device, const Dispatch& special, const Buffer* partial_sums) {
  const Gpu& gpu = device.adapter.gpu;
  const Compiling compiling = device.compiling();
  Pipelines::Pipeline algorithm;
  if (compiling == Compiling::InBackground) {
    algorithm = device.pipelines.get_if_ready(special.shader, special.constants);
  }
  const std::optional<Dispatch> general =
      algorithm || compiling == Compiling::AtOnce ? std::nullopt : generalised(special, gpu);
  const Dispatch& dispatch = general ? *general : special;
  if (!algorithm) algorithm = device.pipelines.get(dispatch.shader, dispatch.constants);

  const Extents& size = dispatch.size;
  struct {
    PRODUCT_ARGUMENTS
  } product{
      word(size[kM]),          word(size[kN]),       word(size[kK]), word(dispatch.slice_depth),
      word(size[kInnerBatch]), word(items_in(size)), dispatch.flags};
  Arguments arguments{};
  Extras extras = device.extras;
  const std::array layouts{&arguments.a,     &arguments.b,           &arguments.c,
                           &arguments.bias,  &extras.layouts.alphas, &extras.layouts.gate,
                           &arguments.result};
  Ranges ranges;
  ranges.fill({device.extras_buffer.buffer(), 0, vk::WholeSize});
  for (const Role role : kRoles) {
    const View* view = dispatch.views[role];
    if (view == nullptr) continue;
    *layouts[role] = has_blocks(view->type)
                         ? bind_weights(*view, size, ranges, product.flags)
                         : bind_matrix(*view, dispatch.covered(role), role, ranges);
  }
  arguments.own = dispatch.own ? dispatch.own->arguments : std::bit_cast<OwnArguments>(product);
  if (dispatch.views[kAlpha] != nullptr || dispatch.views[kGate] != nullptr)
    set_extras(device, extras);
  if (partial_sums != nullptr) {
    ranges[PARTIAL_SUMS_BINDING] =
        range_of(partial_sums, 0,
                 lesser(partial_sums->bytes, round_down(gpu.buffer_range, kBufferAlignment)));
  }
  algorithm->setWorkgroup(dispatch.workgroups);
  algorithm->setPushConstants(&arguments, sizeof arguments / sizeof(uint), sizeof(uint));
  device.queue.dispatch(algorithm, ranges, dispatch.work / gpu.work_limit());
}

void set_scalars(Device& device, const Epilogue& epilogue) {
  if (epilogue.alpha.is_one && epilogue.beta.is_one) return;
  set_extras(device, {epilogue.alpha.bytes, epilogue.beta.bytes, device.extras.layouts});
}

}  // namespace tilegemm::vulkan

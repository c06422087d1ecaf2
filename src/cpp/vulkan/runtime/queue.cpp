#include "vulkan/runtime/queue.hpp"

#include "vulkan/runtime/shader_interface.hpp"

namespace tilegemm::vulkan {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kCommandsPerSubmission = 32;
constexpr std::size_t kMaxRunning = 256;

void record_barrier(vk::CommandBuffer buffer, vk::PipelineStageFlags next_stages,
                    vk::AccessFlags next_access) {
  using enum vk::PipelineStageFlagBits;
  const vk::MemoryBarrier barrier(
      vk::AccessFlagBits::eShaderWrite | vk::AccessFlagBits::eTransferWrite, next_access);
  buffer.pipelineBarrier(eComputeShader | eTransfer, next_stages, {}, barrier, {}, {});
}

}  // namespace

Queue::Queue(vk::Device device, std::uint32_t family, vk::DescriptorSetLayout set_layout)
    : device_(device),
      family_(family),
      queue_(device.getQueue(family, 0)),
      set_layout_(set_layout) {}

Queue::Submission Queue::make_submission() const {
  Submission made;
  made.command_pool =
      device_.createCommandPoolUnique({vk::CommandPoolCreateFlagBits::eTransient, family_});
  made.buffer =
      device_.allocateCommandBuffers({*made.command_pool, vk::CommandBufferLevel::ePrimary, 1})
          .front();
  made.fence = device_.createFenceUnique({});
  const vk::DescriptorPoolSize size(vk::DescriptorType::eStorageBuffer,
                                    kCommandsPerSubmission * kBindingCount);
  made.descriptor_pool = device_.createDescriptorPoolUnique({{}, kCommandsPerSubmission, size});
  const std::vector layouts(kCommandsPerSubmission, set_layout_);
  made.descriptors = device_.allocateDescriptorSets({*made.descriptor_pool, layouts});
  return made;
}

void Queue::open() {
  if (idle_.empty() && !running_.empty()) {
    if (running_.size() >= kMaxRunning) wait_for_oldest();
    if (device_.getFenceStatus(*running_.front().fence) == vk::Result::eSuccess) retire_oldest();
  }
  if (idle_.empty()) idle_.push_back(make_submission());
  device_.resetCommandPool(*idle_.back().command_pool);
  idle_.back().buffer.begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
}

Queue::Command Queue::append(double share) {
  using enum vk::AccessFlagBits;
  if (commands_ == kCommandsPerSubmission || share_ + share > 1) submit();
  if (commands_ == 0) open();
  const Submission& current = idle_.back();
  record_barrier(current.buffer,
                 vk::PipelineStageFlagBits::eComputeShader | vk::PipelineStageFlagBits::eTransfer,
                 eShaderRead | eShaderWrite | eTransferRead | eTransferWrite);
  share_ += share;
  return {current.buffer, current.descriptors[commands_++], submitted_ + 1};
}

void Queue::submit_if_due() {
  // About what a small product's share and a short pause are worth.
  constexpr double kLongWork = 0.02;
  constexpr auto kPause = 200us;
  if (share_ > kLongWork || Clock::now() - last_submit_ > kPause) submit();
}

void Queue::submit() {
  if (commands_ == 0) return;
  Submission& current = idle_.back();
  record_barrier(current.buffer, vk::PipelineStageFlagBits::eHost, vk::AccessFlagBits::eHostRead);
  commands_ = 0;
  share_ = 0;
  try {
    current.buffer.end();
    queue_.submit(vk::SubmitInfo({}, {}, current.buffer), *current.fence);
  } catch (const vk::SystemError& error) {
    // Calls that have already returned were in there, so no array can be trusted any more.
    throw vk::DeviceLostError(error.what());
  }
  running_.push_back(std::move(current));
  idle_.pop_back();
  ++submitted_;
  last_submit_ = Clock::now();
}

void Queue::wait_for(Serial serial) {
  if (serial > submitted_) submit();
  while (submitted_ - running_.size() < serial) {
    wait_for_oldest();
    retire_oldest();
  }
}

void Queue::wait_for_oldest() {
  const vk::Fence fence = *running_.front().fence;
  // Sleeping in the driver adds more than a short kernel takes.
  for (const auto start = Clock::now(); Clock::now() - start < 200us;) {
    if (device_.getFenceStatus(fence) == vk::Result::eSuccess) return;
  }
  constexpr std::uint64_t kTimeout = std::chrono::nanoseconds(InterruptPoller::kPeriod).count();
  do {
    poller_.poll();
  } while (device_.waitForFences(fence, vk::True, kTimeout) == vk::Result::eTimeout);
}

void Queue::retire_oldest() {
  device_.resetFences(*running_.front().fence);
  idle_.insert(idle_.end() - (commands_ > 0 ? 1 : 0), std::move(running_.front()));
  running_.pop_front();
}

}  // namespace tilegemm::vulkan

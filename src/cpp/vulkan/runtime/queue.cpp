#include "vulkan/runtime/queue.hpp"

#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Stage = vk::PipelineStageFlagBits;
using Access = vk::AccessFlagBits;

constexpr std::uint32_t kOperationsPerSubmission = 64;
constexpr std::size_t kMaxRunning = 256;

const Operation kBeforeNext = barrier(
    Stage::eComputeShader | Stage::eTransfer,
    Access::eShaderRead | Access::eShaderWrite | Access::eTransferRead | Access::eTransferWrite);
const Operation kBeforeHost = barrier(Stage::eHost, Access::eHostRead);

}  // namespace

Queue::Submission Queue::make_submission() const {
  Submission made{std::make_shared<kp::Sequence>(
      std::make_shared<vk::PhysicalDevice>(adapter_.handle), std::make_shared<vk::Device>(device_),
      std::make_shared<vk::Queue>(device_.getQueue(adapter_.queue_family, 0)),
      adapter_.queue_family)};
  const vk::DescriptorPoolSize size(vk::DescriptorType::eStorageBuffer,
                                    kOperationsPerSubmission * BINDING_COUNT);
  made.descriptor_pool = device_.createDescriptorPoolUnique({{}, kOperationsPerSubmission, size});
  const std::vector layouts(kOperationsPerSubmission, set_layout_);
  made.descriptors = device_.allocateDescriptorSets({*made.descriptor_pool, layouts});
  return made;
}

Queue::Submission& Queue::with_room_for(double share) {
  if (operations_ == kOperationsPerSubmission || share_ + share > 1) submit();
  if (idle_.empty() && running_.size() >= kMaxRunning) wait_for_oldest();
  if (idle_.empty() && (running_.empty() || !retire_oldest(0ns)))
    idle_.push_back(make_submission());
  return idle_.back();
}

Queue::Serial Queue::record(const Operation& operation) {
  with_room_for(0).sequence->record(kBeforeNext)->record(operation);
  ++operations_;
  return submitted_ + 1;
}

void Queue::dispatch(const std::shared_ptr<kp::Algorithm>& algorithm,
                     vk::ArrayProxyNoTemporaries<const vk::DescriptorBufferInfo> buffers,
                     double share) {
  const Submission& submission = with_room_for(share);
  const vk::DescriptorSet set = submission.descriptors[operations_];
  device_.updateDescriptorSets(
      vk::WriteDescriptorSet(set, 0, 0, vk::DescriptorType::eStorageBuffer, {}, buffers), {});
  algorithm->setDescriptorSet(set);
  record(std::make_shared<kp::OpAlgoDispatch>(algorithm));
  share_ += share;
}

void Queue::submit_if_due() {
  // About what a small product's share is worth.
  constexpr double kLongWork = 0.02;
  // After a wait the device is idle, so the first submissions follow each other sooner.
  const auto now = Clock::now();
  const auto pause = std::clamp<Clock::duration>((now - last_wait_) / 2, 40us, 400us);
  if (share_ > kLongWork || now - last_submit_ > pause) submit();
}

void Queue::submit() {
  if (operations_ == 0) return;
  operations_ = 0;
  share_ = 0;
  try {
    idle_.back().sequence->record(kBeforeHost)->evalAsync();
  } catch (const vk::SystemError& error) {
    // Calls that have already returned were in there, so no array can be trusted any more.
    throw vk::DeviceLostError(error.what());
  }
  running_.push_back(std::move(idle_.back()));
  idle_.pop_back();
  ++submitted_;
  last_submit_ = Clock::now();
}

void Queue::wait_for(Serial serial) {
  if (serial > submitted_) submit();
  while (submitted_ - running_.size() < serial) wait_for_oldest();
  if (running_.empty()) last_wait_ = Clock::now();
}

void Queue::wait_for_oldest() {
  // Sleeping in the driver adds more than a short kernel takes.
  for (const auto start = Clock::now(); Clock::now() - start < 200us;) {
    if (retire_oldest(0ns)) return;
  }
  do {
    poller_.poll();
  } while (!retire_oldest(InterruptPoller::kPeriod));
}

bool Queue::retire_oldest(std::chrono::nanoseconds timeout) {
  kp::Sequence& sequence = *running_.front().sequence;
  if (sequence.evalAwait(timeout.count())->isRunning()) return false;
  sequence.clear();
  idle_.push_front(std::move(running_.front()));
  running_.pop_front();
  return true;
}

}  // namespace tilegemm::vulkan

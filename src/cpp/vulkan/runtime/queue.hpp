// Records operations in kp::Sequences, and submits those in order.
#pragma once

#include <deque>
#include <kompute/Sequence.hpp>

#include "core/interrupt.hpp"
#include "vulkan/runtime/adapter.hpp"
#include "vulkan/runtime/operations.hpp"

namespace tilegemm::vulkan {

class Queue {
 public:
  // Counts submissions from 1.
  using Serial = std::uint64_t;

  Queue(const Adapter& adapter, vk::Device device, vk::DescriptorSetLayout set_layout)
      : adapter_(adapter), device_(device), set_layout_(set_layout) {}

  // Each operation sees the effects of all earlier ones. Returns the submission that it is in.
  Serial record(const Operation& operation);

  // `share` is its share of the work that one submission may hold.
  void dispatch(const std::shared_ptr<kp::Algorithm>& algorithm,
                vk::ArrayProxyNoTemporaries<const vk::DescriptorBufferInfo> buffers, double share);

  // Starts the recorded work unless more calls are likely to join it, since a submission costs as
  // much as several small products.
  void submit_if_due();
  void submit();

  // These submit first if they have to, and can be interrupted.
  void wait_for(Serial serial);
  void wait_until_idle() { wait_for(submitted_ + (operations_ > 0 ? 1 : 0)); }
  void wait_for_all_but(Serial count) { wait_for(submitted_ > count ? submitted_ - count : 0); }

 private:
  struct Submission {
    std::shared_ptr<kp::Sequence> sequence;
    vk::UniqueDescriptorPool descriptor_pool;
    std::vector<vk::DescriptorSet> descriptors;  // One for each operation.
  };

  Submission& with_room_for(double share);
  [[nodiscard]] Submission make_submission() const;
  bool retire_oldest(std::chrono::nanoseconds timeout);
  void wait_for_oldest();

  const Adapter& adapter_;
  vk::Device device_;
  vk::DescriptorSetLayout set_layout_;

  std::deque<Submission> running_;  // Oldest first.
  std::deque<Submission> idle_;     // The last one is being recorded, if it has `operations_`.
  std::uint32_t operations_ = 0;
  double share_ = 0;
  Serial submitted_ = 0;
  std::chrono::steady_clock::time_point last_submit_;
  std::chrono::steady_clock::time_point last_wait_;  // For all the work that there was.
  InterruptPoller poller_;
};

}  // namespace tilegemm::vulkan

// Records commands and submits them in order. kp::Sequence makes a fence for every submission,
// which costs more than ten times a small product, so the submissions are ours.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <vector>
#include <vulkan/vulkan.hpp>

#include "core/interrupt.hpp"

namespace tilegemm::vulkan {

class Queue {
 public:
  // Counts submissions from 1.
  using Serial = std::uint64_t;

  Queue(vk::Device device, std::uint32_t family, vk::DescriptorSetLayout set_layout);

  struct Command {
    vk::CommandBuffer buffer;
    vk::DescriptorSet descriptors;  // Free for this command to fill.
    Serial serial;
  };

  // Room for one more command, which will see the effects of all earlier ones. `share` is its part
  // of the work that one submission may hold.
  Command append(double share);

  // Starts the recorded work unless more calls are likely to join it, since a submission costs as
  // much as several small products.
  void submit_if_due();
  void submit();

  // These submit first if they have to, and can be interrupted.
  void wait_for(Serial serial);
  void wait_until_idle() { wait_for(submitted_ + (commands_ > 0 ? 1 : 0)); }
  void wait_for_all_but(Serial count) { wait_for(submitted_ > count ? submitted_ - count : 0); }

 private:
  struct Submission {
    vk::UniqueCommandPool command_pool;
    vk::CommandBuffer buffer;
    vk::UniqueFence fence;
    vk::UniqueDescriptorPool descriptor_pool;
    std::vector<vk::DescriptorSet> descriptors;
  };

  [[nodiscard]] Submission make_submission() const;
  void open();
  void wait_for_oldest();
  void retire_oldest();

  vk::Device device_;
  std::uint32_t family_;
  vk::Queue queue_;
  vk::DescriptorSetLayout set_layout_;

  std::deque<Submission> running_;  // Oldest first.
  std::vector<Submission> idle_;    // The last one is being recorded, if `commands_` is not zero.
  std::uint32_t commands_ = 0;
  double share_ = 0;
  Serial submitted_ = 0;
  std::chrono::steady_clock::time_point last_submit_;
  InterruptPoller poller_;
};

}  // namespace tilegemm::vulkan

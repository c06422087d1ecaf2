// One kp::Algorithm for each shader and specialisation, built on first use. When there are too
// many, the one that has gone unused longest is dropped.
#pragma once

#include <array>
#include <kompute/Algorithm.hpp>
#include <map>
#include <memory>
#include <string>

#include "vulkan/runtime/adapter.hpp"
#include "vulkan/runtime/queue.hpp"
#include "vulkan/runtime/shader_interface.hpp"

namespace tilegemm::vulkan {

// An Algorithm binds its tensors when it is built, which takes milliseconds. So each is built once
// on a placeholder, and dispatches bind their own descriptor set through an identical layout.
class Pipelines {
 public:
  Pipelines(const Adapter& adapter, vk::Device device);

  struct Entry {
    std::unique_ptr<kp::Algorithm> algorithm;
    Queue::Serial last_submission = 0;  // For the caller to set.
  };

  Entry& get(const std::string& shader, const Constants& constants, Queue& queue);

  [[nodiscard]] vk::DescriptorSetLayout set_layout() const { return *set_layout_; }
  [[nodiscard]] vk::PipelineLayout layout() const { return *layout_; }

 private:
  using ConstantWords = std::array<std::uint32_t, sizeof(Constants) / 4>;

  const Adapter& adapter_;
  std::shared_ptr<vk::Device> device_;
  std::shared_ptr<kp::Tensor> placeholder_;
  vk::UniqueDescriptorSetLayout set_layout_;
  vk::UniquePipelineLayout layout_;
  std::map<std::pair<std::string, ConstantWords>, Entry> entries_;
};

}  // namespace tilegemm::vulkan

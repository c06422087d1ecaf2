// One kp::Algorithm for each shader and specialisation, built on first use. When there are too
// many, the one that has gone unused longest is dropped; queued work keeps its own reference.
#pragma once

#include <kompute/Algorithm.hpp>
#include <map>

#include "vulkan/plan/plan.hpp"
#include "vulkan/runtime/adapter.hpp"

namespace tilegemm::vulkan {

class Pipelines {
 public:
  Pipelines(const Adapter& adapter, vk::Device device);

  std::shared_ptr<kp::Algorithm> get(const Shader& shader, const Constants& constants);

  // All the shaders share it, so a descriptor set suits any of them.
  [[nodiscard]] vk::DescriptorSetLayout set_layout() const { return *set_layout_; }

 private:
  struct Entry {
    std::shared_ptr<kp::Algorithm> algorithm;
    std::uint64_t last_use;
  };

  const Adapter& adapter_;
  std::shared_ptr<vk::Device> device_;
  vk::UniqueDescriptorSetLayout set_layout_;
  std::map<std::pair<Constants, Shader>, Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace tilegemm::vulkan

// One kp::Algorithm for each shader and specialisation. When there are too many, the one that has
// gone unused longest is dropped; queued work keeps its own reference.
#pragma once

#include <future>
#include <kompute/Algorithm.hpp>
#include <map>

#include "vulkan/plan/plan.hpp"
#include "vulkan/runtime/adapter.hpp"

namespace tilegemm::vulkan {

class Pipelines {
 public:
  using Pipeline = std::shared_ptr<kp::Algorithm>;

  Pipelines(const Adapter& adapter, vk::Device device);

  // Waits for it to be compiled, if need be.
  Pipeline get(const Shader& shader, const Constants& constants);

  // Null while it is not yet worth waiting for. Meanwhile it is compiled on another thread.
  Pipeline get_if_ready(const Shader& shader, const Constants& constants);

  void wait_for_threads();

  // What the driver has compiled, or nothing if none of it is new.
  std::string take_news();
  [[nodiscard]] const std::string& cache_name() const { return cache_name_; }

  // All the shaders share it, so a descriptor set suits any of them.
  [[nodiscard]] vk::DescriptorSetLayout set_layout() const { return *set_layout_; }

 private:
  struct Entry {
    Pipeline pipeline;
    std::future<Pipeline> coming;
    std::uint64_t last_use = 0;
    int times_missed = 0;
  };

  Entry& entry_for(const Shader& shader, const Constants& constants);
  [[nodiscard]] Pipeline compile(const Shader& shader, Constants constants) const;

  const Adapter& adapter_;
  std::shared_ptr<vk::Device> device_;
  vk::UniqueDescriptorSetLayout set_layout_;
  std::string cache_name_;
  vk::UniquePipelineCache cache_;
  std::size_t stored_bytes_ = 0;
  std::atomic<int> compiling_{0};
  std::map<std::pair<Constants, Shader>, Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace tilegemm::vulkan

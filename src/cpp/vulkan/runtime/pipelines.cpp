#include "vulkan/runtime/pipelines.hpp"

#include "vulkan/runtime/spirv.hpp"

namespace tilegemm::vulkan {

Pipelines::Pipelines(const Adapter& adapter, vk::Device device)
    : adapter_(adapter), device_(std::make_shared<vk::Device>(device)) {
  std::array<vk::DescriptorSetLayoutBinding, BINDING_COUNT> bindings;
  for (uint i = 0; i < BINDING_COUNT; ++i) {
    bindings[i] = {i, vk::DescriptorType::eStorageBuffer, 1, vk::ShaderStageFlagBits::eCompute};
  }
  set_layout_ = device.createDescriptorSetLayoutUnique({{}, bindings});
}

std::shared_ptr<kp::Algorithm> Pipelines::get(const Shader& shader, const Constants& constants) {
  const std::pair key{constants, shader};
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    // A software device keeps megabytes of compiler state with each pipeline.
    if (entries_.size() >= (adapter_.gpu.kind == "software" ? 32 : 512)) {
      entries_.erase(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    std::vector words(constants.begin(), constants.end());
    words[KEEPS_HALF_SUBNORMALS] =
        std::ranges::count(adapter_.float_controls.keeps_subnormals, 16U);
    auto algorithm = std::make_shared<kp::Algorithm>(device_);
    algorithm->useExternal(*set_layout_, nullptr);
    algorithm->rebuild({}, load_shader(shader, adapter_.float_controls), {}, words,
                       std::vector<uint>(sizeof(Arguments) / sizeof(uint)));
    found = entries_.emplace(key, Entry{std::move(algorithm), 0}).first;
  }
  found->second.last_use = ++uses_;
  return found->second.algorithm;
}

}  // namespace tilegemm::vulkan

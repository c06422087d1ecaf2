#include "vulkan/runtime/pipelines.hpp"

#include <bit>

#include "vulkan/runtime/spirv.hpp"

namespace tilegemm::vulkan {

Pipelines::Pipelines(const Adapter& adapter, vk::Device device)
    : adapter_(adapter),
      device_(std::make_shared<vk::Device>(device)),
      placeholder_(std::make_shared<kp::Tensor>(
          std::make_shared<vk::PhysicalDevice>(adapter.handle), device_, nullptr, 64, 4,
          kp::Tensor::TensorDataTypes::eUnsignedInt, kp::Tensor::TensorTypes::eStorage)) {
  constexpr auto kStage = vk::ShaderStageFlagBits::eCompute;
  std::array<vk::DescriptorSetLayoutBinding, kBindingCount> bindings;
  for (std::uint32_t i = 0; i < kBindingCount; ++i)
    bindings[i] = {i, vk::DescriptorType::eStorageBuffer, 1, kStage};
  set_layout_ = device.createDescriptorSetLayoutUnique({{}, bindings});
  const vk::PushConstantRange arguments(kStage, 0, sizeof(Arguments));
  layout_ = device.createPipelineLayoutUnique({{}, *set_layout_, arguments});
}

kp::Algorithm& Pipelines::get(const std::string& shader, const Constants& constants) {
  const auto words = std::bit_cast<ConstantWords>(constants);
  std::unique_ptr<kp::Algorithm>& algorithm = algorithms_[{shader, words}];
  if (!algorithm) {
    algorithm = std::make_unique<kp::Algorithm>(
        device_, std::vector(kBindingCount, placeholder_),
        load_shader(shader, adapter_.float_controls), kp::Workgroup{1, 1, 1},
        std::vector(words.begin(), words.end()), std::vector<std::uint32_t>(sizeof(Arguments) / 4));
  }
  return *algorithm;
}

}  // namespace tilegemm::vulkan

#include "vulkan/runtime/pipelines.hpp"

#include <bit>

#include "vulkan/runtime/spirv.hpp"

namespace tilegemm::vulkan {
namespace {

// kp::Tensor ignores a failed allocation and binds the null handle, which would crash the driver.
bool refuse_to_bind_null_memory() {
  static const auto kDriverBind = VULKAN_HPP_DEFAULT_DISPATCHER.vkBindBufferMemory;
  VULKAN_HPP_DEFAULT_DISPATCHER.vkBindBufferMemory =
      [](VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
        return memory == VK_NULL_HANDLE ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                        : kDriverBind(device, buffer, memory, offset);
      };
  return true;
}

std::shared_ptr<kp::Tensor> make_placeholder(const Adapter& adapter,
                                             const std::shared_ptr<vk::Device>& device) {
  [[maybe_unused]] static const bool kIsGuarded = refuse_to_bind_null_memory();
  return std::make_shared<kp::Tensor>(std::make_shared<vk::PhysicalDevice>(adapter.handle), device,
                                      nullptr, 64, 4, kp::Tensor::TensorDataTypes::eUnsignedInt,
                                      kp::Tensor::TensorTypes::eStorage);
}

}  // namespace

Pipelines::Pipelines(const Adapter& adapter, vk::Device device)
    : adapter_(adapter),
      device_(std::make_shared<vk::Device>(device)),
      placeholder_(make_placeholder(adapter, device_)) {
  constexpr auto kStage = vk::ShaderStageFlagBits::eCompute;
  std::array<vk::DescriptorSetLayoutBinding, kBindingCount> bindings;
  for (std::uint32_t i = 0; i < kBindingCount; ++i) {
    bindings[i] = {i, vk::DescriptorType::eStorageBuffer, 1, kStage};
  }
  set_layout_ = device.createDescriptorSetLayoutUnique({{}, bindings});
  const vk::PushConstantRange arguments(kStage, 0, sizeof(Arguments));
  layout_ = device.createPipelineLayoutUnique({{}, *set_layout_, arguments});
}

Pipelines::Entry& Pipelines::get(const std::string& shader, const Constants& constants,
                                 Queue& queue) {
  const auto words = std::bit_cast<ConstantWords>(constants);
  const std::pair key{shader, words};
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;

  // A software device keeps megabytes of compiler state with each pipeline.
  if (entries_.size() >= (adapter_.description.kind == "software" ? 32 : 512)) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_submission; });
    queue.wait_for(oldest->second.last_submission);
    entries_.erase(oldest);
  }
  auto algorithm = std::make_unique<kp::Algorithm>(
      device_, std::vector(kBindingCount, placeholder_),
      load_shader(shader, adapter_.float_controls), kp::Workgroup{1, 1, 1},
      std::vector(words.begin(), words.end()), std::vector<std::uint32_t>(sizeof(Arguments) / 4));
  return entries_[key] = {std::move(algorithm)};
}

}  // namespace tilegemm::vulkan

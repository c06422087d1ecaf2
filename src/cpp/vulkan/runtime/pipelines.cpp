#include "vulkan/runtime/pipelines.hpp"

#include <thread>

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "vulkan/backend.hpp"
#include "vulkan/runtime/fork_guard.hpp"
#include "vulkan/runtime/spirv.hpp"

namespace tilegemm::vulkan {

Pipelines::Pipelines(const Adapter& adapter, vk::Device device)
    : adapter_(adapter), device_(std::make_shared<vk::Device>(device)) {
  std::array<vk::DescriptorSetLayoutBinding, BINDING_COUNT> bindings;
  for (uint i = 0; i < BINDING_COUNT; ++i) {
    bindings[i] = {i, vk::DescriptorType::eStorageBuffer, 1, vk::ShaderStageFlagBits::eCompute};
  }
  set_layout_ = device.createDescriptorSetLayoutUnique({{}, bindings});

  // The driver changes this identifier whenever it could not use an older cache.
  const vk::PhysicalDeviceProperties properties = adapter.handle.getProperties();
  cache_name_ =
      std::to_string(properties.vendorID) + "-" + std::to_string(properties.deviceID) + "-";
  for (const std::uint8_t byte : properties.pipelineCacheUUID) {
    cache_name_ += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  std::string stored;
  if (read_stored_pipelines != nullptr && read_stored_pipelines(cache_name_, stored) == -1) {
    throw Interrupted();
  }
  refuse_after_fork();  // A signal handler may have run meanwhile.
  cache_ = device.createPipelineCacheUnique({{}, stored.size(), stored.data()});
  stored_bytes_ = stored.size();
}

Pipelines::Entry& Pipelines::entry_for(const Shader& shader, const Constants& constants) {
  const std::pair key{constants, shader};
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    // A software device keeps megabytes of compiler state with each pipeline.
    if (entries_.size() >= (adapter_.gpu.kind == "software" ? 32 : 512)) {
      entries_.erase(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    found = entries_.try_emplace(key).first;
  }
  found->second.last_use = ++uses_;
  return found->second;
}

Pipelines::Pipeline Pipelines::compile(const Shader& shader, Constants constants) const {
  constants[KEEPS_HALF_SUBNORMALS] =
      std::ranges::count(adapter_.float_controls.keeps_subnormals, 16U);
  constants[IS_SOFTWARE] = adapter_.gpu.kind == "software";
  constants[PACKS_TO_NEAREST] = architecture_named(adapter_.gpu.architecture).packs_to_nearest;
  auto algorithm = std::make_shared<kp::Algorithm>(device_);
  algorithm->useExternal(*set_layout_, *cache_);
  algorithm->rebuild({}, load_shader(shader, adapter_.float_controls), {},
                     std::vector(constants.begin(), constants.end()),
                     std::vector<uint>(sizeof(Arguments) / sizeof(uint)));
  return algorithm;
}

Pipelines::Pipeline Pipelines::get(const Shader& shader, const Constants& constants) {
  Entry& entry = entry_for(shader, constants);
  if (!entry.pipeline) {
    entry.pipeline = entry.coming.valid() ? entry.coming.get() : compile(shader, constants);
  }
  return entry.pipeline;
}

Pipelines::Pipeline Pipelines::get_if_ready(const Shader& shader, const Constants& constants) {
  // A loop would queue thousands of slow dispatches in the time that one shader takes to compile.
  constexpr int kMostMisses = 8;
  Entry& entry = entry_for(shader, constants);
  if (entry.pipeline) return entry.pipeline;
  const bool has_come = entry.coming.valid() &&
                        entry.coming.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (has_come || ++entry.times_missed > kMostMisses) return get(shader, constants);
  const int spare_cores = static_cast<int>(std::max(std::thread::hardware_concurrency() / 2, 1U));
  if (!entry.coming.valid() && compiling_ < spare_cores) {
    const auto release = [](std::atomic<int>* count) { --*count; };
    ++compiling_;
    std::unique_ptr<std::atomic<int>, decltype(release)> claim(&compiling_, release);
    // If no thread can be started, it is compiled when it is waited for.
    entry.coming = std::async([this, shader, constants, claim = std::move(claim)]() mutable {
      const auto held = std::move(claim);
      return compile(shader, constants);
    });
  }
  return nullptr;
}

void Pipelines::wait_for_threads() {
  for (auto& [key, entry] : entries_) {
    if (entry.coming.valid()) entry.coming.wait();
  }
}

std::string Pipelines::take_news() {
  const std::vector<std::uint8_t> data = device_->getPipelineCacheData(*cache_);
  const bool is_new = std::exchange(stored_bytes_, data.size()) != data.size();
  return is_new ? std::string(data.begin(), data.end()) : "";
}

}  // namespace tilegemm::vulkan

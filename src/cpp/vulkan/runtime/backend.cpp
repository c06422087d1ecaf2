#include "vulkan/backend.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "vulkan/families/family.hpp"
#include "vulkan/layers/layers.hpp"
#include "vulkan/runtime/device.hpp"
#include "vulkan/runtime/fork_guard.hpp"

namespace tilegemm::vulkan {
namespace {

// A device of the list, which one call at a time may use.
class Slot {
 public:
  Slot(Adapter adapter, int index) : adapter_(std::move(adapter)), index_(index) {}

  [[nodiscard]] Gpu& gpu() { return adapter_.gpu; }
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  void tune(const Tuning& tuning) {
    gpu().profile = Gpu(static_cast<const Description&>(gpu())).profile;
    apply(tuning, gpu().profile);
    refusal_ = tuning.refusal;
  }

  [[nodiscard]] bool is_open() const { return device_ != nullptr; }

  [[nodiscard]] bool holds_too_much() const { return device_.load()->pool.is_cache_too_large(); }
  [[nodiscard]] bool is_in_use() const { return user_ != std::thread::id(); }

  // Opens the device if need be, and turns the driver's errors into ours.
  template <class Action>
  void use(const Action& action) {
    const Turn turn(*this);
    const std::string& name = adapter_.gpu.name;
    const auto lost = [&] {
      return DeviceError(
          name + " was lost, and its arrays with it; restart the process, or use device='cpu'");
    };
    if (is_lost_) throw lost();
    try {
      if (!is_open()) open();
      action(*device_);
      // Arrays that were dropped during the call have been left to it.
      device_.load()->pool.limit_cache();
    } catch (const vk::SystemError& error) {
      const auto result = static_cast<vk::Result>(error.code().value());
      if (result == vk::Result::eErrorOutOfDeviceMemory ||
          result == vk::Result::eErrorOutOfHostMemory) {
        throw MemoryError(name + " ran out of memory (" + error.what() + ")");
      }
      is_lost_ = result == vk::Result::eErrorDeviceLost;
      throw is_lost_ ? lost()
                     : DeviceError(name + " failed (" + error.what() +
                                   "); update its driver, or use device='cpu'");
    }
  }

  // Even if the device is lost: a thread that is in the driver's compiler at exit would crash.
  void wait_for_shaders() {
    if (!is_open()) return;
    const Turn turn(*this);
    device_.load()->pipelines.wait_for_threads();
  }

  // It takes two shaders, so it waits for the first call that could gain by it.
  void probe_once() {
    if (is_probed_ || gpu().fragments.empty()) return;
    use([&](Device& open) {
      if (is_probed_) return;
      for (const DType type : {DType::F16, DType::BF16}) {
        if (const Fragment* fragment = fragment_of(gpu(), type)) {
          gpu().lane_layouts[static_cast<int>(type)] = probe_lane_layout(open, *fragment);
        }
      }
      is_probed_ = true;
    });
  }

 private:
  class Turn {
   public:
    explicit Turn(Slot& slot) : slot_(slot) {
      if (slot.user_ == std::this_thread::get_id()) {
        throw DeviceError(
            "a signal handler cannot use the GPU while the call that it interrupted is using it");
      }
      InterruptPoller poller;
      while (!slot.mutex_.try_lock_for(InterruptPoller::kPeriod)) poller.poll();
      slot.user_ = std::this_thread::get_id();
    }
    ~Turn() {
      slot_.user_ = std::thread::id();
      slot_.mutex_.unlock();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Slot& slot_;
  };

  void open() {
    if (!logical_) logical_ = open_device(adapter_);
    device_ = new Device(adapter_, index_, logical_);
  }

  Adapter adapter_;
  int index_;
  std::string refusal_;
  vk::Device logical_;
  std::atomic<Device*> device_{nullptr};
  bool is_lost_ = false;
  std::atomic<bool> is_probed_{false};
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> user_;
};

// Never destroyed: arrays may outlive any order of shutdown, and the OS frees it all anyway.
std::atomic<std::deque<Slot>*> found_slots{nullptr};
std::map<std::string, Tuning> tunings;
std::string forced_family;
std::optional<Tile> forced_tile;

std::deque<Slot>& slots() {
  refuse_after_fork();
  watch_for_fork();
  static const std::string kWhyNone = [] {
    try {
      auto found = std::make_unique<std::deque<Slot>>();
      for (const Adapter& adapter : find_adapters()) {
        found->emplace_back(adapter, found->size()).tune(tunings[adapter.gpu.identity]);
      }
      found_slots = found.release();
      return std::string();
    } catch (const DeviceError& error) {
      return std::string(error.what());
    }
  }();
  if (found_slots == nullptr) throw DeviceError(kWhyNone);
  return *found_slots;
}

Plan plan_for(Slot& slot, Problem& problem) {
  if (!slot.refusal().empty()) throw ValueError(slot.refusal());
  const auto is_forced = [](const Family* family) { return forced_family == family->name; };
  if (!forced_family.empty() && std::ranges::none_of(kFamilies, is_forced)) {
    std::string names;
    for (const Family* family : kFamilies) names += std::string(" ") + family->name;
    throw ValueError("TILEGEMM_GPU_KERNEL is '" + forced_family +
                     "', but the families are:" + names);
  }
  if (has_narrow_weights(problem)) slot.probe_once();
  if (!forced_tile) return make_plan(problem, slot.gpu(), forced_family);
  Gpu gpu = slot.gpu();
  Tuning only = tuning_of(gpu.profile);
  for (auto& [name, tiles] : only.tiles) tiles = {{*forced_tile, 500, 0, 100}};
  apply(only, gpu.profile);
  return make_plan(problem, gpu, forced_family);
}

}  // namespace

std::vector<Description> describe_devices() {
  std::vector<Description> descriptions;
  for (Slot& slot : slots()) descriptions.push_back(slot.gpu());
  return descriptions;
}

std::shared_ptr<DeviceMemory> allocate(int device, Index bytes, bool zeroed) {
  std::shared_ptr<Buffer> buffer;
  slots().at(device).use([&](Device& open) {
    buffer = open.pool.take(bytes);
    if (!zeroed) return;
    open.queue.record(make_operation([to = buffer->allocation->buffer(), offset = buffer->offset,
                                      size = buffer->bytes](vk::CommandBuffer commands) {
      commands.fillBuffer(to, offset, size, 0);
    }));
  });
  return buffer;
}

bool should_release_memory(int device) noexcept {
  if (inherited_by_fork) return false;
  const Slot& slot = (*found_slots)[device];
  return slot.holds_too_much() && !slot.is_in_use();
}

void release_memory(int device) {
  slots().at(device).use([](Device&) {});
}

bool multiply(int device, Problem& problem) {
  Slot& slot = slots().at(device);
  const Plan plan = plan_for(slot, problem);
  slot.use([&](Device& open) { execute(open, problem, plan); });
  return plan.mirrors;
}

void copy(int device, const Copy& copy) {
  Slot& slot = slots().at(device);
  const DType through = type_for_copy(copy, slot.gpu());
  const Extents block = choose_block(copy, slot.gpu());
  slot.use([&](Device& open) { execute(open, copy, block, through); });
}

void take(int device, const Take& take) {
  slots().at(device).use([&](Device& open) { execute_take(open, take); });
}

void attend(int device, const Attention& attention) {
  Slot& slot = slots().at(device);
  if (has_one_narrow_type(attention)) slot.probe_once();
  slot.use([&](Device& open) { execute_attention(open, attention); });
}

void transform_rows(int device, const RowWork& work) {
  slots().at(device).use([&](Device& open) { execute_rows(open, work); });
}

Index longest_row(int device) { return slots().at(device).gpu().binding_bytes(); }

Explanation explain(int device, Problem& problem) {
  const Plan plan = plan_for(slots().at(device), problem);
  Explanation explanation{
      .kernel = std::string(plan.family != nullptr ? plan.family->name : plan.shader.name) + "_" +
                name_of(plan.shader.element) + (plan.constant(LIMBS) > 1 ? "_split" : "") +
                (plan.constant(ROUNDS_WEIGHTS) != 0 ? "_rounded" : ""),
      .tile = {plan.constant(TILE_M), plan.constant(TILE_N), plan.constant(TILE_K)},
      .block = {plan.block[kM], plan.block[kN], lesser(plan.block[kK], plan.dispatch_depth())},
      .slices = plan.slices,
      .threads = plan.constant(THREADS),
      .transposed = problem.is_transposed,
      .mirrored = plan.mirrors,
  };
  for (const Role role : kRoles) {
    const std::string name = argument_name(role, problem.is_transposed);
    if (plan.realigns[role]) explanation.copies.push_back(name + ": realigned block by block");
    if (plan.decodes_to && has_blocks(problem.matrices[role].type)) {
      explanation.copies.push_back(name + ": decoded block by block");
    }
    if (!problem.uses(role) || problem.matrices[role].memory != nullptr) continue;
    explanation.copies.push_back(name + (role == kOut ? ": downloaded" : ": uploaded"));
  }
  return explanation;
}

int faster_device(const Problem& problem, double cpu_seconds) {
  if (cpu_seconds <= kRoundTripSeconds) return -1;  // Known without opening the driver.
  try {
    int fastest = -1;
    double least = cpu_seconds;
    for (int device = 0; device < std::ssize(slots()); ++device) {
      const double seconds = estimate_seconds(problem, slots()[device].gpu());
      if (seconds < least) {
        least = seconds;
        fastest = device;
      }
    }
    return fastest;
  } catch (const DeviceError&) {
    return -1;
  }
}

void synchronize() {
  if (found_slots == nullptr || inherited_by_fork) return;
  for (Slot& slot : slots()) {
    if (!slot.is_open()) continue;
    slot.use([](Device& open) { open.queue.wait_until_idle(); });
  }
}

std::vector<std::pair<std::string, std::string>> finish_pipelines() {
  std::vector<std::pair<std::string, std::string>> changed;
  if (found_slots == nullptr || inherited_by_fork) return changed;
  for (Slot& slot : slots()) slot.wait_for_shaders();
  for (Slot& slot : slots()) {
    if (!slot.is_open()) continue;
    slot.use([&](Device& open) {
      std::string bytes = open.pipelines.take_news();
      if (!bytes.empty()) changed.emplace_back(open.pipelines.cache_name(), std::move(bytes));
    });
  }
  return changed;
}

void tune(const std::string& identity, const Tuning& tuning) {
  tunings[identity] = tuning;
  if (found_slots == nullptr) return;
  for (Slot& slot : *found_slots) {
    if (slot.gpu().identity == identity) slot.tune(tuning);
  }
}

Tuning tuning_in_use(int device) { return tuning_of(slots().at(device).gpu().profile); }

void force(const std::string& family, std::optional<Tile> tile) {
  forced_family = family;
  forced_tile = tile;
}

void replace_description(int device, const Description& description) {
  static_cast<Description&>(slots().at(device).gpu()) = description;
}

Index held_bytes(int device) {
  Index bytes = 0;
  slots().at(device).use([&](Device& open) { bytes = open.pool.held_bytes(); });
  return bytes;
}

}  // namespace tilegemm::vulkan

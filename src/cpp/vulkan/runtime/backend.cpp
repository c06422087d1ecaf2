#include "vulkan/backend.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "vulkan/plan/cost.hpp"
#include "vulkan/plan/planner.hpp"
#include "vulkan/runtime/executor.hpp"
#include "vulkan/runtime/fork_guard.hpp"

namespace tilegemm::vulkan {
namespace {

// A device of the list, which one call at a time may use.
class Slot {
 public:
  explicit Slot(Adapter adapter) : adapter_(std::move(adapter)) {}

  [[nodiscard]] Description& description() { return adapter_.description; }
  [[nodiscard]] bool is_open() const { return device_ != nullptr; }

  [[nodiscard]] bool holds_too_much() const { return device_.load()->pool.is_cache_too_large(); }
  [[nodiscard]] bool is_in_use() const { return user_ != std::thread::id(); }

  // Opens the device if need be, and turns the driver's errors into ours.
  template <class Action>
  void use(const Action& action) {
    const Turn turn(*this);
    const std::string& name = adapter_.description.name;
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
    device_ = new Device(adapter_, logical_);
  }

  Adapter adapter_;
  vk::Device logical_;
  std::atomic<Device*> device_{nullptr};
  bool is_lost_ = false;
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> user_;
};

// Never destroyed: arrays may outlive any order of shutdown, and the OS frees it all anyway.
std::atomic<std::deque<Slot>*> found_slots{nullptr};
Overrides overrides;

std::deque<Slot>& slots() {
  refuse_after_fork();
  watch_for_fork();
  static const std::string kWhyNone = [] {
    try {
      const std::vector<Adapter> adapters = find_adapters();
      found_slots = new std::deque<Slot>(adapters.begin(), adapters.end());
      return std::string();
    } catch (const DeviceError& error) {
      return std::string(error.what());
    }
  }();
  if (found_slots == nullptr) throw DeviceError(kWhyNone);
  return *found_slots;
}

Plan plan_for(Slot& slot, Problem& problem) {
  if (!overrides.family.empty() && std::ranges::count(kFamilyNames, overrides.family) == 0) {
    throw ValueError("TILEGEMM_GPU_KERNEL is '" + overrides.family +
                     "', but the families are register, coopmat, gemv, interleaved and batched");
  }
  return make_plan(problem, slot.description(), overrides);
}

}  // namespace

std::vector<Description> describe_devices() {
  std::vector<Description> descriptions;
  for (Slot& slot : slots()) descriptions.push_back(slot.description());
  return descriptions;
}

std::shared_ptr<DeviceMemory> allocate(int device, Index bytes, bool zeroed) {
  std::shared_ptr<Buffer> buffer;
  slots().at(device).use([&](Device& open) {
    buffer = open.pool.take(bytes);
    if (zeroed) {
      open.queue.append(0).buffer.fillBuffer(buffer->allocation->buffer(), buffer->offset,
                                             buffer->bytes, 0);
    }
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

void run(int device, Problem& problem) {
  Slot& slot = slots().at(device);
  if (problem.is_empty()) return;
  const Plan plan = plan_for(slot, problem);
  slot.use([&](Device& open) { execute(open, problem, plan); });
}

Explanation explain(int device, Problem& problem) {
  Slot& slot = slots().at(device);
  if (problem.is_empty()) return {"empty", {0, 0, 0}, {0, 0, 0}};
  const Plan plan = plan_for(slot, problem);
  const DType element = plan.family == Family::Coopmat ? plan.element() : problem.accumulator;
  Explanation explanation{
      .kernel = std::string(name_of(plan.family)) + "_" + name_of(element) +
                (plan.limbs == 2 ? "_split" : ""),
      .tile = {plan.tile.m, plan.tile.n, plan.tile.k},
      .block = {plan.block[kM], plan.block[kN], lesser(plan.block[kK], plan.dispatch_depth())},
      .slices = plan.slices,
      .threads = plan.threads,
      .transposed = plan.transposed,
  };
  for (const Role role : kRoles) {
    const std::string name = argument_name(role, plan.transposed);
    if (plan.realigns[role]) explanation.copies.push_back(name + ": realigned block by block");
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
      const double seconds = estimate_seconds(problem, slots()[device].description());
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

void set_overrides(const Overrides& chosen) { overrides = chosen; }

void replace_description(int device, const Description& description) {
  slots().at(device).description() = description;
}

Index held_bytes(int device) {
  Index bytes = 0;
  slots().at(device).use([&](Device& open) { bytes = open.pool.held_bytes(); });
  return bytes;
}

}  // namespace tilegemm::vulkan

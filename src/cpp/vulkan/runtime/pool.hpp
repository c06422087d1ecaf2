// Device memory, kept for reuse because allocating it costs far more than a small product.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/problem.hpp"
#include "vulkan/runtime/adapter.hpp"
#include "vulkan/runtime/allocation.hpp"

namespace tilegemm::vulkan {

struct Buffer : DeviceMemory {
  std::shared_ptr<Allocation> allocation;
  Index offset = 0;
  Index bytes = 0;

  static const Buffer& of(const DeviceMemory* memory) {
    return *static_cast<const Buffer*>(memory);
  }
};

// A buffer may be handed out again while work on it is still queued: the queue runs in order, with
// a barrier before each command. Only giving memory back to the driver has to wait.
class Pool {
 public:
  Pool(const Adapter& adapter, int index, vk::Device device, std::function<void()> wait_until_idle)
      : adapter_(adapter),
        index_(index),
        device_(device),
        wait_until_idle_(std::move(wait_until_idle)) {}

  // The buffer may be dropped on any thread, with no lock held.
  std::shared_ptr<Buffer> take(Index bytes);

  // May be asked on any thread.
  [[nodiscard]] bool is_cache_too_large() const {
    return cached_bytes_ > lesser(adapter_.gpu.memory_bytes / 4, 2048 * kMiB);
  }

  // Gives the cache back to the driver if it is too large.
  void limit_cache() {
    if (is_cache_too_large()) release_cache();
  }

  [[nodiscard]] Index held_bytes() const { return held_bytes_; }

 private:
  std::unique_ptr<Buffer> take_cached(Index size);
  void give_back(Buffer* buffer);
  bool try_grow(Index size);
  void release_cache();

  const Adapter& adapter_;
  int index_;
  vk::Device device_;
  std::function<void()> wait_until_idle_;
  Index held_bytes_ = 0;
  Index allocations_ = 2;  // It starts with the device's own: for transfers, and for arguments.

  std::mutex mutex_;  // For the members below.
  std::map<Index, std::vector<std::unique_ptr<Buffer>>> cache_;
  std::atomic<Index> cached_bytes_{0};
};

}  // namespace tilegemm::vulkan

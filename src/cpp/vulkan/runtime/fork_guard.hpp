// A driver's threads and handles do not survive fork(), so a child must leave them alone.
#pragma once

#include "core/errors.hpp"
#include "core/fork.hpp"

namespace tilegemm::vulkan {

inline bool inherited_by_fork = false;

// To be called before the driver is first touched.
inline void watch_for_fork() {
  [[maybe_unused]] static const bool kWatching = in_forked_child([] { inherited_by_fork = true; });
}

inline void refuse_after_fork() {
  if (!inherited_by_fork) return;
  throw DeviceError(
      "this process was forked from one that had opened Vulkan, so it cannot use a GPU; "
      "start workers with multiprocessing's 'spawn' or 'forkserver' method, or use device='cpu'");
}

}  // namespace tilegemm::vulkan

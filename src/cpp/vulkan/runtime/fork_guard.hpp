// A driver's threads and handles do not survive fork(), so a child must leave them alone.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "core/errors.hpp"
#include "core/fork.hpp"

namespace tilegemm::vulkan {

inline bool inherited_by_fork = false;

inline void disown_driver() {
  inherited_by_fork = true;
#ifdef __GLIBC__
  // The driver's exit handlers would close the device that the parent is still using.
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
#endif
}

// To be called before the driver is first touched.
inline void watch_for_fork() {
  [[maybe_unused]] static const bool kWatching = in_forked_child(disown_driver);
}

inline void refuse_after_fork() {
  if (!inherited_by_fork) return;
  throw DeviceError(
      "this process was forked from one that had opened Vulkan, so it cannot use a GPU; "
      "start workers with multiprocessing's 'spawn' or 'forkserver' method, or use device='cpu'");
}

}  // namespace tilegemm::vulkan

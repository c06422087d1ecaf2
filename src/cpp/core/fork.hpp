// Repairs state that does not survive fork().
#pragma once

#include <atomic>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace tilegemm {

// Arranges for `repair` to run in every child. Returns whether the platform forks.
inline bool in_forked_child([[maybe_unused]] void (*repair)()) noexcept {
#ifdef _WIN32
  return false;
#else
  return pthread_atfork(nullptr, nullptr, repair) == 0;
#endif
}

// Tells whether this process is a child of the one in which it was made. A signal handler may fork
// in the middle of a call, and the child then has none of the threads that the call waits for.
class ForkWatch {
 public:
  [[nodiscard]] bool has_forked() const { return generation_ != start_; }

 private:
  static inline std::atomic<int> generation_{0};
  static inline const bool kIsCounting = in_forked_child([] { ++generation_; });

  int start_ = generation_;
};

}  // namespace tilegemm

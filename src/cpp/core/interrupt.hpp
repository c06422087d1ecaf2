// Lets Ctrl-C stop long native work.
#pragma once

#include <chrono>

#include "core/errors.hpp"
#include "core/fork.hpp"

namespace tilegemm {

// Runs the interpreter's signal handlers and says whether one raised. Set once, on import.
inline bool (*signal_raised)() = nullptr;

// Used on the thread that made the call. Asking costs the interpreter's lock, so it is done rarely.
class InterruptPoller {
 public:
  static constexpr std::chrono::milliseconds kPeriod{100};

  void poll() {
    const auto now = std::chrono::steady_clock::now();
    if (due_ == std::chrono::steady_clock::time_point{}) due_ = now + kPeriod;
    if (now < due_) return;
    const ForkWatch watch;
    if (signal_raised != nullptr && signal_raised()) throw Interrupted();
    if (watch.has_forked()) throw ForkedDuringCall();
    due_ = std::chrono::steady_clock::now() + kPeriod;
  }

 private:
  std::chrono::steady_clock::time_point due_;
};

}  // namespace tilegemm

// Waiting for another thread without going to sleep.
#pragma once

#include <chrono>
#include <thread>

namespace tilegemm {

// Waking a sleeping thread takes as long as a 256^3 product, so threads wait awake for a while.
// They soon start to yield, which keeps more threads than cores from starving each other.
// Returns false once it is time to give up.
template <class Ready>
bool spin_until(const Ready& ready) {
  constexpr std::chrono::microseconds kBusy{20};
  constexpr std::chrono::milliseconds kAwake{1};
  if (ready()) return true;
  const auto start = std::chrono::steady_clock::now();
  while (!ready()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kAwake) return false;
    if (waited > kBusy) std::this_thread::yield();
  }
  return true;
}

}  // namespace tilegemm

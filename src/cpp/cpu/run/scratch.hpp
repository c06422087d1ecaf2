// Working memory for one thread's share of a product.
#pragma once

#include "core/thread_storage.hpp"

namespace tilegemm::cpu {

// Each thread keeps its last buffer, up to this size, so that most calls allocate nothing.
inline constexpr Index kThreadScratchBytes = 4 * kMiB;

// A buffer belongs to its Scratch alone, so a signal handler may start a product inside another.
class Scratch {
 public:
  explicit Scratch(Index bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // The next `bytes` of the buffer, on a cache line. Count each piece with `footprint`.
  std::byte* take(Index bytes) {
    std::byte* piece = buffer_.data.get() + used_;
    used_ += footprint(bytes);
    return piece;
  }

  static constexpr Index footprint(Index bytes) { return round_up(bytes, kCacheLine); }

 private:
  AlignedBuffer buffer_;
  Index used_ = 0;
};

}  // namespace tilegemm::cpu

// Fetches the memory that comes next in equal shares, one before each tile, so that it arrives
// while the multipliers are busy.
#pragma once

#include "cpu/kernel.hpp"

namespace tilegemm::cpu {

template <class Isa>
class Prefetcher {
 public:
  TILEGEMM_INLINE Prefetcher(const Upcoming& upcoming, Index tiles) : left_(upcoming) {
    if (left_.runs > 0) share_ = ceil_div(left_.runs * ceil_div(left_.run_bytes, kCacheLine), tiles);
  }

  TILEGEMM_INLINE void fetch_share() {
    for (Index line = share_; line > 0 && left_.runs > 0; --line) {
      __builtin_prefetch(left_.data + offset_, 0, 2);
      offset_ += kCacheLine;
      if (offset_ < left_.run_bytes) continue;
      offset_ = 0;
      left_.data += left_.stride;
      --left_.runs;
    }
  }

 private:
  Upcoming left_;
  Index offset_ = 0;
  Index share_ = 0;
};

}  // namespace tilegemm::cpu

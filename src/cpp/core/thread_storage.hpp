// What each thread keeps from one call to the next.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#include "core/index.hpp"

namespace tilegemm {

struct AlignedBuffer {
  struct Free {
    std::size_t alignment;
    void operator()(std::byte* data) const { ::operator delete(data, std::align_val_t{alignment}); }
  };

  std::unique_ptr<std::byte, Free> data;
  Index bytes = 0;
};

inline AlignedBuffer& kept_buffer() {
  thread_local AlignedBuffer buffer;
  return buffer;
}

// A thread's first use of its variables, and its first exception, take memory. If there is none,
// the C library aborts the process. So a thread calls this before any work, and does none if it is
// false.
inline bool claim_thread_storage() {
  void* volatile room = std::malloc(4 * kKiB);
  if (room == nullptr) return false;
  std::free(room);
  kept_buffer();
  try {
    throw std::bad_alloc();
  } catch (const std::bad_alloc&) {
    return true;
  }
}

}  // namespace tilegemm

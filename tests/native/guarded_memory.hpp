// Memory that faults on the first byte read or written outside it, even by a masked instruction
// or by code that no sanitizer instruments.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "core/index.hpp"

namespace tilegemm::check {

// Pages are coarse, so only one end of the bytes touches a guard.
class GuardedMemory {
 public:
  GuardedMemory(Index bytes, bool guards_end) {
    const Index page = sysconf(_SC_PAGESIZE);
    const Index usable = round_up(bytes, page);
    mapped_bytes_ = usable + 2 * page;
    mapping_ = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    data_ = static_cast<std::byte*>(mapping_) + page;
    if (usable > 0) mprotect(data_, usable, PROT_READ | PROT_WRITE);
    if (guards_end) data_ += usable - bytes;
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(mapping_, mapped_bytes_); }

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  void* mapping_;
  Index mapped_bytes_;
  std::byte* data_;
};

}  // namespace tilegemm::check

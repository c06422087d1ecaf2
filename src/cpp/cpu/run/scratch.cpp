#include "cpu/run/scratch.hpp"

#include <new>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tilegemm::cpu {

Scratch::Scratch(Index bytes) {
  if (bytes == 0) return;
  if (kept_buffer().bytes >= bytes) {
    buffer_ = std::exchange(kept_buffer(), {});
    return;
  }
  if (bytes <= kThreadScratchBytes) kept_buffer() = {};
  // Packed blocks fill much of a physically indexed cache. On a huge page they spread evenly over
  // its sets, where small pages would collide at random.
  constexpr Index kHugePage = 2 * kMiB;
  const Index alignment = bytes >= kHugePage / 16 ? kHugePage : kCacheLine;
  const AlignedBuffer::Free deleter{static_cast<std::size_t>(alignment)};
  const Index size = round_up(bytes, alignment);
  void* data = ::operator new(size, std::align_val_t{deleter.alignment});
  buffer_ = {{static_cast<std::byte*>(data), deleter}, size};
#ifdef __linux__
  if (alignment == kHugePage) madvise(data, size, MADV_HUGEPAGE);
#endif
}

Scratch::~Scratch() {
  if (buffer_.bytes > 0 && buffer_.bytes <= kThreadScratchBytes &&
      buffer_.bytes > kept_buffer().bytes) {
    kept_buffer() = std::move(buffer_);
  }
}

}  // namespace tilegemm::cpu

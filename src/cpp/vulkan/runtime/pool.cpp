#include "vulkan/runtime/pool.hpp"

#include <bit>
#include <string>

#include "core/errors.hpp"
#include "vulkan/runtime/fork_guard.hpp"

namespace tilegemm::vulkan {
namespace {

// Small buffers are cut from slabs, since a device may allow only 4096 allocations.
constexpr Index kSlabBytes = kMiB;

// Sizes that wander from call to call still find a cached buffer, for at most an eighth more.
Index size_class(Index bytes) {
  const auto power =
      static_cast<Index>(std::bit_ceil<std::size_t>(greater(bytes, kBufferAlignment)));
  return power <= kSlabBytes / 4 ? power : round_up(bytes, lesser(power / 16, 32 * kMiB));
}

Index allocation_bytes(Index size) { return size <= kSlabBytes / 4 ? kSlabBytes : size; }

}  // namespace

std::shared_ptr<Buffer> Pool::take(Index bytes) {
  const Description& device = adapter_.gpu;
  const auto refuse = [&](const std::string& reason) {
    return MemoryError("cannot allocate " + std::to_string(bytes) + " bytes on " + device.name +
                       ": " + reason);
  };
  const Index largest = round_down(device.max_allocation, kBufferAlignment);
  if (bytes > largest) throw refuse("one array there holds at most " + std::to_string(largest));
  const Index size = lesser(size_class(bytes), largest);

  std::unique_ptr<Buffer> buffer = take_cached(size);
  if (!buffer) {
    limit_cache();
    if (!try_grow(size)) {
      release_cache();
      if (!try_grow(size)) {
        throw refuse("its memory is full, with " + std::to_string(held_bytes_) +
                     " bytes in use here, in " + std::to_string(allocations_) + " of at most " +
                     std::to_string(device.max_allocations) + " allocations");
      }
    }
    buffer = take_cached(size);
  }
  return {buffer.release(), [this](Buffer* dropped) { give_back(dropped); }};
}

std::unique_ptr<Buffer> Pool::take_cached(Index size) {
  const std::scoped_lock lock(mutex_);
  auto& buffers = cache_[size];
  if (buffers.empty()) return nullptr;
  std::unique_ptr<Buffer> buffer = std::move(buffers.back());
  buffers.pop_back();
  cached_bytes_ -= size;
  return buffer;
}

void Pool::give_back(Buffer* buffer) {
  if (inherited_by_fork) return;  // The memory is the parent's, and the lock may be held.
  const std::scoped_lock lock(mutex_);
  cache_[buffer->bytes].emplace_back(buffer);
  cached_bytes_ += buffer->bytes;
}

bool Pool::try_grow(Index size) {
  const Index bytes = allocation_bytes(size);
  // Some drivers would accept more than the heap holds, and then page or crash.
  if (held_bytes_ + bytes > adapter_.gpu.memory_bytes) return false;
  if (allocations_ >= adapter_.gpu.max_allocations) return false;
  std::shared_ptr<Allocation> allocation;
  try {
    allocation =
        std::make_shared<Allocation>(adapter_.handle, device_, bytes, Allocation::Place::Device);
  } catch (const vk::OutOfDeviceMemoryError&) {
    return false;
  } catch (const vk::OutOfHostMemoryError&) {
    return false;
  } catch (const vk::TooManyObjectsError&) {
    return false;
  }
  held_bytes_ += bytes;
  ++allocations_;
  for (Index offset = 0; offset < bytes; offset += size) {
    give_back(new Buffer{{index_}, allocation, offset, size});
  }
  return true;
}

void Pool::release_cache() {
  wait_until_idle_();
  const std::scoped_lock lock(mutex_);
  for (auto& [size, buffers] : cache_) {
    std::map<const Allocation*, Index> unused_bytes;
    for (const auto& buffer : buffers) unused_bytes[buffer->allocation.get()] += size;
    const auto released = static_cast<Index>(std::erase_if(buffers, [&](const auto& buffer) {
      return unused_bytes[buffer->allocation.get()] == buffer->allocation->bytes();
    }));
    held_bytes_ -= released * size;
    allocations_ -= released * size / allocation_bytes(size);
    cached_bytes_ -= released * size;
  }
}

}  // namespace tilegemm::vulkan

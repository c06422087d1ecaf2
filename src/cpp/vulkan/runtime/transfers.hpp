// Moves blocks between host matrices and device buffers, through a ring of mapped memory. The host
// fills or empties one part of the ring while the device works on another.
#pragma once

#include <deque>
#include <memory>

#include "vulkan/plan/view.hpp"
#include "vulkan/runtime/pool.hpp"
#include "vulkan/runtime/queue.hpp"

namespace tilegemm::vulkan {

class Transfers {
 public:
  Transfers(const Adapter& adapter, vk::Device device, Queue& queue)
      : adapter_(adapter), device_(device), queue_(queue) {}

  // `buffer` holds the block in the layout of `host.densified(size)`, and `size` is 1 wherever
  // `host` repeats. An upload is done with the host memory when it returns; a download writes it no
  // later than `finish_downloads`.
  void upload(const View& host, const Extents& size, Index line_length, const Buffer& buffer) {
    transfer(host, size, line_length, buffer, false);
  }
  void download(const Buffer& buffer, const View& host, const Extents& size) {
    transfer(host, size, host.dense_line_length(size), buffer, true);
  }

  void finish_downloads();
  // After a failure, when the host memory may be about to go away.
  void abandon_downloads();

 private:
  // Some whole lines of a block, or part of one line: a contiguous range on the device.
  struct Piece {
    View host;
    Extents size;
    Index first_line;
    Index lines;
    Index first_col;
    Index cols;
    Index pitch;

    [[nodiscard]] Index offset() const {
      return first_line * pitch + first_col * size_of(host.type);
    }
    [[nodiscard]] Index bytes() const { return (lines - 1) * pitch + cols * size_of(host.type); }
  };

  struct Use {
    Piece piece;
    Index ring_offset;
    Queue::Serial serial;
    bool is_download;
  };

  void transfer(const View& host, const Extents& size, Index line_length, const Buffer& buffer,
                bool is_download);
  Index reserve(Index bytes);
  void retire_oldest();
  void copy_on_host(const Use& use) const;

  const Adapter& adapter_;
  vk::Device device_;
  Queue& queue_;
  std::unique_ptr<Allocation> ring_;
  std::deque<Use> uses_;  // Oldest first.
};

}  // namespace tilegemm::vulkan

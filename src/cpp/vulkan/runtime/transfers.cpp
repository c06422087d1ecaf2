#include "vulkan/runtime/transfers.hpp"

#include <algorithm>

#include "core/strided_copy.hpp"
#include "core/thread_pool.hpp"

namespace tilegemm::vulkan {
namespace {

constexpr Index kPieceBytes = 8 * kMiB;
constexpr Index kRingBytes = 6 * kPieceBytes;
constexpr Index kTaskBytes = 256 * kKiB;
constexpr std::size_t kMaxUses = 1024;

}  // namespace

void Transfers::transfer(const View& host, const Extents& size, Index line_length,
                         const Buffer& buffer, bool is_download) {
  if (!ring_) {
    ring_ =
        std::make_unique<Allocation>(adapter_.handle, device_, kRingBytes, Allocation::Place::Host);
  }
  const Index lines = items_in(size) * size[host.major_axis()];
  const Index cols = size[host.minor_axis()];
  const Index pitch = line_length * size_of(host.type);
  const Index piece_lines = greater(kPieceBytes / pitch, 1);
  const Index piece_cols = lesser(cols, kPieceBytes / size_of(host.type));

  for (Index line = 0; line < lines; line += piece_lines) {
    for (Index col = 0; col < cols; col += piece_cols) {
      const Piece piece{
          host, size, line, lesser(piece_lines, lines - line), col, lesser(piece_cols, cols - col),
          pitch};
      Use use{piece, reserve(piece.bytes()), 0, is_download};
      if (!is_download) copy_on_host(use);

      const auto on_device = static_cast<vk::DeviceSize>(buffer.offset + piece.offset());
      const auto in_ring = static_cast<vk::DeviceSize>(use.ring_offset);
      const auto bytes = static_cast<vk::DeviceSize>(piece.bytes());
      use.serial =
          queue_.record(is_download ? copy_bytes(buffer.allocation->buffer(), ring_->buffer(),
                                                 {on_device, in_ring, bytes})
                                    : copy_bytes(ring_->buffer(), buffer.allocation->buffer(),
                                                 {in_ring, on_device, bytes}));
      uses_.push_back(use);
      if (piece.bytes() > kPieceBytes / 8) queue_.submit();
    }
  }
}

Index Transfers::reserve(Index bytes) {
  if (uses_.size() >= kMaxUses) retire_oldest();
  while (!uses_.empty()) {
    const Index head =
        round_up(uses_.back().ring_offset + uses_.back().piece.bytes(), kBufferAlignment);
    const Index tail = uses_.front().ring_offset;
    const bool has_wrapped = uses_.back().ring_offset < tail;
    if (head + bytes <= (has_wrapped ? tail : kRingBytes)) return head;
    if (!has_wrapped && bytes <= tail) return 0;
    retire_oldest();
  }
  return 0;
}

void Transfers::retire_oldest() {
  queue_.wait_for(uses_.front().serial);
  if (uses_.front().is_download) copy_on_host(uses_.front());
  uses_.pop_front();
}

void Transfers::finish_downloads() {
  if (uses_.empty() || !uses_.back().is_download) return;
  queue_.submit();
  while (!uses_.empty()) retire_oldest();
}

void Transfers::abandon_downloads() {
  for (Use& use : uses_) use.is_download = false;
}

void Transfers::copy_on_host(const Use& use) const {
  const Piece& piece = use.piece;
  const View& host = piece.host;
  const Index element = size_of(host.type);
  const Axis major = host.major_axis();
  const Axis minor = host.minor_axis();
  // Tasks are tall enough to use whole cache lines of a host matrix that runs the other way.
  const Index task_cols = lesser(piece.cols, kTaskBytes / element / lesser(piece.lines, 16));
  const Index task_lines = kTaskBytes / element / task_cols;
  const Index across = ceil_div(piece.cols, task_cols);

  run_parallel(ceil_div(piece.lines, task_lines) * across, thread_count(), [&](TaskSource& source) {
    for (Index task = 0; source.next(task);) {
      const Index col = task % across * task_cols;
      const Index end = lesser((task / across + 1) * task_lines, piece.lines);
      for (Index line = task / across * task_lines; line < end;) {
        const Index item = (piece.first_line + line) / piece.size[major];
        Extents start{item / piece.size[kInnerBatch], item % piece.size[kInnerBatch]};
        start[major] = (piece.first_line + line) % piece.size[major];
        start[minor] = piece.first_col + col;
        const Index lines = lesser(end - line, piece.size[major] - start[major]);
        const Matrix outside{host.at(start).address, host.strides[major], host.strides[minor],
                             host.type, host.swapped};
        const Matrix inside =
            Matrix::rows_at(ring_->mapped() + use.ring_offset, piece.pitch, host.type)
                .at(line, col);
        strided_copy(use.is_download ? inside : outside, use.is_download ? outside : inside, lines,
                     lesser(task_cols, piece.cols - col));
        line += lines;
      }
    }
  });
}

}  // namespace tilegemm::vulkan

// The loop over the blocks of an operation.
#pragma once

#include "vulkan/runtime/device.hpp"

namespace tilegemm::vulkan {

// Calls `run(first_item, start, size)` for each block of the result, and then ends the operation.
template <class Run>
void for_each_block(Device& device, Index items, const Extents& extents, const Extents& block,
                    const Run& run) {
  // M moves fastest, so that an uploaded block of `b` serves every block of `a`.
  const auto advance = [&](Extents& start) {
    for (const Axis axis : {kM, kN, kInnerBatch, kOuterBatch}) {
      start[axis] += block[axis];
      if (start[axis] < extents[axis]) return true;
      start[axis] = 0;
    }
    return false;
  };
  try {
    for (Index item = 0; item < items; item += items_in(extents)) {
      Extents start{};
      do {
        Extents size;
        for (const Axis axis : kAxes) size[axis] = lesser(block[axis], extents[axis] - start[axis]);
        run(item, start, size);
      } while (advance(start));
    }
    device.transfers.finish_downloads();
  } catch (...) {
    device.transfers.abandon_downloads();
    throw;
  }
  device.queue.submit_if_due();
}

}  // namespace tilegemm::vulkan

// An open device: everything that lasts from one call to the next.
#pragma once

#include "vulkan/runtime/pipelines.hpp"
#include "vulkan/runtime/pool.hpp"
#include "vulkan/runtime/queue.hpp"
#include "vulkan/runtime/transfers.hpp"

namespace tilegemm::vulkan {

struct Device {
  Device(const Adapter& opened, vk::Device logical)
      : adapter(opened),
        handle(logical),
        pipelines(adapter, handle),
        queue(handle, adapter.queue_family, pipelines.set_layout()),
        pool(adapter, handle, [this] { queue.wait_until_idle(); }),
        transfers(adapter, handle, queue),
        scalars(adapter.handle, handle, kBufferAlignment, Allocation::Place::Device) {}

  const Adapter& adapter;
  vk::Device handle;
  Pipelines pipelines;
  Queue queue;
  Pool pool;
  Transfers transfers;

  // Holds alpha and beta, and stands in for any binding that a dispatch does not use.
  Allocation scalars;
  std::array<std::byte, 32> scalar_values{};
  bool scalars_are_set = false;
};

}  // namespace tilegemm::vulkan

// An open device: everything that lasts from one call to the next.
#pragma once

#include <optional>

#include "vulkan/runtime/pipelines.hpp"
#include "vulkan/runtime/pool.hpp"
#include "vulkan/runtime/queue.hpp"
#include "vulkan/runtime/transfers.hpp"

namespace tilegemm::vulkan {

struct Device {
  Device(const Adapter& opened, int index, vk::Device logical)
      : adapter(opened),
        handle(logical),
        pipelines(adapter, handle),
        queue(adapter, handle, pipelines.set_layout()),
        pool(adapter, index, handle, [this] { queue.wait_until_idle(); }),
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
  std::optional<std::array<decltype(Scalar::bytes), 2>> scalar_values;
};

// Queues one run of a shader (dispatch.cpp).
void record(Device& device, const Dispatch& dispatch, const Buffer* partial_sums = nullptr);
// Queues a change of alpha and beta, unless they are as before.
void set_scalars(Device& device, const Epilogue& epilogue);

// These run a whole operation, block by block (executor.cpp).
void execute(Device& device, const Problem& problem, const Plan& plan);
void execute(Device& device, const Copy& copy, const Extents& block, DType through);

}  // namespace tilegemm::vulkan

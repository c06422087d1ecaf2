// An open device: everything that lasts from one call to the next.
#pragma once

#include "vulkan/backend.hpp"
#include "vulkan/runtime/pipelines.hpp"
#include "vulkan/runtime/pool.hpp"
#include "vulkan/runtime/queue.hpp"
#include "vulkan/runtime/transfers.hpp"

namespace tilegemm::vulkan {

// The arguments that do not fit in the push constants.
struct Extras {
  decltype(Scalar::bytes) alpha;
  decltype(Scalar::bytes) beta;
  ExtraLayouts layouts;
};

struct Device {
  Device(const Adapter& opened, int index, vk::Device logical)
      : adapter(opened),
        handle(logical),
        pipelines(adapter, handle),
        queue(adapter, handle, pipelines.set_layout()),
        pool(adapter, index, handle, [this] { queue.wait_until_idle(); }),
        transfers(adapter, handle, queue),
        extras_buffer(adapter.handle, handle, kBufferAlignment, Allocation::Place::Device) {}

  // A software device would take the compiler's time from its own cores.
  [[nodiscard]] Compiling compiling() const {
    const bool is_software = adapter.gpu.kind == "software";
    return forced_compiling.value_or(is_software ? Compiling::AtOnce : Compiling::InBackground);
  }

  const Adapter& adapter;
  vk::Device handle;
  Pipelines pipelines;
  Queue queue;
  Pool pool;
  Transfers transfers;

  // The buffer also stands in for any binding that a dispatch does not use.
  Allocation extras_buffer;
  Extras extras{};  // What the buffer will hold once the queue has run.
  bool has_written_extras = false;
};

// Queues one run of a shader (dispatch.cpp).
void record(Device& device, const Dispatch& dispatch, const Buffer* partial_sums = nullptr);
// Queues a change of alpha and beta, unless they are as before.
void set_scalars(Device& device, const Epilogue& epilogue);

std::optional<LaneLayout> probe_lane_layout(Device& device, const Fragment& fragment);

// These run a whole operation, block by block (executor.cpp and layers.cpp).
void execute(Device& device, const Problem& problem, const Plan& plan);
void execute(Device& device, const Copy& copy, const Extents& block, DType through);
void execute_take(Device& device, const Take& take);
void execute_attention(Device& device, const Attention& attention);
void execute_rows(Device& device, const RowWork& work);

}  // namespace tilegemm::vulkan

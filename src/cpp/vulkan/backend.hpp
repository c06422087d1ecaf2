// The Vulkan back end, as the Python layer sees it. Devices are named by their place in the list.
// Calls that take a device may wait for it, so they must be made without the interpreter's lock.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/explanation.hpp"
#include "core/problem.hpp"
#include "vulkan/plan/plan.hpp"

namespace tilegemm::vulkan {

// Best first. Throws DeviceError, with the reason, if there is none.
std::vector<Description> describe_devices();

std::shared_ptr<DeviceMemory> allocate(int device, Index bytes, bool zeroed);

// For whoever drops an allocation: whether the device now keeps more freed memory than it should.
// Releasing it waits for the queued work.
bool should_release_memory(int device) noexcept;
void release_memory(int device);

// Queues a product or a copy. Matrices on the host are done with when it returns.
void run(int device, Problem& problem);

Explanation explain(int device, Problem& problem);

// The device that the cost model expects to beat `cpu_seconds`, or -1.
int faster_device(const Problem& problem, double cpu_seconds);

// Waits for every device that has been used.
void synchronize();

// Not to be called during a product.
void set_overrides(const Overrides& overrides);

// For tests. A device is then planned for, and its memory capped, as `description` says.
void replace_description(int device, const Description& description);
// For tests: the bytes that the device's pool holds, in use or cached.
Index held_bytes(int device);
// For tests: makes the driver fail the next `count` calls of "allocate" or "submit".
void inject_fault(const std::string& call, int count);

}  // namespace tilegemm::vulkan

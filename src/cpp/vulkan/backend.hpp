// The Vulkan back end, as api/ sees it. Devices are named by their place in the list. No problem or
// copy may be empty. Calls that take a device may wait for it.
#pragma once

#include <memory>
#include <optional>

#include "core/explanation.hpp"
#include "core/layers.hpp"
#include "vulkan/plan/tuning.hpp"

namespace tilegemm::vulkan {

// Best first. Throws DeviceError, with the reason, if there is none.
std::vector<Description> describe_devices();

std::shared_ptr<DeviceMemory> allocate(int device, Index bytes, bool zeroed);

// For whoever drops an allocation: whether the device now keeps more freed memory than it should.
// Releasing it waits for the queued work.
bool should_release_memory(int device) noexcept;
void release_memory(int device);

// These queue the work. Matrices on the host are done with when they return.
// `multiply` is true if it has computed only one triangle, and left `problem.mirror()` to the
// caller.
[[nodiscard]] bool multiply(int device, Problem& problem);
void copy(int device, const Copy& copy);
void take(int device, const Take& take);

// These take only matrices on the device, whose rows span at most `longest_row` bytes.
void attend(int device, const Attention& attention);
void transform_rows(int device, const RowWork& work);
Index longest_row(int device);

Explanation explain(int device, Problem& problem);

// The device that the cost model expects to beat `cpu_seconds`, or -1.
int faster_device(const Problem& problem, double cpu_seconds);

// Waits for every device that has been used.
void synchronize();

// Compiled shaders outlast the process as bytes, under a name for the device and its driver. The
// caller stores them, and sets this to a function that gives back any that it has. That returns -1
// if it was interrupted.
inline int (*read_stored_pipelines)(const std::string& name, std::string& bytes) = nullptr;
// Waits for shaders that are being compiled, and gives the names and bytes that have changed.
std::vector<std::pair<std::string, std::string>> finish_pipelines();

// When a shader that is special to some shapes is compiled. Until then a general one serves.
enum class Compiling : std::uint8_t { AtOnce, InBackground, Never };
inline std::optional<Compiling> forced_compiling;  // For tests and timing.

// For the devices with this identity, whether or not they have been found yet. It replaces any
// earlier tuning. Not for use during a product.
void tune(const std::string& identity, const Tuning& tuning);
Tuning tuning_in_use(int device);

// Takes the choice of family, and perhaps of tile, from the planner. Not for use during a product.
void force(const std::string& family, std::optional<Tile> tile);

// For tests. A device is then planned for, and its memory capped, as `description` says.
void replace_description(int device, const Description& description);
// For tests: the bytes that the device's pool holds, in use or cached.
Index held_bytes(int device);
// For tests: makes the driver fail the next `count` calls of "allocate" or "submit".
void inject_fault(const std::string& call, int count);

}  // namespace tilegemm::vulkan

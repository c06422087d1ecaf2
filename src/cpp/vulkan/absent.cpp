// The back end in a build without Vulkan: there are never any devices.
#include "core/errors.hpp"
#include "vulkan/backend.hpp"

namespace tilegemm::vulkan {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError(
      "this tilegemm was built with TILEGEMM_VULKAN=OFF; reinstall it without that option");
}

}  // namespace

std::vector<Description> describe_devices() { refuse(); }
std::shared_ptr<DeviceMemory> allocate(int /*device*/, Index /*bytes*/, bool /*zeroed*/) {
  refuse();
}
bool should_release_memory(int /*device*/) noexcept { return false; }
void release_memory(int /*device*/) {}
bool multiply(int /*device*/, Problem& /*problem*/) { refuse(); }
void copy(int /*device*/, const Copy& /*copy*/) { refuse(); }
Explanation explain(int /*device*/, Problem& /*problem*/) { refuse(); }
int faster_device(const Problem& /*problem*/, double /*cpu_seconds*/) { return -1; }
void take(int /*device*/, const Take& /*take*/) { refuse(); }
void attend(int /*device*/, const Attention& /*attention*/) { refuse(); }
void transform_rows(int /*device*/, const RowWork& /*work*/) { refuse(); }
Index longest_row(int /*device*/) { refuse(); }
std::vector<std::pair<std::string, std::string>> finish_pipelines() { return {}; }
void tune(const std::string& /*identity*/, const Tuning& /*tuning*/) {}
Tuning tuning_in_use(int /*device*/) { refuse(); }
void synchronize() {}
void force(const std::string& /*family*/, std::optional<Tile> /*tile*/) {}
void replace_description(int /*device*/, const Description& /*description*/) { refuse(); }
Index held_bytes(int /*device*/) { refuse(); }
void inject_fault(const std::string& /*call*/, int /*count*/) { refuse(); }

}  // namespace tilegemm::vulkan

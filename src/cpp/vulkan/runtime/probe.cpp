// Asks the driver where its matrix units keep each element.
#include "vulkan/runtime/resident.hpp"

namespace tilegemm::vulkan {

std::optional<LaneLayout> probe_lane_layout(Device& device, const Fragment& fragment) {
  const Gpu& gpu = device.adapter.gpu;
  if (std::max({fragment.m, fragment.n, fragment.k}) > 16) return std::nullopt;
  const auto otherwise = choose_lane_layout(fragment, device.adapter.min_subgroup_size);
  // A driver that has several sizes of subgroup may give each shader another, and another layout.
  if (device.adapter.min_subgroup_size != gpu.max_subgroup_size) return otherwise;
  std::vector<uint> report(gpu.max_subgroup_size * (PROBED_PLACES + 1));
  View host{kM, kN, reinterpret_cast<Index>(report.data()), DType::U32};
  host.strides[kN] = sizeof(uint);
  const Extents size{1, 1, 1, std::ssize(report), 0};
  Resident resident(device, host, size);
  const View target = resident.write(host, size);

  Dispatch dispatch{{"probe", static_cast<DType>(fragment.element), DType::F32},
                    kDefaultConstants,
                    size,
                    {1, 1, 1}};
  dispatch.views[kOut] = &target;
  dispatch.constants[THREADS] = gpu.max_subgroup_size;
  std::ranges::copy(std::array{fragment.m, fragment.n, fragment.k},
                    &dispatch.constants[FRAGMENT_M]);
  try {
    record(device, dispatch);
    resident.write_back();
    device.transfers.finish_downloads();
  } catch (...) {
    device.transfers.abandon_downloads();
    throw;
  }
  const auto alike = std::span(report).last(gpu.max_subgroup_size);
  auto found = find_lane_layout(fragment, std::span(report).first(report.size() - alike.size()));
  if (!found) found = otherwise;
  if (found) found->sums = std::ranges::min(alike);
  return found;
}

}  // namespace tilegemm::vulkan

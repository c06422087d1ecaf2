#include "vulkan/runtime/adapter.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/dtype.hpp"
#include "core/errors.hpp"
#include "vulkan/plan/plan.hpp"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace tilegemm::vulkan {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

bool lists(const std::vector<vk::ExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const auto& entry) { return name == entry.extensionName.data(); });
}

template <class T>
T properties_of(vk::PhysicalDevice handle) {
  return handle.getProperties2<vk::PhysicalDeviceProperties2, T>().template get<T>();
}

template <class T>
T features_of(vk::PhysicalDevice handle) {
  return handle.getFeatures2<vk::PhysicalDeviceFeatures2, T>().template get<T>();
}

vk::Instance open_instance() {
  try {
    // Never closed: drivers keep threads that outlive static destructors.
    static const auto* loader = new vk::detail::DynamicLoader;
    VULKAN_HPP_DEFAULT_DISPATCHER.init(*loader);
  } catch (const std::runtime_error&) {
    throw DeviceError(
        "the Vulkan loader is not installed; install your GPU's driver and the loader (libvulkan1 "
        "on Debian and Ubuntu)");
  }
  const vk::ApplicationInfo application("tilegemm", 0, "tilegemm", 0, VK_API_VERSION_1_3);
  vk::InstanceCreateInfo info({}, &application);
  // MoltenVK is listed only for those who ask.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (lists(vk::enumerateInstanceExtensionProperties(), portability)) {
    info.setFlags(vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR)
        .setPEnabledExtensionNames(portability);
  }
  const vk::Instance instance = vk::createInstance(info);
  VULKAN_HPP_DEFAULT_DISPATCHER.init(instance);
  return instance;
}

std::optional<DType> element_type(const vk::CooperativeMatrixPropertiesKHR& shape) {
  using enum vk::ComponentTypeKHR;
  if (shape.AType != shape.BType || shape.CType != shape.ResultType) return std::nullopt;
  if (shape.AType == eFloat16 && shape.CType == eFloat32) return DType::F16;
  if (shape.AType == eBfloat16 && shape.CType == eFloat32) return DType::BF16;
  if (shape.AType == eSint8 && shape.CType == eSint32) return DType::I8;
  if (shape.AType == eUint8 && shape.CType == eUint32) return DType::U8;
  return std::nullopt;
}

void find_fragments(const std::vector<vk::ExtensionProperties>& offered, Adapter& adapter) {
  const vk::PhysicalDevice handle = adapter.handle;
  if (handle.getProperties().apiVersion < VK_API_VERSION_1_3 ||
      !lists(offered, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) {
    return;
  }
  const auto features = features_of<vk::PhysicalDeviceVulkan12Features>(handle);
  if (features_of<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>(handle).cooperativeMatrix ==
          vk::False ||
      features.shaderFloat16 == vk::False || features.shaderInt8 == vk::False ||
      handle.getFeatures().shaderInt16 == vk::False ||
      features_of<vk::PhysicalDevice16BitStorageFeatures>(handle).storageBuffer16BitAccess ==
          vk::False ||
      !(properties_of<vk::PhysicalDeviceSubgroupProperties>(handle).supportedOperations &
        vk::SubgroupFeatureFlagBits::eVote) ||
      std::ranges::count(adapter.float_controls.rounds_to_nearest, 16U) == 0) {
    return;
  }
  const bool has_bfloat16 = lists(offered, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME) &&
                            features_of<vk::PhysicalDeviceShaderBfloat16FeaturesKHR>(handle)
                                    .shaderBFloat16CooperativeMatrix == vk::True;

  std::vector<Fragment>& fragments = adapter.gpu.fragments;
  for (const auto& shape : handle.getCooperativeMatrixPropertiesKHR()) {
    const std::optional<DType> element = element_type(shape);
    const auto is_usable = [](std::uint32_t side) { return side % 8 == 0 && side <= 32; };
    if (!element || (element == DType::BF16 && !has_bfloat16) ||
        shape.scope != vk::ScopeKHR::eSubgroup || shape.saturatingAccumulation == vk::True ||
        !is_usable(shape.MSize) || !is_usable(shape.NSize) || !is_usable(shape.KSize)) {
      continue;
    }
    fragments.push_back({static_cast<int>(*element), shape.MSize, shape.NSize, shape.KSize});
  }
  // The planner takes the first shape for each type.
  std::ranges::stable_sort(fragments, {},
                           [](const Fragment& shape) { return -shape.m * shape.n * shape.k; });
  if (fragments.empty()) return;
  adapter.extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (has_bfloat16) adapter.extensions.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  const auto sizes = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(handle);
  adapter.gpu.max_subgroup_size = sizes.maxSubgroupSize;
  adapter.min_subgroup_size = sizes.minSubgroupSize;
}

// The widths for which a mode may be set, given those that offer it. Some drivers can set it for
// several widths only together.
std::vector<std::uint32_t> usable_widths(vk::ShaderFloatControlsIndependence independence,
                                         vk::Bool32 has_16, vk::Bool32 has_32, vk::Bool32 has_64) {
  using enum vk::ShaderFloatControlsIndependence;
  if (independence != eAll) has_16 = has_64 = has_16 & has_64;
  if (independence == eNone) has_16 = has_32 = has_64 = has_16 & has_32;
  std::vector<std::uint32_t> widths;
  if (has_16 == vk::True) widths.push_back(16);
  if (has_32 == vk::True) widths.push_back(32);
  if (has_64 == vk::True) widths.push_back(64);
  return widths;
}

void find_float_controls(const std::vector<vk::ExtensionProperties>& offered, Adapter& adapter) {
  if (!lists(offered, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) return;
  adapter.extensions.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  const auto has = properties_of<vk::PhysicalDeviceFloatControlsProperties>(adapter.handle);
  adapter.float_controls = {
      usable_widths(
          vk::ShaderFloatControlsIndependence::eAll, has.shaderSignedZeroInfNanPreserveFloat16,
          has.shaderSignedZeroInfNanPreserveFloat32, has.shaderSignedZeroInfNanPreserveFloat64),
      usable_widths(has.roundingModeIndependence, has.shaderRoundingModeRTEFloat16,
                    has.shaderRoundingModeRTEFloat32, has.shaderRoundingModeRTEFloat64),
      usable_widths(has.denormBehaviorIndependence, has.shaderDenormPreserveFloat16,
                    has.shaderDenormPreserveFloat32, has.shaderDenormPreserveFloat64)};
}

void find_newer_float_controls(const std::vector<vk::ExtensionProperties>& offered,
                               Adapter& adapter) {
  const auto preserves = [&](std::uint32_t width) {
    return std::ranges::count(adapter.float_controls.preserves_special_values, width) > 0;
  };
  if (!lists(offered, VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME) || !preserves(16) ||
      !preserves(32) || (adapter.gpu.has_float64 && !preserves(64))) {
    return;
  }
  adapter.extensions.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME);
  adapter.float_controls.covers_every_instruction = true;
}

// In order of preference.
constexpr std::array kKinds{"discrete", "integrated", "virtual", "software"};

const char* kind_of(vk::PhysicalDeviceType type) {
  switch (type) {
    case vk::PhysicalDeviceType::eDiscreteGpu: return kKinds[0];
    case vk::PhysicalDeviceType::eIntegratedGpu: return kKinds[1];
    case vk::PhysicalDeviceType::eCpu: return kKinds[3];
    default: return kKinds[2];
  }
}

// Core Vulkan does not say, so devices that do not either get a typical figure.
Index count_compute_units(const std::vector<vk::ExtensionProperties>& offered,
                          const Adapter& adapter, const Architecture& architecture) {
  Index reported = 0;
  if (lists(offered, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    reported =
        properties_of<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(adapter.handle).shaderSMCount;
  } else if (lists(offered, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    reported = properties_of<vk::PhysicalDeviceShaderCoreProperties2AMD>(adapter.handle)
                   .activeComputeUnitCount;
  }
  if (reported > 0) return reported;
  return adapter.gpu.kind == "discrete" ? architecture.discrete_units
                                        : architecture.integrated_units;
}

// A property that the driver lacks reads as zero.
template <class T>
T optional_properties_of(vk::PhysicalDevice handle,
                         const std::vector<vk::ExtensionProperties>& offered, const char* extension,
                         std::uint32_t core_version) {
  const bool has_it =
      handle.getProperties().apiVersion >= core_version || lists(offered, extension);
  return has_it ? properties_of<T>(handle) : T{};
}

Traits traits_of(vk::PhysicalDevice handle, const std::vector<vk::ExtensionProperties>& offered,
                 vk::DriverId driver) {
  const auto sizes = optional_properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(
      handle, offered, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3);
  const auto dots = optional_properties_of<vk::PhysicalDeviceShaderIntegerDotProductProperties>(
      handle, offered, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, VK_API_VERSION_1_3);
  return {handle.getProperties().vendorID,
          driver == vk::DriverId::eAmdProprietary || driver == vk::DriverId::eAmdOpenSource,
          sizes.minSubgroupSize, dots.integerDotProduct4x8BitPackedSignedAccelerated == vk::True,
          dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated == vk::True};
}

Index largest_allocation(vk::PhysicalDevice handle,
                         const std::vector<vk::ExtensionProperties>& offered) {
  const vk::DeviceSize memory =
      properties_of<vk::PhysicalDeviceMaintenance3Properties>(handle).maxMemoryAllocationSize;
  const vk::DeviceSize buffer =
      optional_properties_of<vk::PhysicalDeviceMaintenance4Properties>(
          handle, offered, VK_KHR_MAINTENANCE_4_EXTENSION_NAME, VK_API_VERSION_1_3)
          .maxBufferSize;
  return static_cast<Index>(
      std::min({memory, buffer != 0 ? buffer : memory, vk::DeviceSize{1} << 62}));
}

Index largest_device_heap(vk::PhysicalDevice handle) {
  const vk::PhysicalDeviceMemoryProperties memory = handle.getMemoryProperties();
  Index largest = 0;
  for (std::uint32_t i = 0; i < memory.memoryHeapCount; ++i) {
    if (memory.memoryHeaps[i].flags & vk::MemoryHeapFlagBits::eDeviceLocal) {
      largest = greater(largest, static_cast<Index>(memory.memoryHeaps[i].size));
    }
  }
  return largest;
}

std::optional<Adapter> examine(vk::PhysicalDevice handle) {
  const vk::PhysicalDeviceProperties properties = handle.getProperties();
  const std::vector<vk::QueueFamilyProperties> families = handle.getQueueFamilyProperties();
  const auto computes = std::ranges::find_if(families, [](const auto& family) {
    return family.queueFlags & vk::QueueFlagBits::eCompute ? true : false;
  });
  const vk::PhysicalDeviceLimits& limits = properties.limits;
  if (properties.apiVersion < VK_API_VERSION_1_1 || computes == families.end() ||
      limits.maxPerStageDescriptorStorageBuffers < BINDING_COUNT) {
    return std::nullopt;
  }

  const std::vector<vk::ExtensionProperties> offered = handle.enumerateDeviceExtensionProperties();
  const auto driver = optional_properties_of<vk::PhysicalDeviceDriverProperties>(
      handle, offered, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, VK_API_VERSION_1_2);
  const Architecture& architecture = architecture_of(traits_of(handle, offered, driver.driverID));
  const vk::PhysicalDeviceFeatures features = handle.getFeatures();
  const Index memory_bytes = largest_device_heap(handle);
  Adapter adapter{handle, static_cast<std::uint32_t>(computes - families.begin())};
  adapter.gpu = Gpu({
      .name = properties.deviceName,
      .kind = kind_of(properties.deviceType),
      .max_subgroup_size = properties_of<vk::PhysicalDeviceSubgroupProperties>(handle).subgroupSize,
      .max_threads =
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .max_workgroups_x = limits.maxComputeWorkGroupCount[0],
      .max_workgroups_yz =
          std::min(limits.maxComputeWorkGroupCount[1], limits.maxComputeWorkGroupCount[2]),
      .buffer_range = limits.maxStorageBufferRange,
      .max_allocation = lesser(largest_allocation(handle, offered), memory_bytes),
      .memory_bytes = memory_bytes,
      .has_float64 = features.shaderFloat64 == vk::True,
      .has_int64 = features.shaderInt64 == vk::True,
      .max_allocations = limits.maxMemoryAllocationCount,
      .architecture = std::string(architecture.name),
      .driver = std::string(driver.driverName.data()) + " " + driver.driverInfo.data(),
      .identity = std::to_string(properties.vendorID) + "-" + std::to_string(properties.deviceID) +
                  "-" + std::to_string(static_cast<int>(driver.driverID)) + "-" +
                  std::to_string(properties.driverVersion),
  });
  adapter.gpu.compute_units = count_compute_units(offered, adapter, architecture);
  if (lists(offered, kPortabilitySubset)) adapter.extensions.push_back(kPortabilitySubset);
  find_float_controls(offered, adapter);
  if (!architecture.preserves_in_every_instruction) find_newer_float_controls(offered, adapter);
  if (architecture.trusts_matrix_units) find_fragments(offered, adapter);
  return adapter;
}

}  // namespace

std::vector<Adapter> find_adapters() {
  std::vector<Adapter> adapters;
  std::string reason = "no device has Vulkan 1.1 and 9 storage buffers to a shader";
  try {
    for (const vk::PhysicalDevice handle : open_instance().enumeratePhysicalDevices()) {
      if (std::optional<Adapter> adapter = examine(handle)) adapters.push_back(*adapter);
    }
  } catch (const vk::SystemError& error) {
    reason = error.what();
  }
  if (adapters.empty()) {
    throw DeviceError("no Vulkan driver works here (" + reason +
                      "); install your GPU's Vulkan driver, or use device='cpu'");
  }
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) {
    return std::ranges::find(kKinds, adapter.gpu.kind);
  });
  return adapters;
}

vk::Device open_device(const Adapter& adapter) {
  const auto enables = [&](std::string_view name) {
    return std::ranges::count(adapter.extensions, name) > 0;
  };
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue({}, adapter.queue_family, 1, &priority);
  vk::PhysicalDeviceFeatures features;
  features.setShaderFloat64(adapter.handle.getFeatures().shaderFloat64)
      .setShaderInt64(adapter.handle.getFeatures().shaderInt64)
      .setShaderInt16(adapter.handle.getFeatures().shaderInt16);
  vk::DeviceCreateInfo info({}, queue, {}, adapter.extensions, &features);

  vk::PhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
  bfloat16.setShaderBFloat16Type(vk::True).setShaderBFloat16CooperativeMatrix(vk::True);
  vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrices(vk::True);
  if (enables(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)) matrices.setPNext(&bfloat16);
  vk::PhysicalDeviceVulkan11Features older;
  older.setStorageBuffer16BitAccess(vk::True).setPNext(&matrices);
  vk::PhysicalDeviceVulkan13Features newer;
  newer.setMaintenance4(vk::True).setPNext(&older);
  vk::PhysicalDeviceVulkan12Features for_matrices;
  for_matrices.setShaderFloat16(vk::True)
      .setShaderInt8(vk::True)
      .setVulkanMemoryModel(vk::True)
      .setVulkanMemoryModelDeviceScope(vk::True)
      .setPNext(&newer);
  if (enables(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) info.setPNext(&for_matrices);
  vk::PhysicalDeviceShaderFloatControls2Features float_controls(vk::True);
  if (enables(VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME)) {
    if (info.pNext != nullptr) float_controls.setPNext(&for_matrices);
    info.setPNext(&float_controls);
  }
  return adapter.handle.createDevice(info);
}

}  // namespace tilegemm::vulkan

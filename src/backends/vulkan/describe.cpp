// From what a Vulkan driver reports to the compiler's Target.
#include <array>

#include "backends/vulkan/capabilities.h"
#include "target/vendors.h"

namespace litefuse::vulkan {
namespace {

constexpr int64_t kKibibyte = 1024;

// The figures are typical ones, for what the driver does not report.
struct Maker {
  uint32_t id;
  Vendor vendor;
  int compute_units;
  int64_t shared_bytes_per_unit;
};

constexpr auto kMakers = std::to_array<Maker>({
    {0x10DE, Vendor::kNvidia, 32, 100 * kKibibyte},
    {0x1002, Vendor::kAmd, 32, 64 * kKibibyte},
    {0x8086, Vendor::kIntel, 8, 64 * kKibibyte},
    {0x106B, Vendor::kApple, 8, 64 * kKibibyte},
    {0x5143, Vendor::kAdreno, 4, 32 * kKibibyte},
    {0x13B5, Vendor::kMali, 8, 32 * kKibibyte},
    {0, Vendor::kUnknown, 4, 0},
});

const Maker& maker_of(uint32_t id) {
  return *std::find_if(kMakers.begin(), kMakers.end() - 1, [&](const Maker& maker) { return maker.id == id; });
}

template <typename... Flags>
bool all(Flags... flags) {
  return ((flags != 0) && ...);
}

int compute_units(const Capabilities& c) {
  const uint32_t reported = std::max({c.nvidia_cores.shaderSMCount, c.arm_cores.shaderCoreCount,
                                      c.amd_cores.shaderEngineCount * c.amd_cores.shaderArraysPerEngineCount *
                                          c.amd_cores.computeUnitsPerShaderArray});
  return reported > 0 ? static_cast<int>(reported) : maker_of(c.general.vendorID).compute_units;
}

int64_t shared_bytes_per_unit(const Capabilities& c) {
  // NVIDIA's generations tell themselves apart by their resident warps: Turing has 32, and data-centre GPUs have 64.
  const uint32_t warps = c.nvidia_cores.shaderWarpsPerSM;
  if (warps == 32) return 64 * kKibibyte;
  if (warps == 64 && c.matrices.matrices != 0) return 164 * kKibibyte;
  return std::max<int64_t>(maker_of(c.general.vendorID).shared_bytes_per_unit,
                           c.general.limits.maxComputeSharedMemorySize);
}

// 0 unless subgroups are sure to be full and of one size.
int subgroup_size(const Capabilities& c) {
  constexpr uint32_t kPreferred = 32;
  if (!all(c.subgroup_control.computeFullSubgroups, c.subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT,
           c.subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT)) {
    return 0;
  }
  const uint32_t least = c.subgroup_sizes.minSubgroupSize;
  const uint32_t most = c.subgroup_sizes.maxSubgroupSize;
  return least == most || c.pins_subgroups() ? static_cast<int>(std::clamp(kPreferred, least, most)) : 0;
}

// Prefers the smallest MMA shape, which suits small layers, and then the largest K.
std::optional<MmaShape> matrix_shape(const Capabilities& c) {
  if (!all(c.memory_model.vulkanMemoryModel, c.small_types.shaderFloat16)) return std::nullopt;
  const auto usable_extent = [](uint32_t extent) { return extent == 8 || extent == 16; };
  std::optional<MmaShape> best;
  for (const MatrixProperties& p : c.matrix_shapes) {
    if (p.left != kComponentFloat16 || p.right != kComponentFloat16 || p.accumulator != kComponentFloat32 ||
        p.result != kComponentFloat32 || p.scope != kScopeSubgroup || p.saturating != 0 ||
        !all(usable_extent(p.m), usable_extent(p.n), usable_extent(p.k))) {
      continue;
    }
    const MmaShape shape = {static_cast<int>(p.m), static_cast<int>(p.n), static_cast<int>(p.k), false};
    if (!best || std::pair(-shape.k, shape.m * shape.n) < std::pair(-best->k, best->m * best->n)) best = shape;
  }
  return best;
}

SpirvFeatures spirv_features(const Capabilities& c) {
  const bool has_fp16 = all(c.small_types.shaderFloat16);
  SpirvFeatures features;
  features.access_16_bit = all(c.storage16.storageBuffer16BitAccess, c.basic.shaderInt16);
  features.access_8_bit = all(c.storage8.storageBuffer8BitAccess, c.small_types.shaderInt8);
  features.shared_views =
      all(c.shared_layout.workgroupMemoryExplicitLayout, c.shared_layout.workgroupMemoryExplicitLayout8BitAccess,
          c.shared_layout.workgroupMemoryExplicitLayout16BitAccess);
  features.keeps_special_floats = all(c.floats.shaderSignedZeroInfNanPreserveFloat32);
  features.rounds_fp16_to_even = all(has_fp16, c.floats.shaderRoundingModeRTEFloat16) &&
                                 c.floats.roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  features.keeps_fp16_subnormals = all(has_fp16, c.floats.shaderDenormPreserveFloat16) &&
                                   c.floats.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  return features;
}

// Every device can read and write RGBA images of fp32 and of fp16, of every kind.
std::vector<ImageSupport> images(const VkPhysicalDeviceLimits& limits) {
  const int64_t plane = limits.maxImageDimension2D;
  const int64_t volume = limits.maxImageDimension3D;
  return {{Storage::kImageBuffer, {limits.maxTexelBufferElements, 1, 1}},
          {Storage::kTexture2d, {plane, plane, 1}},
          {Storage::kTexture3d, {volume, volume, volume}},
          {Storage::kTextureArray, {plane, plane, limits.maxImageArrayLayers}},
          {Storage::kSingleTexture2d, {plane, plane, 1}}};
}

}  // namespace

Target describe(const Capabilities& capabilities) {
  constexpr uint32_t kPlentyOfBindings = 64;
  const VkPhysicalDeviceLimits& limits = capabilities.general.limits;
  Target target;
  target.name = capabilities.general.deviceName;
  target.language = Language::kSpirv;
  target.vendor = maker_of(capabilities.general.vendorID).vendor;
  target.is_cpu = capabilities.general.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  target.compute_units = compute_units(capabilities);
  target.subgroup_size = subgroup_size(capabilities);
  int64_t threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  if (target.subgroup_size > 0 && capabilities.pins_subgroups()) {
    threads =
        std::min(threads, int64_t{capabilities.subgroup_sizes.maxComputeWorkgroupSubgroups} * target.subgroup_size);
  }
  target.max_workgroup_threads = static_cast<int>(threads);
  target.max_shared_bytes = limits.maxComputeSharedMemorySize;
  target.shared_bytes_per_unit = shared_bytes_per_unit(capabilities);
  target.max_allocation_bytes = static_cast<int64_t>(
      std::min<uint64_t>(limits.maxStorageBufferRange, capabilities.allocations.maxMemoryAllocationSize) / 16 * 16);
  const bool slow_mma = target.vendor == Vendor::kNvidia && lacks_tensor_cores(target.name);
  if (target.subgroup_size > 0 && !slow_mma) target.matrix = matrix_shape(capabilities);
  target.int8_dot = all(capabilities.dots.shaderIntegerDotProduct,
                        capabilities.dot_speeds.integerDotProduct4x8BitPackedMixedSignednessAccelerated);
  target.half_arithmetic = all(capabilities.small_types.shaderFloat16);
  target.images = images(limits);
  target.max_images = static_cast<int>(std::min(limits.maxPerStageDescriptorSampledImages, kPlentyOfBindings));
  target.max_written_images = static_cast<int>(std::min(limits.maxPerStageDescriptorStorageImages, kPlentyOfBindings));
  target.max_buffers = static_cast<int>(std::min(limits.maxPerStageDescriptorStorageBuffers, kPlentyOfBindings));
  target.int64 = all(capabilities.basic.shaderInt64);
  limit_submissions(target, capabilities.general.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  target.spirv = spirv_features(capabilities);
  return target;
}

}  // namespace litefuse::vulkan

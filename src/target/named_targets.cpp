#include "target/named_targets.h"

#include "base/error.h"
#include "target/webgpu.h"

namespace litefuse {
namespace {

constexpr int64_t kKibibyte = int64_t{1} << 10;
constexpr int64_t kMebibyte = int64_t{1} << 20;
constexpr int64_t kGibibyte = int64_t{1} << 30;

std::vector<ImageSupport> opencl_images(int64_t side) {
  constexpr int64_t kDepth = 2048;
  return {{Storage::kImageBuffer, {128 * kMebibyte, 1, 1}, {}},
          {Storage::kTexture2d, {side, side, 1}, {true, true}},
          {Storage::kTexture3d, {kDepth, kDepth, kDepth}, {true, true, true}},
          {Storage::kTextureArray, {side, side, kDepth}, {true, true, false}},
          {Storage::kSingleTexture2d, {side, side, 1}, {true, true}}};
}

// Kernels read without a sampler, so nothing outside is zero.
std::vector<ImageSupport> metal_images() {
  constexpr int64_t kSide = 16384;
  constexpr int64_t kDepth = 2048;
  return {{Storage::kImageBuffer, {64 * kMebibyte, 1, 1}},
          {Storage::kTexture2d, {kSide, kSide, 1}},
          {Storage::kTexture3d, {kDepth, kDepth, kDepth}},
          {Storage::kTextureArray, {kSide, kSide, kDepth}},
          {Storage::kSingleTexture2d, {kSide, kSide, 1}}};
}

}  // namespace

const std::vector<Target>& named_targets() {
  static const std::vector<Target> targets = {
      {.name = "h100",
       .language = Language::kCuda,
       .architecture = 90,
       .vendor = Vendor::kNvidia,
       .compute_units = 132,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 227 * kKibibyte,
       .shared_bytes_per_unit = 228 * kKibibyte,
       .max_allocation_bytes = 78 * kGibibyte,
       .subgroup_size = 32,
       .matrix = MmaShape{},
       .int8_mma = true,
       .int8_dot = true,
       .async_copies = true,
       .bulk_copies = true,
       .wgmma = true,
       .dependent_launch = true,
       .half_arithmetic = true},
      {.name = "a100",
       .language = Language::kCuda,
       .architecture = 80,
       .vendor = Vendor::kNvidia,
       .compute_units = 108,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 163 * kKibibyte,
       .shared_bytes_per_unit = 164 * kKibibyte,
       .max_allocation_bytes = 39 * kGibibyte,
       .subgroup_size = 32,
       .matrix = MmaShape{},
       .int8_mma = true,
       .int8_dot = true,
       .async_copies = true,
       .half_arithmetic = true},
      {.name = "t4",
       .language = Language::kCuda,
       .architecture = 75,
       .vendor = Vendor::kNvidia,
       .compute_units = 40,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 64 * kKibibyte,
       .shared_bytes_per_unit = 64 * kKibibyte,
       .max_allocation_bytes = 14 * kGibibyte,
       .subgroup_size = 32,
       .matrix = MmaShape{},
       .half_arithmetic = true},
      {.name = "h100-opencl",
       .language = Language::kOpenCl,
       .vendor = Vendor::kNvidia,
       .compute_units = 132,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 48 * kKibibyte,
       .shared_bytes_per_unit = 228 * kKibibyte,
       .max_allocation_bytes = 19 * kGibibyte},
      {.name = "h100-vulkan",
       .language = Language::kSpirv,
       .vendor = Vendor::kNvidia,
       .compute_units = 132,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 48 * kKibibyte,
       .shared_bytes_per_unit = 164 * kKibibyte,
       .max_allocation_bytes = 4 * kGibibyte - 16,
       .subgroup_size = 32,
       .matrix = MmaShape{.known_lanes = false},
       .half_arithmetic = true,
       .spirv = {true, true, true, true, true, true}},
      {.name = "small-opencl",
       .language = Language::kOpenCl,
       .compute_units = 4,
       .max_workgroup_threads = 256,
       .max_shared_bytes = 16 * kKibibyte,
       .shared_bytes_per_unit = 32 * kKibibyte,
       .max_allocation_bytes = 256 * kMebibyte},
      {.name = "adreno",
       .vendor = Vendor::kAdreno,
       .compute_units = 6,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 32 * kKibibyte,
       .shared_bytes_per_unit = 32 * kKibibyte,
       .max_allocation_bytes = 1 * kGibibyte,
       .half_arithmetic = true,
       .images = opencl_images(16384),
       .max_images = 128,
       .constant_space_bytes = 48 * kKibibyte},
      {.name = "apple",
       .language = Language::kMetal,
       .vendor = Vendor::kApple,
       .compute_units = 8,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 32 * kKibibyte,
       .shared_bytes_per_unit = 64 * kKibibyte,
       .max_allocation_bytes = 4 * kGibibyte,
       .subgroup_size = 32,
       .matrix = MmaShape{.m = 8, .n = 8, .k = 8, .known_lanes = false},
       .half_arithmetic = true,
       .images = metal_images(),
       .max_images = 128,
       .constant_space_bytes = 48 * kKibibyte},
      {.name = "mali",
       .vendor = Vendor::kMali,
       .compute_units = 10,
       .max_workgroup_threads = 512,
       .max_shared_bytes = 32 * kKibibyte,
       .shared_bytes_per_unit = 32 * kKibibyte,
       .max_allocation_bytes = 1 * kGibibyte,
       .half_arithmetic = true,
       .images = opencl_images(65536),
       .max_images = 128,
       .constant_space_bytes = 48 * kKibibyte},
      {.name = "amd",
       .vendor = Vendor::kAmd,
       .compute_units = 40,
       .max_workgroup_threads = 256,
       .max_shared_bytes = 64 * kKibibyte,
       .shared_bytes_per_unit = 64 * kKibibyte,
       .max_allocation_bytes = 4 * kGibibyte,
       .half_arithmetic = true,
       .images = opencl_images(16384),
       .max_images = 128,
       .constant_space_bytes = 48 * kKibibyte},
      {.name = "intel",
       .vendor = Vendor::kIntel,
       .compute_units = 96,
       .max_workgroup_threads = 512,
       .max_shared_bytes = 64 * kKibibyte,
       .shared_bytes_per_unit = 64 * kKibibyte,
       .max_allocation_bytes = 4 * kGibibyte,
       .half_arithmetic = true,
       .images = opencl_images(16384),
       .max_images = 128,
       .constant_space_bytes = 48 * kKibibyte},
      describe_webgpu({.name = "webgpu"}),
  };
  return targets;
}

const Target& named_target(std::string_view name) {
  std::string names;
  for (const Target& target : named_targets()) {
    if (target.name == name) return target;
    names += (names.empty() ? "" : ", ") + target.name;
  }
  reject("there is no target \"{}\"; the targets are {}", name, names);
}

}  // namespace litefuse

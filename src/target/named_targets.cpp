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

// Vulkan's and Metal's kernels read without a sampler, so nothing outside is zero.
std::vector<ImageSupport> unsampled_images(int64_t texels, int64_t side, int64_t depth) {
  return {{Storage::kImageBuffer, {texels, 1, 1}},
          {Storage::kTexture2d, {side, side, 1}},
          {Storage::kTexture3d, {depth, depth, depth}},
          {Storage::kTextureArray, {side, side, depth}},
          {Storage::kSingleTexture2d, {side, side, 1}}};
}

Target radeon(const char* name, int compute_units, bool is_rdna3) {
  return {.name = name,
          .language = Language::kSpirv,
          .vendor = Vendor::kAmd,
          .compute_units = compute_units,
          .max_workgroup_threads = 1024,
          .max_shared_bytes = 64 * kKibibyte,
          .shared_bytes_per_unit = 64 * kKibibyte,
          .max_allocation_bytes = 4 * kGibibyte - 16,
          .subgroup_size = 32,
          .matrix = is_rdna3 ? std::optional(MmaShape{16, 16, 16, false}) : std::nullopt,
          .int8_dot = is_rdna3,
          .half_arithmetic = true,
          .images = unsampled_images(4 * kGibibyte - 1, 16384, 2048),
          .max_images = 64,
          .max_written_images = 64,
          .max_buffers = 64,
          .spirv = {true, true, true, true, true, true}};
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
       .images = unsampled_images(64 * kMebibyte, 16384, 2048),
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
      // These four are as Mesa 25.0 describes them.
      radeon("navi21", 80, false),
      radeon("navi31", 96, true),
      {.name = "adreno740",
       .language = Language::kSpirv,
       .vendor = Vendor::kAdreno,
       .compute_units = 4,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 32 * kKibibyte,
       .shared_bytes_per_unit = 32 * kKibibyte,
       .max_allocation_bytes = 128 * kMebibyte,
       .subgroup_size = 64,
       .int8_dot = true,
       .half_arithmetic = true,
       .images = unsampled_images(128 * kMebibyte, 16384, 2048),
       .max_images = 64,
       .max_written_images = 64,
       .max_buffers = 64,
       .spirv =
           {.access_16_bit = true, .shared_views = true, .keeps_special_floats = true, .rounds_fp16_to_even = true}},
      {.name = "mali-g610",
       .language = Language::kSpirv,
       .vendor = Vendor::kMali,
       .compute_units = 8,
       .max_workgroup_threads = 1024,
       .max_shared_bytes = 32 * kKibibyte,
       .shared_bytes_per_unit = 32 * kKibibyte,
       .max_allocation_bytes = 4 * kGibibyte - 16,
       .subgroup_size = 16,
       .images = unsampled_images(65536, 65536, 65536),
       .max_images = 64,
       .max_written_images = 32,
       .max_buffers = 64,
       .spirv = {.access_16_bit = true, .access_8_bit = true}},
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

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/storage.h"

namespace litefuse {

enum class Language : uint8_t { kOpenCl, kCuda, kSpirv, kMetal, kWgsl };

enum class Vendor : uint8_t { kUnknown, kNvidia, kAmd, kIntel, kApple, kAdreno, kMali };

// A subgroup-wide multiply-add of fp16 matrices, [m, k] by [k, n], into a float accumulator.
struct MmaShape {
  int m = 16;
  int n = 8;
  int k = 16;
  // Whether the elements lie in the lanes as PTX's mma.m16n8k16 has them, rather than in a hidden order.
  bool known_lanes = true;
};

// A storage other than buffers, which kernels can both read and write.
struct ImageSupport {
  Storage storage = Storage::kTexture2d;
  std::array<int64_t, 3> max_extent = {1, 1, 1};
  std::array<bool, 3> zero_outside = {};  // A read beyond either end of that axis gives zeros.
};

// What a Vulkan device offers beyond version 1.1. Only the printer reads it, and does without what is missing.
struct SpirvFeatures {
  bool access_16_bit = false;  // To storage buffers.
  bool access_8_bit = false;
  bool shared_views = false;          // Arrays of different types may overlap in shared memory.
  bool keeps_special_floats = false;  // NaN, infinities and the sign of zero.
  bool rounds_fp16_to_even = false;
  bool keeps_fp16_subnormals = false;
};

// What the probes found a device's arithmetic to do. The compiler works around whatever is false.
struct Arithmetic {
  bool float_mma_sums = true;    // Tensor cores sum with the precision of a float.
  bool integer_mma_sums = true;  // They sum integers exactly, up to 2^24.
  bool rounded_division = true;  // A quotient of floats is correctly rounded.
  bool fused_multiply_add = true;
  bool rounded_halves = true;  // A conversion or a store gives the nearest fp16 value.
  bool rounded_texels = true;  // So does a write to an fp16 image.
  bool min_max_keep_nan = true;

  bool operator==(const Arithmetic&) const = default;
};

// A device as plain data: all that the compiler may know about it.
struct Target {
  std::string name;
  Language language = Language::kOpenCl;
  int architecture = 0;  // CUDA's compute capability, as in 90. Only printers and back ends read it.
  Vendor vendor = Vendor::kUnknown;
  bool is_cpu = false;

  int compute_units = 1;
  int max_workgroup_threads = 256;
  int64_t max_shared_bytes = 16384;       // For one workgroup.
  int64_t shared_bytes_per_unit = 16384;  // For all workgroups that run on one compute unit at once.
  int64_t max_allocation_bytes = int64_t{1} << 30;

  int subgroup_size = 0;  // 0 where kernels cannot shuffle.
  std::optional<MmaShape> matrix;
  bool int8_mma = false;          // `matrix` also multiplies bytes, 32 along K at a time.
  bool int8_dot = false;          // A fast dot product of four bytes, as DP4A.
  bool async_copies = false;      // From global to shared memory.
  bool bulk_copies = false;       // Asynchronous copies of whole blocks: Hopper's TMA.
  bool wgmma = false;             // Hopper's wgmma.
  bool dependent_launch = false;  // A kernel may start before those that it depends on have ended.
  bool half_arithmetic = false;
  bool int64 = true;
  bool conditional_barriers = true;  // A whole workgroup may skip a barrier, on a condition that it read from memory.

  std::vector<ImageSupport> images;
  int max_images = 0;  // Images that one kernel may read.
  int max_written_images = 8;
  int max_buffers = 31;              // Buffers that one kernel may bind; 4 at least.
  int64_t constant_space_bytes = 0;  // For one kernel; 0 where there is no such memory.
  bool exclusive_writes = false;     // A launch may bind no other part of a buffer that it writes.

  // For the rest, 0 is no limit.
  int64_t max_loop_iterations = 0;  // Of all loops of one thread together. Beyond it, the driver leaves loops early.
  // A watchdog resets a GPU whose submission runs for long, so a weak one gets its work in parts.
  double max_submission_flops = 0;
  int max_submission_launches = 0;

  Arithmetic arithmetic;
  SpirvFeatures spirv;

  bool is_mobile() const { return vendor == Vendor::kAdreno || vendor == Vendor::kMali; }
  const ImageSupport* image_support(Storage storage) const {
    for (const ImageSupport& support : images) {
      if (support.storage == storage) return &support;
    }
    return nullptr;
  }
};

// As in "buffer, texture_2d".
std::string list_storages(const Target& target);

// Throws an InputError that lists the target's storages, if this is none of them.
void check_storage(const Target& target, Storage storage);

}  // namespace litefuse

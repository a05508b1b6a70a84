#include "target/webgpu.h"

#include <algorithm>
#include <array>

#include "target/vendors.h"

namespace litefuse {
namespace {

constexpr int64_t kKibibyte = 1024;

// WebGPU does not tell how many compute units a GPU has. These are typical, and only steer the choice of tiles.
int estimate_compute_units(const WebGpuFacts& facts, Vendor vendor) {
  constexpr std::array kLargestNvidia = {"A100", "H100", "H200", "B200", "L40", "4090", "5090"};
  if (vendor == Vendor::kNvidia) {
    const auto is_named = [&](const char* model) { return facts.name.find(model) != std::string::npos; };
    return std::ranges::any_of(kLargestNvidia, is_named) ? 128 : 32;
  }
  return facts.is_discrete ? 32 : facts.is_cpu || vendor == Vendor::kAdreno ? 4 : 8;
}

// A driver picks any size in the range, and shuffles within the least work in all. A range from 4 tells nothing, so
// then the maker's narrowest hardware counts.
int subgroup_size(const WebGpuFacts& facts, Vendor vendor) {
  if (facts.min_subgroup_size >= 8 || facts.min_subgroup_size == facts.max_subgroup_size)
    return std::min(facts.min_subgroup_size, 32);
  if (vendor == Vendor::kUnknown || vendor == Vendor::kMali) return 0;
  return vendor == Vendor::kIntel ? 8 : 32;
}

}  // namespace

Target describe_webgpu(const WebGpuFacts& facts) {
  constexpr int64_t kPrinterSharedBytes = 16;  // For ir::Op::kBroadcast.
  constexpr int64_t kPlentyOfBindings = 30;
  Target target;
  target.name = facts.name;
  target.language = Language::kWgsl;
  target.vendor = facts.is_cpu ? Vendor::kUnknown : recognize_vendor(facts.vendor + " " + facts.name);
  if (facts.vendor == "arm") target.vendor = Vendor::kMali;  // A browser names only the maker.
  target.is_cpu = facts.is_cpu;
  target.compute_units = estimate_compute_units(facts, target.vendor);
  target.max_workgroup_threads = static_cast<int>(std::min<int64_t>(facts.max_workgroup_threads, 1024));
  target.max_shared_bytes = facts.max_shared_bytes - kPrinterSharedBytes;
  const int64_t typical_kibibytes = target.vendor == Vendor::kNvidia ? 100 : target.is_mobile() ? 32 : 64;
  target.shared_bytes_per_unit = std::max(typical_kibibytes * kKibibyte, facts.max_shared_bytes);
  target.max_allocation_bytes = std::min<int64_t>(facts.max_binding_bytes, INT32_MAX) / 16 * 16;
  target.subgroup_size = subgroup_size(facts, target.vendor);
  target.half_arithmetic = facts.has_f16;
  target.int64 = false;
  target.max_buffers = static_cast<int>(std::min(facts.max_buffers, kPlentyOfBindings));
  target.exclusive_writes = true;
  limit_submissions(target, !facts.is_discrete);
  return target;
}

}  // namespace litefuse

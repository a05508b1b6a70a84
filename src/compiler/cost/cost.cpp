#include "compiler/cost/cost.h"

#include <algorithm>
#include <numeric>

namespace litefuse::compiler {

// scripts/registers shows whether kernels that are planned within these budgets spill.
RegisterBudget register_budget(const Target& target) {
  switch (target.vendor) {
    case Vendor::kMali: return {32768, 56};
    case Vendor::kAdreno: return {49152, 160, true};
    case Vendor::kIntel: return {65536, 120};  // At its narrowest width, eight lanes.
    case Vendor::kAmd: return {65536, 248, false, 8};
    default: return {65536, 248};
  }
}

int resident_workgroups(const Target& target, int64_t threads, int64_t shared_bytes, int64_t registers) {
  constexpr int64_t kThreadsPerUnit = 2048;
  constexpr int64_t kWorkgroupsPerUnit = 32;
  constexpr int64_t kSharedBytesReserved = 1024;  // By the driver, for each workgroup.
  const RegisterBudget budget = register_budget(target);
  const int64_t limit =
      std::min({target.shared_bytes_per_unit / (shared_bytes + kSharedBytesReserved), kThreadsPerUnit / threads,
                budget.per_unit / (std::min(registers, budget.per_thread) * threads), kWorkgroupsPerUnit});
  return std::max(static_cast<int>(limit), 1);
}

Work& Work::operator+=(const Work& other) {
  for (size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
  return *this;
}

// Fitted on an H100 with bench/fit_cost_model.py, but kept above what the hardware needs where the fit gave next to
// nothing.
Work cost_coefficients(const Target& target, bool stores_fp16) {
  Work coefficients;
  coefficients[kLaunches] = target.language == Language::kCuda ? 1.2 : 4.3;
  if (target.language == Language::kSpirv || target.language == Language::kWgsl) coefficients[kLaunches] = 2.65;
  coefficients[kSerialInstructions] = 1.2 * kCycle;
  coefficients[kBarriers] = 55 * kCycle;
  coefficients[kMemoryTrips] = 240 * kCycle;
  coefficients[kIssuedInstructions] = 0.15 * kCycle;
  coefficients[kLocalAccesses] = 0.6 * kCycle;
  coefficients[kMmaInstructions] = 0.8 * kCycle;
  coefficients[kReadBytes] = kCycle / 35;
  coefficients[kWrittenBytes] = kCycle / 70;
  coefficients[kSharedWeightBytes] = kCycle / 50;
  coefficients[kStreamedWeightBytes] = kCycle / 110;
  coefficients[kStartedSubgroups] = 13 * kCycle;
  coefficients[kCodeInstructions] = 0.1 * kCycle;
  coefficients[kUncachedBytes] = kCycle / 6000;
  if (target.dependent_launch) {
    coefficients[kLaunches] = 1240 * kCycle;
    coefficients[kSharedWeightBytes] = kCycle / 280;
    coefficients[kCrowding] = 540 * kCycle;
  }
  if (target.dependent_launch && stores_fp16) {
    // Such kernels are short, and do much of their work while they wait for the kernel before them.
    coefficients[kSerialInstructions] = 0.9 * kCycle;
    coefficients[kBarriers] = 85 * kCycle;
    coefficients[kMemoryTrips] = 130 * kCycle;
    coefficients[kIssuedInstructions] = 0.125 * kCycle;
    coefficients[kLocalAccesses] = 0.47 * kCycle;
    coefficients[kMmaInstructions] = 1.05 * kCycle;
    coefficients[kReadBytes] = kCycle / 30;
    coefficients[kSharedWeightBytes] = kCycle / 500;
    coefficients[kStreamedWeightBytes] = kCycle / 130;
    coefficients[kStartedSubgroups] = 24 * kCycle;
    coefficients[kCodeInstructions] = 0.15 * kCycle;
  }
  if (target.is_mobile()) {
    // Their shared memory is no faster than their caches, and their barriers are slow.
    coefficients[kBarriers] = 4000 * kCycle;
    coefficients[kMemoryTrips] = 100 * kCycle;
    coefficients[kSharedWeightBytes] = 8 * coefficients[kStreamedWeightBytes];
  }
  if (target.is_cpu) {
    // A CPU driver runs a workgroup's threads one after another, saves their registers at each barrier, and compiles
    // slowly.
    coefficients[kSerialInstructions] = coefficients[kMemoryTrips] = 0;
    coefficients[kIssuedInstructions] = 8 * kCycle;
    coefficients[kBarriers] = 20000 * kCycle;
    coefficients[kCodeInstructions] = 200 * kCycle;
  }
  return coefficients;
}

double weight_cost_factor(const Target& target, WeightMemory memory) {
  constexpr double kFavoured = 0.25;
  constexpr double kOther = 1.5;
  if (memory == WeightMemory::kBuffer) return 1;
  // Adreno reads textures through a cache of their own, and it and AMD's GPUs broadcast from constant memory.
  const bool favoured =
      target.vendor == Vendor::kAdreno || (target.vendor == Vendor::kAmd && memory == WeightMemory::kConstantSpace);
  return favoured ? kFavoured : kOther;
}

double microseconds(const Work& work, const Work& coefficients) {
  return std::inner_product(work.counts.begin(), work.counts.end(), coefficients.counts.begin(), 0.0);
}

}  // namespace litefuse::compiler

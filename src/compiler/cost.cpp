#include "compiler/cost.h"

#include <algorithm>
#include <numeric>

namespace litefuse::compiler {

int resident_groups(const Target& target, int64_t threads, int64_t shared_bytes, int64_t registers) {
  constexpr int64_t kThreadsPerUnit = 2048;
  constexpr int64_t kGroupsPerUnit = 32;
  constexpr int64_t kSharedBytesReserved = 1024;  // By the driver, for each group.
  const int64_t most = std::min({target.shared_bytes_per_unit / (shared_bytes + kSharedBytesReserved),
                                 kThreadsPerUnit / threads, kRegistersPerUnit / (registers * threads), kGroupsPerUnit});
  return std::max(static_cast<int>(most), 1);
}

Work& Work::operator+=(const Work& other) {
  for (size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
  return *this;
}

// Fitted on an H100 with bench/fit_prices.py, but kept above what the hardware needs where the fit gave next to
// nothing.
Work prices_of(const Target& target, bool stores_half) {
  Work prices;
  prices[kLaunches] = target.language == Language::kCuda ? 1.2 : 4.3;
  if (target.language == Language::kSpirv) prices[kLaunches] = 2.65;
  prices[kSerialInstructions] = 1.2 * kCycle;
  prices[kBarriers] = 55 * kCycle;
  prices[kMemoryTrips] = 240 * kCycle;
  prices[kIssuedInstructions] = 0.15 * kCycle;
  prices[kLocalAccesses] = 0.6 * kCycle;
  prices[kMatrixInstructions] = 0.8 * kCycle;
  prices[kReadBytes] = kCycle / 35;
  prices[kWrittenBytes] = kCycle / 70;
  prices[kSharedWeightBytes] = kCycle / 50;
  prices[kStreamedWeightBytes] = kCycle / 110;
  prices[kStartedSubgroups] = 13 * kCycle;
  prices[kCodeInstructions] = 0.1 * kCycle;
  prices[kUncachedBytes] = kCycle / 6000;
  if (target.dependent_launch) {
    prices[kLaunches] = 1240 * kCycle;
    prices[kSharedWeightBytes] = kCycle / 280;
    prices[kCrowding] = 540 * kCycle;
  }
  if (target.dependent_launch && stores_half) {
    // Such kernels are short enough to move much of their work into their waits.
    prices[kSerialInstructions] = 0.9 * kCycle;
    prices[kBarriers] = 85 * kCycle;
    prices[kMemoryTrips] = 130 * kCycle;
    prices[kIssuedInstructions] = 0.125 * kCycle;
    prices[kLocalAccesses] = 0.47 * kCycle;
    prices[kMatrixInstructions] = 1.05 * kCycle;
    prices[kReadBytes] = kCycle / 30;
    prices[kSharedWeightBytes] = kCycle / 500;
    prices[kStreamedWeightBytes] = kCycle / 130;
    prices[kStartedSubgroups] = 24 * kCycle;
    prices[kCodeInstructions] = 0.15 * kCycle;
  }
  if (target.is_mobile()) {
    // Their shared memory is no faster than their caches, and their barriers are slow.
    prices[kBarriers] = 4000 * kCycle;
    prices[kMemoryTrips] = 100 * kCycle;
    prices[kSharedWeightBytes] = 8 * prices[kStreamedWeightBytes];
  }
  if (target.is_cpu) {
    // A CPU driver runs a group's threads in turn, saves their registers at each barrier, and compiles slowly.
    prices[kSerialInstructions] = prices[kMemoryTrips] = 0;
    prices[kIssuedInstructions] = 8 * kCycle;
    prices[kBarriers] = 20000 * kCycle;
    prices[kCodeInstructions] = 200 * kCycle;
  }
  return prices;
}

double weight_price_factor(const Target& target, WeightMemory memory) {
  constexpr double kFavoured = 0.25;
  constexpr double kOther = 1.5;
  if (memory == WeightMemory::kBuffer) return 1;
  // Adreno reads textures through a cache of their own, and it and AMD's GPUs broadcast from constant memory.
  const bool favoured =
      target.vendor == Vendor::kAdreno || (target.vendor == Vendor::kAmd && memory == WeightMemory::kConstantSpace);
  return favoured ? kFavoured : kOther;
}

double microseconds(const Work& work, const Work& prices) {
  return std::inner_product(work.counts.begin(), work.counts.end(), prices.counts.begin(), 0.0);
}

}  // namespace litefuse::compiler

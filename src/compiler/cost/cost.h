#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "compiler/schedule/schedule.h"
#include "target/target.h"

// The cost model: a kernel's time is a weighted sum of counts.
namespace litefuse::compiler {

constexpr double kCycle = 1.0 / 1750;  // In microseconds.
constexpr double kCacheBytes = 24e6;   // What stays in the last-level cache from one kernel to the next.

inline double real(int64_t n) { return static_cast<double>(n); }

// In registers of 32 bits.
struct RegisterBudget {
  int64_t per_unit;
  int64_t per_thread;
  bool hoists_loads = false;  // The compiler starts all loads of an unrolled loop at once, even if it then spills.
  // For the right operand of an MMA. RDNA3's is twice as large, and each group of 16 lanes holds a copy of it.
  int64_t per_fragment = 2;

  // For each thread, while so many share a compute unit.
  int64_t among(int64_t threads) const { return std::min(per_unit / threads, per_thread); }
};

RegisterBudget register_budget(const Target& target);
constexpr int64_t kFewRegisters = 128;  // Below this for each thread, attention needs forms of its own.

// How many workgroups a compute unit holds at once, with so many registers in each thread.
int resident_workgroups(const Target& target, int64_t threads, int64_t shared_bytes, int64_t registers);

enum Count : uint8_t {
  kLaunches,
  // Latency: along the busiest thread, over all waves of workgroups.
  kSerialInstructions,
  kBarriers,
  kMemoryTrips,
  // Throughput: on the busiest compute unit.
  kIssuedInstructions,  // By whole subgroups.
  kLocalAccesses,       // Of 128 bytes, to shared memory or the first-level cache.
  kMmaInstructions,
  kReadBytes,
  kWrittenBytes,
  kSharedWeightBytes,
  kStreamedWeightBytes,
  kStartedSubgroups,
  // For the kernel as a whole.
  kCodeInstructions,
  kUncachedBytes,
  kCrowding,  // 1 where it leaves no room for the next kernel to start early.
  kCountKinds,
};

struct Work {
  std::array<double, kCountKinds> counts = {};

  double& operator[](Count count) { return counts[count]; }
  Work& operator+=(const Work& other);
};

// Microseconds for one of each count.
Work cost_coefficients(const Target& target, bool stores_fp16);

// What streaming weights from that memory costs, relative to a buffer.
double weight_cost_factor(const Target& target, WeightMemory memory);

double microseconds(const Work& work, const Work& coefficients);

// How a kernel's tiles fill the device.
struct Occupancy {
  double waves = 1;           // Tiles that one thread computes, or waits for, one after another.
  double tiles_per_unit = 1;  // On the busiest compute unit.
};

}  // namespace litefuse::compiler

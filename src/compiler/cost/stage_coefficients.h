#pragma once

#include <cstdint>

// What the parts of a tile kernel's stage count as. These are estimates of the generated code, in instructions unless
// they say otherwise. The coefficients that turn the counts into time are fitted, and are in cost.cpp.
namespace litefuse::compiler::stage_coefficients {

constexpr double kSubgroupThreads = 32;
constexpr double kFloatsPerAccess = 4;  // In one vector load or store of shared memory.

// Unrolling stops at a loop body of this size.
constexpr double kUnrollBudget = 320;
constexpr double kUnrollBudgetOnCpu = 64;
constexpr int64_t kMaxLoadsInFlight = 8;    // Of an elementwise stage that reads global memory.
constexpr int64_t kMaxUnrolledRowTaps = 7;  // A depthwise row up to this is unrolled whatever the budget.
constexpr int64_t kMaxUnrolledMmaSteps = 18;
constexpr int64_t kStreamedWeightRegisters = 64;  // For fragments from global memory, which wait there.

constexpr double kAddressing = 14;  // To find an item's coordinates and addresses.
constexpr double kStore = 2;
constexpr double kStoresPerGlobalWrite = 2;  // A store to shared memory is 1.
constexpr double kLaneFinish = 0.5;          // To convert and pack a result,
constexpr double kMaskedLaneFinish = 1;      // and to zero it outside the tensor too.
constexpr double kGlobalAccessWeight = 1.5;  // Against an access to shared memory.
constexpr double kMinBroadcastShare = 0.5;   // Of an access, however many threads read the same address.
constexpr double kCopyInstructions = 4;      // For one vector from global to shared memory,
constexpr double kCopyAccesses = 8;          // and its subgroup's accesses.
constexpr double kWinogradArithmeticPerPoint = 5;

constexpr double kStridedStep = 2;  // To advance a reduction that is not along the last axis.
constexpr double kLoopStall = 16;   // For each iteration, until its first operands arrive.
constexpr double kScratchAddressing = 4;
constexpr double kShuffle = 2;  // With its addition.
constexpr double kShuffleStall = 12;
constexpr int64_t kAddressRegisters = 20;  // Beside a block's accumulators and operands.
constexpr double kSpill = 100;             // For each register beyond the budget, in each run. It goes through memory.

constexpr double kMultipliesPerMma = 16 * 8 * 16;  // The unit in which MMA instructions are counted.
constexpr double kMma = 2;
constexpr double kMmaLatency = 14;  // From one MMA to the next on the same accumulator.
constexpr double kMmaLoopStall = 24;
constexpr double kFragmentAddressing = 10;        // For each row of fragments,
constexpr double kOpaqueFragmentAddressing = 14;  // and to read one back where its lanes are hidden.
constexpr double kFragmentElementsPerAccess = 64;

}  // namespace litefuse::compiler::stage_coefficients

#include "compiler/cost/stage_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "compiler/cost/stage_coefficients.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/stages/cooperative_matrix_stage.h"

namespace litefuse::compiler {
namespace {

using namespace stage_coefficients;  // NOLINT(google-build-using-namespace): they exist for this file.

// One thread's work on one item, which is a block of outputs.
struct Item {
  double instructions = kAddressing;
  double accesses = 0;  // By its whole subgroup.
  double trips = 0;     // To global memory, one after the other.
  double code = kAddressing;
  double stalls = 0;
  double mma = 0;

  void add(double count, double local_accesses) {
    instructions += count;
    code += count;
    accesses += local_accesses;
  }
};

// A subgroup's accesses when each of its threads reads its own vector.
double accesses_of(const AccessCost& cost, double lanes) {
  return std::max(cost.reads, lanes * cost.bytes / sizeof(float)) * (cost.global ? kGlobalAccessWeight : 1);
}

int64_t unroll_for(const StageGeometry& geometry, double instructions) {
  const double budget = geometry.setting.target.is_cpu ? kUnrollBudgetOnCpu : kUnrollBudget;
  return std::max<int64_t>(static_cast<int64_t>(budget / instructions), 1);
}

// The loop iterations of kernels::for_each_tap around a loop of `steps`.
int64_t nest_iterations(const Shape& window, int64_t steps, int64_t unroll, int64_t tap_unroll) {
  int64_t iterations = 0;
  int64_t outer = 1;
  int64_t inner = element_count(window);
  for (const int64_t taps : window) {
    inner /= taps;
    iterations += outer * ir::loop_iterations(taps, std::max<int64_t>(tap_unroll / inner, 1));
    outer *= taps;
  }
  return iterations + outer * ir::loop_iterations(steps, unroll);
}

// Deals `items` out to the threads. Each item has loops of `iterations` in all.
StageEstimate distribute(const StageGeometry& geometry, int64_t items, const Item& item, int64_t iterations) {
  const Occupancy& occupancy = geometry.setting.occupancy;
  const int64_t passes = ceil_div(items, geometry.threads);
  const double subgroups = std::ceil(real(items) / kSubgroupThreads) * occupancy.tiles_per_unit;
  StageEstimate estimate{.iterations = passes * (iterations + 1) + 1};
  estimate.work[kSerialInstructions] = occupancy.waves * real(passes) * (item.instructions + item.stalls);
  estimate.work[kMemoryTrips] = occupancy.waves * real(passes) * item.trips;
  estimate.work[kIssuedInstructions] = subgroups * item.instructions;
  estimate.work[kLocalAccesses] = subgroups * item.accesses;
  estimate.work[kMmaInstructions] = subgroups * item.mma;
  estimate.work[kCodeInstructions] = item.code;
  return estimate;
}

void add_epilogue(const StageGeometry& geometry, Item& item, double vectors, double lanes) {
  const double stores = (geometry.role.shared ? 1 : 0) + (geometry.role.written ? kStoresPerGlobalWrite : 0);
  const double finishing = stores * kStore + lanes * (geometry.role.zero_outside ? kMaskedLaneFinish : kLaneFinish);
  item.add(vectors * (geometry.stage.epilogue.instructions(lanes) + finishing),
           vectors * (accesses_of(geometry.stage.epilogue, lanes) + stores * std::max(1.0, lanes / 2)));
  if (geometry.stage.epilogue.global) item.trips += 1;
}

// After a barrier, one more pass adds up the parts and runs the epilogue.
void add_merge(const StageGeometry& geometry, int64_t parts, StageEstimate& estimate) {
  const double lanes = real(geometry.merge_lanes());
  Item item;
  item.add(real(parts) * (std::ceil(lanes / kFloatsPerAccess) + lanes), real(parts) * lanes);
  add_epilogue(geometry, item, 1, lanes);
  StageEstimate merge = distribute(geometry, geometry.elements / geometry.merge_lanes(), item, parts);
  merge.work[kBarriers] = geometry.setting.occupancy.waves;
  estimate.work += merge.work;
  estimate.iterations += merge.iterations;
  estimate.scratch_parts = parts;
}

double weight_accesses(const StageGeometry& geometry, double lanes) {
  const double factor = weight_cost_factor(geometry.setting.target, geometry.setting.schedule.weight_memory);
  return accesses_of(geometry.stage.right, lanes) * (geometry.has_constant_weights() ? factor : 1);
}

// For one run of terms of a whole block.
struct RunCost {
  double instructions;
  double accesses;
};

RunCost run_cost(const StageGeometry& geometry, const ReductionLoop& loop, const ThreadBlock& block) {
  const AccessCost& left = geometry.stage.left;
  const AccessCost& right = geometry.stage.right;
  const double rows = real(block.rows[0] * block.rows[1]);
  const double lanes = real(block.lanes);
  const double run = real(loop.run);
  if (!is_contraction(geometry.anchor())) {
    const double width = loop.along_lanes ? run : lanes;
    return {rows * (left.instructions(width) + width) + (loop.along_lanes ? 0 : kStridedStep),
            rows * accesses_of(left, width)};
  }
  if (loop.depthwise_stride > 0) {
    // Neighbours along a row share most of their taps.
    const bool along_row = geometry.row_axes[1] + 2 == static_cast<int>(geometry.box.size());
    const double columns = real((block.rows[1] - 1) * loop.depthwise_stride + loop.row_taps) / real(loop.row_taps);
    const double reads = along_row ? real(block.rows[0]) * std::min(columns, real(block.rows[1])) : rows;
    return {reads * left.instructions(lanes) + right.instructions(lanes) * std::ceil(lanes / kFloatsPerAccess) +
                rows * lanes,
            reads * accesses_of(left, lanes) + weight_accesses(geometry, lanes)};
  }
  // Threads side by side share their left factors, and those of other rows their right ones.
  const double side_by_side = std::min(kSubgroupThreads, real(geometry.box.back()) / lanes);
  return {rows * left.instructions(run) + run * right.instructions(lanes) + rows * lanes * run,
          rows * accesses_of(left, run) * std::max(kMinBroadcastShare, 1 / side_by_side) +
              run * weight_accesses(geometry, lanes) * std::max(kMinBroadcastShare, side_by_side / kSubgroupThreads)};
}

// What the operands of one run of terms take.
int64_t operand_registers(const StageGeometry& geometry, const ReductionLoop& loop, const ThreadBlock& block) {
  const int64_t rows = block.rows[0] * block.rows[1];
  // A depthwise row of taps is unrolled, and its inputs serve several outputs.
  if (loop.depthwise_stride > 0)
    return block.lanes * (block.rows[0] * ((block.rows[1] - 1) * loop.depthwise_stride + loop.row_taps) + 1);
  if (is_contraction(geometry.anchor())) return rows * (loop.run + 1) + block.lanes * loop.run / 2;
  return loop.along_lanes ? rows * loop.run : block.outputs();
}

// What it costs a thread to get its subgroup's results to the epilogue, or to the scratch memory of a split.
void add_mma_results(const StageGeometry& geometry, Item& item, const kernels::MmaSchedule& schedule) {
  const double rows = real(schedule.row_fragments);
  const double results = real(accumulators_of(schedule));
  const bool known_lanes = schedule.shape.known_lanes;
  // A thread holds pairs of columns. Packed weights are permuted so that those of up to four fragments are adjacent.
  double lanes =
      geometry.has_packed_weights() && known_lanes ? real(2 * std::gcd(schedule.column_fragments, int64_t{4})) : 2;
  if (known_lanes) item.add(2 * rows * kFragmentAddressing, 0);
  if (schedule.split > 1 || !known_lanes) item.add(results / lanes * std::ceil(lanes / kFloatsPerAccess), results);
  if (schedule.split > 1) return;
  if (!known_lanes) {
    lanes = real(kernels::lanes_in_pass(schedule));
    item.add(rows * kOpaqueFragmentAddressing + results / kFloatsPerAccess, results);
    item.stalls += results / lanes * kMmaLatency * 2;
  }
  add_epilogue(geometry, item, results / lanes, lanes);
}

}  // namespace

StageEstimate estimate_map(const StageGeometry& geometry, int64_t lanes, int64_t side_by_side) {
  const bool transposes = geometry.stage.dense_axis >= 0;
  const bool reads_global = geometry.stage.epilogue.global;
  const int64_t passes = ceil_div(geometry.elements / lanes, geometry.threads);
  Item item;
  if (geometry.is_plain_copy()) {
    item.add(kCopyInstructions, kCopyAccesses);
  } else {
    add_epilogue(geometry, item, 1, real(lanes));
  }
  if (transposes) item.add(real(lanes), real(lanes) * std::max(kSubgroupThreads / real(side_by_side), 1.0));
  const bool is_asynchronous = geometry.is_plain_copy() && !transposes && geometry.setting.target.async_copies;
  const int64_t unroll = reads_global ? std::min(unroll_for(geometry, item.instructions), kMaxLoadsInFlight) : 1;
  item.trips = reads_global && !is_asynchronous ? real(ceil_div(passes, unroll)) / real(passes) : 0;
  item.code *= real(std::min(passes, unroll));
  StageEstimate estimate = distribute(geometry, geometry.elements / lanes, item, 0);
  estimate.unroll = unroll;
  estimate.accumulators = lanes;
  return estimate;
}

StageEstimate estimate_winograd_transform(const StageGeometry& geometry, const Shape& block) {
  constexpr double kPoints = winograd::kPoints * winograd::kPoints;
  const double lanes = real(block.back());
  Item item;
  item.add(kPoints * geometry.stage.left.instructions(lanes) + kWinogradArithmeticPerPoint * kPoints * lanes,
           kPoints * accesses_of(geometry.stage.left, lanes));
  item.trips = geometry.stage.left.global ? 1 : 0;
  add_epilogue(geometry, item, real(element_count(block)) / lanes, lanes);
  StageEstimate estimate = distribute(geometry, geometry.elements / element_count(block), item, 0);
  estimate.accumulators = static_cast<int64_t>(kPoints) * block.back();
  return estimate;
}

StageEstimate estimate_simt(const StageGeometry& geometry, const ReductionLoop& loop, const ThreadBlock& block) {
  const double outputs = real(block.outputs());
  const auto [instructions, accesses] = run_cost(geometry, loop, block);
  const int64_t runs = loop.taps * ceil_div(loop.k, loop.run * block.split);
  const bool unrolls_row = loop.depthwise_stride > 0 && loop.row_taps <= kMaxUnrolledRowTaps;
  const int64_t room = geometry.registers - kAddressRegisters - block.outputs();
  const int64_t operands = operand_registers(geometry, loop, block);
  int64_t unroll = unroll_for(geometry, instructions);
  if (geometry.budget.hoists_loads) unroll = std::min(unroll, room / operands);
  unroll = std::max(unroll, unrolls_row ? loop.row_taps : 1);
  Item item;
  item.add(real(runs) * instructions, real(runs) * accesses);
  const double spills = real(runs * std::max<int64_t>(operands - room, 0));
  item.add(spills * kSpill, spills * kSpill);
  item.code = kAddressing + real(std::min(runs, unroll)) * instructions;
  // With a single accumulator, each multiply-add waits for the one before.
  item.stalls = real(ceil_div(runs, unroll)) * kLoopStall + (block.outputs() == 1 ? real(runs * loop.run) : 0);
  if (geometry.stage.left.global || geometry.stage.right.global) item.trips = real(ceil_div(runs, unroll));
  if (block.merges_in_scratch()) {
    item.add(outputs / 2 + kScratchAddressing, outputs);
  } else {
    const double shuffles = std::log2(real(block.split));
    item.add(shuffles * kShuffle * outputs, shuffles * outputs);
    item.stalls += shuffles * kShuffleStall;
    add_epilogue(geometry, item, real(block.rows[0] * block.rows[1]), real(block.lanes));
  }
  const int64_t iterations = nest_iterations(loop.window, loop.k / (loop.run * block.split), unroll,
                                             unroll / std::max<int64_t>(runs / loop.taps, 1));
  StageEstimate estimate = distribute(geometry, geometry.elements / block.outputs() * block.split, item, iterations);
  if (block.merges_in_scratch()) add_merge(geometry, block.split, estimate);
  estimate.unroll = unroll;
  estimate.accumulators = block.outputs();
  return estimate;
}

StageEstimate estimate_mma(const StageGeometry& geometry, const ReductionLoop& loop,
                           const kernels::MmaSchedule& schedule) {
  const MmaShape& shape = schedule.shape;
  const double rows = real(schedule.row_fragments);
  const double columns = real(schedule.column_fragments);
  // One load gives two fragments of packed weights.
  const double right_loads = geometry.has_packed_weights() && shape.known_lanes ? std::ceil(columns / 2) : columns;
  const double instructions = rows + right_loads + kMma * rows * columns;
  const int64_t steps = loop.taps * ceil_div(ceil_div(loop.k, shape.k), schedule.split);
  const int64_t step_registers = schedule.column_fragments * geometry.budget.per_fragment;
  const int64_t max_unroll =
      geometry.stage.right.global ? kStreamedWeightRegisters / step_registers : kMaxUnrolledMmaSteps;
  // On a CPU, each MMA becomes hundreds of instructions.
  const int64_t unroll =
      geometry.setting.target.is_cpu ? 1 : std::min(unroll_for(geometry, 2 * instructions), max_unroll);
  Item item;
  item.add(rows * kFragmentAddressing + real(steps) * instructions,
           real(steps) * (shape.m * rows + shape.n * columns) * shape.k / kFragmentElementsPerAccess);
  item.code = kAddressing + rows * kFragmentAddressing + real(std::min(steps, unroll)) * instructions;
  item.stalls = real(steps) * std::max(0.0, kMmaLatency - instructions) + real(ceil_div(steps, unroll)) * kMmaLoopStall;
  item.mma = real(steps) * rows * columns * shape.m * shape.n * shape.k / kMultipliesPerMma;
  if (geometry.stage.right.global) item.trips = real(ceil_div(steps, unroll));
  add_mma_results(geometry, item, schedule);
  // The last step of a split, and the results of hidden lanes, have loops of their own.
  const int64_t k_steps = std::max<int64_t>(ceil_div(loop.k, shape.k) / schedule.split, 1);
  const int64_t iterations = nest_iterations(loop.window, k_steps, unroll, unroll / k_steps) +
                             nest_iterations(loop.window, 1, 1, unroll) + accumulators_of(schedule);
  StageEstimate estimate = distribute(
      geometry, geometry.count_warp_tiles(schedule) * schedule.split * schedule.subgroup_size, item, iterations);
  if (schedule.split > 1) add_merge(geometry, schedule.split, estimate);
  estimate.unroll = unroll;
  estimate.accumulators = accumulators_of(schedule);
  return estimate;
}

}  // namespace litefuse::compiler

#include "compiler/schedule/stage_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/cooperative_matrix_stage.h"

namespace litefuse::compiler {
namespace {

using kernels::Merge;

constexpr double kSubgroup = 32;
constexpr double kAddressInstructions = 14;  // To find an item's coordinates and addresses.
constexpr double kUnrolledInstructions = 320;
constexpr double kUnrolledInstructionsOnCpu = 64;
constexpr double kMmaLatency = 14;  // In instructions, from one multiply-add to the next on the same accumulator.
constexpr int64_t kMaxAccumulators = 64;
constexpr int64_t kLongestSplit = 64;

// One thread's work on one item.
struct Item {
  double instructions = kAddressInstructions;
  double accesses = 0;  // By its whole subgroup.
  double trips = 0;
  double code = kAddressInstructions;
  double stalls = 0;
  double matrix = 0;

  void add(double count, double local_accesses) {
    instructions += count;
    code += count;
    accesses += local_accesses;
  }
};

// A subgroup's accesses when each of its threads reads its own vector.
double accesses_of(const AccessCost& access_cost, double lanes) {
  return std::max(access_cost.reads, lanes * access_cost.bytes / 4) * (access_cost.global ? 1.5 : 1);
}

// How many neighbouring threads read along a transposed tensor's dense axis. The rest write along the last one.
int64_t threads_along(int64_t extent) {
  constexpr int64_t kEnough = 8;
  int64_t threads = std::min(extent, kEnough);
  while (extent % threads != 0) ++threads;
  return threads;
}

// The loop of a stage on threads: its shape, and the cost of one run of it.
struct Loop {
  int64_t taps = 1;
  int64_t row_taps = 1;
  int64_t depth = 1;
  int64_t run = 1;
  bool along_lanes = false;  // K is the last axis of what it reads.
  int64_t depthwise_stride = 0;
  Shape window;
};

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

class StagePlanner {
 public:
  StagePlanner(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box)
      : setting_(setting),
        graph_(setting.group.graph),
        stage_(stage),
        role_(role),
        box_(box),
        threads_(setting.schedule.threads),
        elements_(element_count(box)),
        widest_(std::gcd(box.back(), vector_lanes(setting.group))),
        narrowest_(role.texels ? kTexelLanes : 1) {
    for (size_t axis = 0; axis + 1 < box.size(); ++axis) {
      if (box[axis] > 1) row_axes_ = {row_axes_[1], static_cast<int>(axis)};
    }
    best_.threads.block.assign(box.size(), 1);
  }

  StagePlan plan() {
    if (stage_.anchor < 0) {
      plan_map();
    } else if (is_winograd_transform(anchor())) {
      return plan_transform();
    } else if (stage_.matrix) {
      plan_matrix();
    } else {
      plan_loops();
    }
    for (size_t i = 0; i < 2; ++i) {
      if (row_axes_.at(i) >= 0) best_.threads.block[row_axes_.at(i)] = best_rows_.at(i);
    }
    best_.threads.subgroup_size = setting_.target.subgroup_size;
    return std::move(best_);
  }

 private:
  const Op& anchor() const { return graph_.ops[stage_.anchor]; }
  int64_t row_extent(size_t i) const { return row_axes_.at(i) < 0 ? 1 : box_[row_axes_.at(i)]; }
  int64_t unroll_for(double instructions) const {
    const double budget = setting_.target.is_cpu ? kUnrolledInstructionsOnCpu : kUnrolledInstructions;
    return std::max<int64_t>(static_cast<int64_t>(budget / instructions), 1);
  }

  Work spread(int64_t items, const Item& item) const {
    const double passes = real(ceil_div(items, threads_));
    const double subgroups = std::ceil(real(items) / kSubgroup) * setting_.occupancy.tiles_per_unit;
    Work work;
    work[kSerialInstructions] = setting_.occupancy.waves * passes * (item.instructions + item.stalls);
    work[kMemoryTrips] = setting_.occupancy.waves * passes * item.trips;
    work[kIssuedInstructions] = subgroups * item.instructions;
    work[kLocalAccesses] = subgroups * item.accesses;
    work[kMmaInstructions] = subgroups * item.matrix;
    work[kCodeInstructions] = item.code;
    return work;
  }

  void add_epilogue(Item& item, double vectors, double lanes) const {
    const double stores = (role_.shared ? 1 : 0) + (role_.written ? 2 : 0);
    const double finishing = stores * 2 + lanes * (role_.zero_outside ? 1 : 0.5);
    item.add(vectors * (stage_.epilogue.instructions(lanes) + finishing),
             vectors * (accesses_of(stage_.epilogue, lanes) + stores * std::max(1.0, lanes / 2)));
    if (stage_.epilogue.global) item.trips += 1;
  }

  int64_t merge_lanes() const {
    int64_t lanes = std::clamp<int64_t>(setting_.group.stores_fp16 ? 2 : 1, narrowest_, widest_);
    while (lanes < widest_ && elements_ / lanes > threads_) lanes *= 2;
    return lanes;
  }

  Work merge_work(int64_t split) const {
    const double lanes = real(merge_lanes());
    Item item;
    item.add(real(split) * (std::ceil(lanes / 4) + lanes), real(split) * lanes);
    add_epilogue(item, 1, lanes);
    Work work = spread(elements_ / merge_lanes(), item);
    work[kBarriers] = setting_.occupancy.waves;
    return work;
  }

  int64_t scratch_pitch() const { return box_.back() + (stage_.matrix ? 4 : 0); }
  int64_t scratch_bytes(int64_t split) const { return split * elements_ / box_.back() * scratch_pitch() * 4; }

  // For `items` that are dealt out to the threads, each of which loops `each` times.
  int64_t iterations_of(int64_t items, int64_t each) const { return ceil_div(items, threads_) * (each + 1) + 1; }

  // Keeps the work if it is the cheapest so far.
  bool offer(const Work& work, int64_t scratch_parts, int64_t accumulators, int64_t iterations) {
    constexpr double kSpread = 2.5;
    constexpr double kLastResort = 1e9;
    double cost = microseconds(work, setting_.coefficients) *
                  noise(setting_.schedule.variation, hash_combine(stage_.root, offers_++), kSpread);
    if (scratch_parts > 0) iterations += iterations_of(elements_ / merge_lanes(), scratch_parts);
    const int64_t limit = setting_.target.max_loop_iterations;
    if (limit > 0 && iterations > limit / 2) cost += kLastResort * real(iterations);
    if (cost >= best_cost_) return false;
    best_cost_ = cost;
    best_.work = work;
    best_.iterations = iterations;
    best_.accumulators = accumulators;
    best_.scratch_parts = scratch_parts;
    best_.scratch_pitch = scratch_pitch();
    best_.scratch_bytes = scratch_bytes(scratch_parts);
    best_.threads.merge_lanes = best_.matrix.merge_lanes = merge_lanes();
    return true;
  }

  void plan_map() {
    // A plain copy into a tile is best at its widest, and all of its passes are in flight at once.
    const bool transposes = stage_.dense_axis >= 0;
    const bool copies = role_.outside && stage_.epilogue.per_lane <= 1;
    if (transposes) best_.threads.side_by_side = {stage_.dense_axis, threads_along(box_[stage_.dense_axis])};
    for (int64_t lanes = widest_; lanes >= (copies ? widest_ : std::clamp<int64_t>(2, narrowest_, widest_));
         lanes /= 2) {
      const int64_t passes = ceil_div(elements_ / lanes, threads_);
      Item item;
      if (copies) {
        item.add(4, 8);
      } else {
        add_epilogue(item, 1, real(lanes));
      }
      if (transposes)
        item.add(real(lanes), real(lanes) * std::max(kSubgroup / real(best_.threads.side_by_side.threads), 1.0));
      const bool asynchronous = copies && !transposes && setting_.target.async_copies;
      const int64_t unroll = stage_.epilogue.global ? std::min<int64_t>(unroll_for(item.instructions), 8) : 1;
      item.trips = stage_.epilogue.global && !asynchronous ? real(ceil_div(passes, unroll)) / real(passes) : 0;
      item.code *= real(std::min(passes, unroll));
      if (!offer(spread(elements_ / lanes, item), 0, lanes, iterations_of(elements_ / lanes, 0))) continue;
      best_.threads.block.back() = lanes;
      best_.threads.unroll = unroll;
      best_.threads.loads_first = stage_.epilogue.global && setting_.target.dependent_launch;
    }
  }

  StagePlan plan_transform() {
    constexpr double kPoints = winograd::kPoints * winograd::kPoints;
    constexpr double kArithmetic = 5 * kPoints;
    best_.threads.block = winograd_patch(anchor());
    const double outputs = real(element_count(best_.threads.block));
    best_.threads.block.back() = narrowest_;
    const double lanes = real(narrowest_);
    Item item;
    item.add(kPoints * stage_.left.instructions(lanes) + kArithmetic * lanes,
             kPoints * accesses_of(stage_.left, lanes));
    item.trips = stage_.left.global ? 1 : 0;
    add_epilogue(item, outputs, lanes);
    const int64_t items = elements_ / element_count(best_.threads.block);
    offer(spread(items, item), 0, static_cast<int64_t>(kPoints) * narrowest_, iterations_of(items, 0));
    return std::move(best_);
  }

  Loop describe_loop() const {
    const Op& op = anchor();
    const Shape& input = graph_.shape(op.inputs[0]);
    if (const auto* pool = op.as<op::Pool>()) return {.depth = tap_count(pool->window)};
    if (const auto* reduce = op.as<op::Reduce>()) {
      Loop loop;
      for (const int64_t axis : reduce->axes) loop.depth *= input[axis];
      loop.along_lanes = !reduce->axes.empty() && reduce->axes.back() + 1 == static_cast<int64_t>(input.size());
      if (loop.along_lanes) loop.run = std::gcd(input.back(), vector_lanes(setting_.group));
      return loop;
    }
    if (op.as<op::MatMul>() != nullptr) return {.depth = input.back(), .run = std::min<int64_t>(input.back(), 4)};
    const int64_t depth = graph_.shape(op.inputs[1]).back();
    Loop loop{.depth = depth, .run = std::min<int64_t>(depth, 4)};
    const auto* conv = op.as<op::Conv>();
    for (const WindowAxis& axis : conv != nullptr ? conv->window : op.as<op::TransposedConv>()->window) {
      loop.row_taps = conv != nullptr ? axis.size : ceil_div(axis.size, axis.stride);
      loop.taps *= loop.row_taps;
      loop.window.push_back(loop.row_taps);
      if (conv != nullptr && depth == 1) loop.depthwise_stride = axis.dilation == 1 ? axis.stride : axis.size;
    }
    return loop;
  }

  double right_accesses(double lanes) const {
    const double factor = weight_cost_factor(setting_.target, setting_.schedule.weight_memory);
    return accesses_of(stage_.right, lanes) * (graph_.is_constant(anchor().inputs[1]) ? factor : 1);
  }

  // Instructions and accesses for one run of the loop, with a block of `rows` by `lanes`.
  std::pair<double, double> run_cost(const Loop& loop, const std::array<int64_t, 2>& block, double lanes) const {
    const AccessCost& left = stage_.left;
    const AccessCost& right = stage_.right;
    const double rows = real(block[0] * block[1]);
    const double run = real(loop.run);
    if (!is_contraction(anchor())) {
      const double width = loop.along_lanes ? run : lanes;
      return {rows * (left.instructions(width) + width) + (loop.along_lanes ? 0 : 2), rows * accesses_of(left, width)};
    }
    if (loop.depthwise_stride > 0) {
      // Neighbours along a row share most of their taps.
      const bool along_row = row_axes_[1] + 2 == static_cast<int>(box_.size());
      const double columns = real((block[1] - 1) * loop.depthwise_stride + loop.row_taps) / real(loop.row_taps);
      const double reads = along_row ? real(block[0]) * std::min(columns, real(block[1])) : rows;
      return {reads * left.instructions(lanes) + right.instructions(lanes) * std::ceil(lanes / 4) + rows * lanes,
              reads * accesses_of(left, lanes) + right_accesses(lanes)};
    }
    // Threads side by side share their left factors, and those of other rows their right ones.
    const double side_by_side = std::min(kSubgroup, real(box_.back()) / lanes);
    return {rows * left.instructions(run) + run * right.instructions(lanes) + rows * lanes * run,
            rows * accesses_of(left, run) * std::max(0.5, 1 / side_by_side) +
                run * right_accesses(lanes) * std::max(0.5, side_by_side / kSubgroup)};
  }

  void offer_loop(const Loop& loop, const std::array<int64_t, 2>& rows, int64_t lanes, int64_t split, Merge merge) {
    const int64_t outputs = rows[0] * rows[1] * lanes;
    const bool through_scratch = split > 1 && merge != Merge::kShuffle;
    if (split > 1 && graph_.tensors[anchor().output].type == ElementType::kI64) return;  // Totals merge as 32 bits.
    if (through_scratch && scratch_bytes(split) > setting_.scratch_limit) return;
    const auto [instructions, accesses] = run_cost(loop, rows, real(lanes));
    const int64_t runs = loop.taps * ceil_div(loop.depth, loop.run * split);
    const int64_t unroll =
        std::max(unroll_for(instructions), loop.depthwise_stride > 0 && loop.row_taps <= 7 ? loop.row_taps : 1);
    Item item;
    item.add(real(runs) * instructions, real(runs) * accesses);
    item.code = kAddressInstructions + real(std::min(runs, unroll)) * instructions;
    item.stalls = real(ceil_div(runs, unroll)) * 16 + (outputs == 1 ? real(runs * loop.run) : 0);
    if (stage_.left.global || stage_.right.global) item.trips = real(ceil_div(runs, unroll));
    if (through_scratch) {
      item.add(real(outputs) / 2 + 4, real(outputs));
    } else {
      const double shuffles = std::log2(real(split));
      item.add(shuffles * 2 * real(outputs), shuffles * real(outputs));
      item.stalls += shuffles * 12;
      add_epilogue(item, real(rows[0] * rows[1]), real(lanes));
    }
    Work work = spread(elements_ / outputs * split, item);
    if (through_scratch) work += merge_work(split);
    const int64_t each = nest_iterations(loop.window, loop.depth / (loop.run * split), unroll,
                                         unroll / std::max<int64_t>(runs / loop.taps, 1));
    if (!offer(work, through_scratch ? split : 0, outputs, iterations_of(elements_ / outputs * split, each))) return;
    best_rows_ = rows;
    best_.threads.block.back() = lanes;
    best_.threads.split = split;
    best_.threads.merge = merge;
    best_.threads.run = loop.run;
    best_.threads.unroll = unroll;
  }

  void offer_splits(const Loop& loop, const std::array<int64_t, 2>& rows, int64_t lanes) {
    offer_loop(loop, rows, lanes, 1, Merge::kScratch);
    const int64_t blocks = elements_ / (rows[0] * rows[1] * lanes);
    const int64_t longest = std::min({threads_ / blocks, ceil_div(loop.depth, loop.run), kLongestSplit});
    const int64_t subgroup =
        threads_ % std::max(setting_.target.subgroup_size, 1) == 0 ? setting_.target.subgroup_size : 0;
    const Merge merge = loop.along_lanes ? Merge::kScratchAlongDepth : Merge::kScratch;
    for (int64_t split = longest; split > 1; split /= 2) offer_loop(loop, rows, lanes, split, merge);
    if (is_contraction(anchor()) || rows[1] > 1) return;
    for (int64_t split = 2; split <= subgroup && split < 2 * ceil_div(loop.depth, loop.run); split *= 2) {
      offer_loop(loop, rows, lanes, split, Merge::kShuffle);
    }
  }

  void plan_loops() {
    const Loop loop = describe_loop();
    const bool shares_reads = is_contraction(anchor());
    const Blocking blocking = setting_.schedule.blocking;
    const bool several =
        shares_reads && blocking == Blocking::kSeveral && (row_extent(0) % 2 == 0 || row_extent(1) % 2 == 0);
    const bool one = !shares_reads || blocking == Blocking::kOne;
    const int64_t max_outputs = loop.depthwise_stride > 0 || threads_ > 256 ? kMaxAccumulators / 2 : kMaxAccumulators;
    for (int64_t lanes = std::gcd(box_.back(), int64_t{8}); lanes >= narrowest_; lanes /= 2) {
      for (int64_t x = 1; x <= (one ? 1 : 8); ++x) {
        for (int64_t y = 1; y <= (one ? 1 : 4) && row_extent(1) % x == 0; ++y) {
          if (row_extent(0) % y == 0 && x * y * lanes <= max_outputs && (!several || x * y > 1))
            offer_splits(loop, {y, x}, lanes);
        }
      }
    }
  }

  // What it costs a thread to get its subgroup's results to the epilogue, or to the scratch memory of a split.
  void add_matrix_results(Item& item, const kernels::MmaSchedule& schedule, bool packed) const {
    const double rows = real(schedule.row_fragments);
    const double results = real(accumulators_of(schedule));
    const bool known_lanes = schedule.shape.known_lanes;
    double lanes = packed && known_lanes ? real(2 * std::gcd(schedule.column_fragments, int64_t{4})) : 2;
    if (known_lanes) item.add(2 * rows * 10, 0);
    if (schedule.split > 1 || !known_lanes) item.add(results / lanes * std::ceil(lanes / 4), results);
    if (schedule.split > 1) return;
    if (!known_lanes) {
      lanes = real(kernels::lanes_in_pass(schedule));
      item.add(rows * 14 + results / 4, results);
      item.stalls += results / lanes * kMmaLatency * 2;
    }
    add_epilogue(item, results / lanes, lanes);
  }

  void offer_matrix(const Loop& loop, kernels::MmaSchedule& schedule) {
    constexpr double kMultipliesPerMma = 16 * 8 * 16;
    const MmaShape& shape = schedule.shape;
    const int64_t split = schedule.split;
    const int64_t scratch = shape.known_lanes ? scratch_bytes(split > 1 ? split : 0)
                                              : kernels::opaque_scratch_bytes(schedule, box_.back(), threads_);
    if (split > 1 && scratch > setting_.scratch_limit) return;
    const double rows = real(schedule.row_fragments);
    const double columns = real(schedule.column_fragments);
    const bool packed =
        graph_.is_constant(anchor().inputs[1]) && !setting_.group.locations[anchor().inputs[1]].is_shared;
    const double right_loads = packed && shape.known_lanes ? std::ceil(columns / 2) : columns;
    const double instructions = rows + right_loads + 2 * rows * columns;
    const int64_t steps = loop.taps * ceil_div(ceil_div(loop.depth, shape.k), split);
    // Streamed weights wait in registers until they are used.
    schedule.unroll = std::min(unroll_for(2 * instructions), stage_.right.global ? 32 / schedule.column_fragments : 18);
    if (setting_.target.is_cpu) schedule.unroll = 1;  // Each matrix instruction becomes hundreds there.
    Item item;
    item.add(rows * 10 + real(steps) * instructions, real(steps) * (shape.m * rows + shape.n * columns) * shape.k / 64);
    item.code = kAddressInstructions + rows * 10 + real(std::min(steps, schedule.unroll)) * instructions;
    item.stalls = real(steps) * std::max(0.0, kMmaLatency - instructions) + real(ceil_div(steps, schedule.unroll)) * 24;
    item.matrix = real(steps) * rows * columns * shape.m * shape.n * shape.k / kMultipliesPerMma;
    if (stage_.right.global) item.trips = real(ceil_div(steps, schedule.unroll));
    add_matrix_results(item, schedule, packed);
    Work work = spread(count_warp_tiles(schedule) * split * schedule.subgroup_size, item);
    if (split > 1) work += merge_work(split);
    // The last step of a split, and the results of hidden lanes, have loops of their own.
    const int64_t k_steps = std::max<int64_t>(ceil_div(loop.depth, shape.k) / split, 1);
    const int64_t each = nest_iterations(loop.window, k_steps, schedule.unroll, schedule.unroll / k_steps) +
                         nest_iterations(loop.window, 1, 1, schedule.unroll) + accumulators_of(schedule);
    const int64_t iterations = iterations_of(count_warp_tiles(schedule) * split * schedule.subgroup_size, each);
    if (!offer(work, split > 1 ? split : 0, accumulators_of(schedule), iterations)) return;
    schedule.merge_lanes = merge_lanes();
    best_.matrix = schedule;
    best_.scratch_bytes = scratch;
  }

  static int64_t accumulators_of(const kernels::MmaSchedule& schedule) {
    return ceil_div(schedule.row_fragments * schedule.shape.m * schedule.column_fragments * schedule.shape.n,
                    schedule.subgroup_size);
  }

  int64_t count_row_fragments(const kernels::MmaSchedule& schedule) const {
    return schedule.shape.known_lanes ? ceil_div(elements_ / box_.back(), schedule.shape.m) : schedule.rows.fragments();
  }

  int64_t count_warp_tiles(const kernels::MmaSchedule& schedule) const {
    return ceil_div(count_row_fragments(schedule), schedule.row_fragments) * box_.back() /
           (schedule.column_fragments * schedule.shape.n);
  }

  // For each axis of the box, how many rows of the left tile lie between neighbouring outputs.
  Shape left_tile_steps() const {
    const TensorId left = anchor().inputs[0];
    const Region& tile = setting_.regions.needed[left];
    const auto* conv = anchor().as<op::Conv>();
    Shape steps(box_.size(), 0);
    int64_t rows = 1;
    for (size_t axis = tile.size() - 1; axis-- > 0;) {
      const bool is_broadcast = conv == nullptr && axis + 2 < tile.size() && graph_.shape(left)[axis] == 1;
      const int64_t stride = conv != nullptr && axis > 0 ? conv->window[axis - 1].stride : 1;
      steps[axis + box_.size() - tile.size()] = is_broadcast ? 0 : rows * stride;
      rows *= tile[axis].extent;
    }
    return steps;
  }

  void plan_matrix() {
    const Loop loop = describe_loop();
    kernels::MmaSchedule schedule{.shape = setting_.target.matrix.value_or(MmaShape{}),
                                  .subgroup_size = setting_.target.subgroup_size};
    if (!schedule.shape.known_lanes) schedule.rows = kernels::lay_out_rows(box_, left_tile_steps(), schedule.shape.m);
    const int64_t steps = ceil_div(loop.depth, schedule.shape.k);
    for (int64_t rows = 1; rows <= std::min<int64_t>(count_row_fragments(schedule), 4); ++rows) {
      for (int64_t columns = 1; columns <= 8; ++columns) {
        schedule.row_fragments = rows;
        schedule.column_fragments = columns;
        if (box_.back() / schedule.shape.n % columns != 0 || accumulators_of(schedule) > kMaxAccumulators) continue;
        const int64_t longest = std::min(threads_ / schedule.subgroup_size / count_warp_tiles(schedule), steps);
        for (int64_t split = 1; split <= std::max<int64_t>(longest, 1); ++split) {
          schedule.split = split;
          const bool shortens = split == 1 || ceil_div(steps, split) < ceil_div(steps, split - 1);
          if (shortens) offer_matrix(loop, schedule);
        }
      }
    }
  }

  const StageSetting& setting_;
  const Graph& graph_;
  const Stage& stage_;
  const Role& role_;
  const Shape& box_;
  int64_t threads_;
  int64_t elements_;
  int64_t widest_;  // Lanes.
  int64_t narrowest_;
  std::array<int, 2> row_axes_ = {-1, -1};  // The two innermost others that a thread's block may extend along.

  StagePlan best_;
  std::array<int64_t, 2> best_rows_ = {1, 1};
  double best_cost_ = std::numeric_limits<double>::infinity();
  uint64_t offers_ = 0;
};

}  // namespace

StagePlan plan_stage(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box) {
  return StagePlanner(setting, stage, role, box).plan();
}

}  // namespace litefuse::compiler

#include "kernels/pipeline.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/panel.h"
#include "kernels/matrix_stage.h"

namespace litefuse::kernels {
namespace {

using ir::kPanelDepth;
using ir::kPanelRows;
using ir::kPanelVectors;
using ir::kWarpgroupThreads;

constexpr int64_t kVectorLanes = kPanelDepth / kPanelVectors;

// Up to four fragments give a lane eight neighbouring columns: one 16-byte store.
int64_t interleave_of(int64_t columns) { return std::gcd(columns / kFragmentColumns, int64_t{4}); }

int64_t slot_halves(const PipelineSchedule& schedule) { return (schedule.rows + schedule.columns) * kPanelDepth; }

class Pipeline {
 public:
  Pipeline(KernelBuilder& k, const PipelineSchedule& schedule, const PipelinedProduct& product)
      : k_(k),
        schedule_(schedule),
        product_(product),
        memory_(k.shared(0, schedule.shared_bytes(), ElementType::kF16)),
        row_shape_(product.shape),
        depth_(element_count(product.contraction.window) * product.contraction.depth),
        panels_(ceil_div(depth_, kPanelDepth)),
        column_tiles_(ceil_div(product.shape.back(), schedule.columns)),
        blocks_(schedule.rows / kPanelRows / (k.threads() / kWarpgroupThreads)),
        lag_(schedule.slots > 3 ? 1 : 0),
        lead_(schedule.slots - 1 - lag_) {
    row_shape_.back() = 1;
    tiles_ = ceil_div(element_count(row_shape_), schedule.rows) * column_tiles_;
    rounds_ = ceil_div(tiles_, schedule.groups);
  }

  void run(const std::function<void()>& await_inputs) {
    k_.when(k_.thread_id() < 1, [&] {
      for (int64_t slot = 0; slot < schedule_.slots; ++slot) k_.open_signal(signal({0, slot}), 1);
    });
    for (int64_t i = 0; i < lead_; ++i) fetch_right({i / panels_, i % panels_});
    await_inputs();
    for (int64_t i = 0; i < lead_; ++i) fetch_left({i / panels_, i % panels_});
    k_.loop(rounds_, 1, [&](const Index& round) { k_.when(exists(round), [&] { compute_tile(round); }); });
  }

 private:
  // One panel of one of the group's tiles.
  struct Step {
    Index round;
    Index panel;
  };

  Value exists(const Index& round) const { return round * schedule_.groups + k_.group_id() < tiles_; }
  Index tile_of(const Index& round) const { return clamp(round * schedule_.groups + k_.group_id(), 0, tiles_ - 1); }
  Index count_of(const Step& step) const { return step.round * panels_ + step.panel; }
  Index left_start(const Step& step) const { return count_of(step) % schedule_.slots * slot_halves(schedule_); }
  Index right_start(const Step& step) const { return left_start(step) + schedule_.rows * kPanelDepth; }
  Index signal(const Step& step) const {
    return count_of(step) % schedule_.slots * ir::kSignalBytes + schedule_.slots * slot_halves(schedule_) * 2;
  }
  Index first_row_of_warpgroup() const { return k_.thread_id() / kWarpgroupThreads * (blocks_ * kPanelRows); }

  // Rows beyond the last lie outside the first axis.
  Coords output_at(const Index& round, const Index& row, const Index& column) const {
    Coords at = unflatten(tile_of(round) / column_tiles_ * schedule_.rows + row, row_shape_);
    at.back() = tile_of(round) % column_tiles_ * schedule_.columns + column;
    return at;
  }

  void fetch_right(const Step& step) {
    const int64_t halves = schedule_.columns * kPanelDepth;
    k_.when(exists(step.round) && k_.thread_id() < 1, [&] {
      const Index panel = tile_of(step.round) % column_tiles_ * panels_ + step.panel;
      k_.bulk_copy(memory_, right_start(step), product_.right, panel * halves, halves, signal(step));
    });
  }

  Value left_at(const Coords& output, const Index& depth) const {
    const Contraction& contraction = product_.contraction;
    const Index tap = clamp(depth / contraction.depth, 0, element_count(contraction.window) - 1);
    // What pads the last panel lies beyond the last tap's channels, and so is zero.
    const Index channel = depth_ % kPanelDepth == 0 ? depth % contraction.depth : depth - tap * contraction.depth;
    return read_or(product_.left, contraction.factors(output, unflatten(tap, contraction.window), channel).left, 0);
  }

  void fetch_left(const Step& step) {
    const int64_t rows_in_pass = k_.threads() / kPanelVectors;
    const Index vector = k_.thread_id() % kPanelVectors;
    const Index first_row = k_.thread_id() / kPanelVectors;
    const Index place =
        Index::bounded(apply(ir::Op::kXor, {vector.value(), (first_row % 8).value()}), 0, kPanelVectors - 1);
    k_.when(exists(step.round), [&] {
      for (int64_t pass = 0; pass < schedule_.rows / rows_in_pass; ++pass) {
        const Index row = first_row + pass * rows_in_pass;
        const Coords output = output_at(step.round, row, 0);
        Values lanes;
        for (int64_t lane = 0; lane < kVectorLanes; ++lane) {
          lanes.push_back(left_at(output, step.panel * kPanelDepth + vector * kVectorLanes + lane));
        }
        k_.store_or_copy(memory_, left_start(step) + row * kPanelDepth + place * kVectorLanes, lanes);
      }
    });
    k_.end_batch();
  }

  // At the barrier, all warpgroups have done with the slot that `ahead` takes.
  void multiply(const Step& step, const Step& ahead, const Values& sums) {
    const size_t fragments = sums.size() / blocks_;
    k_.await_batches(lead_ - 1);
    k_.barrier();
    k_.await_signal(signal(step), count_of(step) / schedule_.slots);
    for (int64_t block = 0; block < blocks_; ++block) {
      const Index left = left_start(step) + (first_row_of_warpgroup() + block * kPanelRows) * kPanelDepth;
      k_.panel_product(memory_, left, right_start(step), std::span(sums).subspan(block * fragments, fragments));
    }
    fetch_right(ahead);
    fetch_left(ahead);
    k_.await_products(lag_ * blocks_);
  }

  void compute_tile(const Index& round) {
    const Values sums = k_.panel_sums(blocks_ * schedule_.columns / kFragmentColumns);
    const int64_t within_tile = std::max<int64_t>(panels_ - lead_, 0);
    k_.loop(within_tile, 1, [&](const Index& panel) { multiply({round, panel}, {round, panel + lead_}, sums); });
    k_.loop(panels_ - within_tile, 1, [&](const Index& i) {
      const Index ahead = i + within_tile + lead_;
      multiply({round, i + within_tile}, {round + ahead / panels_, ahead % panels_}, sums);
    });
    k_.await_products(0, sums);
    for (int64_t block = 0; block < blocks_; ++block) write(round, block, sums);
  }

  // A lane holds two neighbouring columns in each of two rows of a fragment, eight rows apart.
  void write(const Index& round, int64_t block, const Values& sums) {
    const int64_t fragments = schedule_.columns / kFragmentColumns;
    const int64_t interleave = interleave_of(schedule_.columns);
    const Index lane = k_.thread_id() % kMatrixLanes;
    const Index row = first_row_of_warpgroup() + block * kPanelRows +
                      k_.thread_id() % kWarpgroupThreads / kMatrixLanes * kFragmentRows + lane / 4;
    std::vector<std::pair<Coords, Values>> vectors;
    for (int64_t first = 0; first < fragments; first += interleave) {
      for (int64_t half = 0; half < 2; ++half) {
        auto& [at, lanes] = vectors.emplace_back();
        at = output_at(round, row + half * (kFragmentRows / 2), first * kFragmentColumns + lane % 4 * (2 * interleave));
        for (int64_t i = 0; i < 2 * interleave; ++i) {
          const Value total =
              k_.matrix_element(k_.read(sums[block * fragments + first + i / 2]), static_cast<int>(half * 2 + i % 2));
          lanes.push_back(k_.let(product_.finish(next_lane(at, i), total)));
        }
      }
    }
    // No load can pass a store, so all of the epilogue's loads come first.
    for (const auto& [at, lanes] : vectors) product_.sink(at, lanes);
  }

  KernelBuilder& k_;
  const PipelineSchedule& schedule_;
  const PipelinedProduct& product_;
  ir::Memory memory_;
  Shape row_shape_;
  int64_t depth_;
  int64_t panels_;  // Along the depth.
  int64_t column_tiles_;
  int64_t blocks_;  // Left panels for each warpgroup.
  int64_t lag_;     // Steps whose products may still run when the next begins.
  int64_t lead_;    // Steps by which the copies are ahead.
  int64_t tiles_ = 0;
  int64_t rounds_ = 0;
};

}  // namespace

int64_t PipelineSchedule::shared_bytes() const {
  return round_up(slots * (slot_halves(*this) * 2 + ir::kSignalBytes), int64_t{16});
}

std::vector<Digit> panel_order(const Shape& weights, size_t column_axis, int64_t tile_columns) {
  const size_t depth_axis = 1 - column_axis;
  const int64_t interleave = interleave_of(tile_columns);
  return {
      {column_axis, tile_columns, ceil_div(weights[column_axis], tile_columns)},
      {depth_axis, kPanelDepth, ceil_div(weights[depth_axis], kPanelDepth)},
      {column_axis, interleave * kFragmentColumns, tile_columns / (interleave * kFragmentColumns)},
      {column_axis, 2, interleave},
      {depth_axis, kVectorLanes, kPanelVectors},
      {column_axis, 2 * interleave, 4},
      {column_axis, 1, 2},
      {depth_axis, 1, kVectorLanes},
  };
}

void pipeline(KernelBuilder& k, const PipelineSchedule& schedule, const PipelinedProduct& product,
              const std::function<void()>& await_inputs) {
  Pipeline(k, schedule, product).run(await_inputs);
}

}  // namespace litefuse::kernels

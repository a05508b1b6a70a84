#include "kernels/gemm_sm90.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/operand_tile.h"
#include "kernels/mma_stage.h"

namespace litefuse::kernels {
namespace {

using ir::kOperandTileK;
using ir::kOperandTileRows;
using ir::kOperandTileVectors;
using ir::kWarpgroupThreads;

constexpr int64_t kVectorLanes = kOperandTileK / kOperandTileVectors;

int64_t slot_halves(const GemmSchedule& schedule) { return (schedule.rows + schedule.columns) * kOperandTileK; }

// Shared memory holds the slots, the partial sums that a split's groups send, and then the signals.
int64_t scratch_pitch(const GemmSchedule& schedule) { return schedule.columns + 4; }
int64_t scratch_start(const GemmSchedule& schedule) { return schedule.slots * slot_halves(schedule) * 2; }
int64_t mbarriers_start(const GemmSchedule& schedule) {
  return scratch_start(schedule) + (schedule.split > 1 ? schedule.rows * scratch_pitch(schedule) * 4 : 0);
}

class Pipeline {
 public:
  Pipeline(KernelBuilder& k, const GemmSchedule& schedule, const GemmProblem& product)
      : k_(k),
        schedule_(schedule),
        product_(product),
        memory_(k.shared(0, schedule.shared_bytes(), ElementType::kF16)),
        row_shape_(product.shape),
        depth_(element_count(product.contraction.window) * product.contraction.depth),
        panels_(schedule.k_tiles_of(depth_)),
        column_tiles_(ceil_div(product.shape.back(), schedule.columns)),
        blocks_(schedule.rows / kOperandTileRows / (k.threads() / kWarpgroupThreads)),
        member_(k.workgroup_id() % schedule.split) {
    row_shape_.back() = 1;
    tiles_ = ceil_div(element_count(row_shape_), schedule.rows) * column_tiles_;
    rounds_ = ceil_div(tiles_ * schedule.split, schedule.workgroups);
    overlap_ = schedule.overlap(panels_, rounds_);
  }

  void run(const std::function<void()>& await_inputs) {
    k_.when(k_.thread_id() < 1, [&] {
      for (int64_t slot = 0; slot < schedule_.slots; ++slot) k_.mbarrier_init(signal({0, slot}), 1);
      if (schedule_.split == 1) return;
      k_.mbarrier_init(merge_mbarrier(), 1);
      k_.expect(merge_mbarrier(), schedule_.rows * schedule_.columns * 4);
    });
    for (int64_t i = 0; i < overlap_.lead; ++i) fetch_right({i / panels_, i % panels_});
    k_.hoist(ir::Hoist::kFirstIndices, schedule_.spare_registers);
    if (schedule_.split > 1) k_.cluster_barrier(static_cast<int>(schedule_.split));
    await_inputs();
    for (int64_t i = 0; i < overlap_.lead; ++i) fetch_left({i / panels_, i % panels_});
    k_.hoist(ir::Hoist::kGlobal, schedule_.spare_registers);
    if (schedule_.split > 1) load_for_merge();
    k_.loop(rounds_, 1, [&](const Index& round) { k_.when(exists(round), [&] { compute_tile(round); }); });
  }

 private:
  // One panel of one of the group's tiles.
  struct Step {
    Index round;
    Index panel;
  };

  // Neighbouring sums in a row of a tile.
  struct Vector {
    Index row;
    Index column;
    Values lanes;
  };

  Index number_of(const Index& round) const {
    return (round * schedule_.workgroups + k_.workgroup_id()) / schedule_.split;
  }
  Value exists(const Index& round) const { return number_of(round) < tiles_; }
  Index tile_of(const Index& round) const { return clamp(number_of(round), 0, tiles_ - 1); }
  Index count_of(const Step& step) const { return step.round * panels_ + step.panel; }
  Index left_start(const Step& step) const { return count_of(step) % schedule_.slots * slot_halves(schedule_); }
  Index right_start(const Step& step) const { return left_start(step) + schedule_.rows * kOperandTileK; }
  Index signal(const Step& step) const {
    return count_of(step) % schedule_.slots * ir::kMbarrierBytes + mbarriers_start(schedule_);
  }
  Index merge_mbarrier() const { return mbarriers_start(schedule_) + schedule_.slots * ir::kMbarrierBytes; }
  Index first_row_of_warpgroup() const { return k_.thread_id() / kWarpgroupThreads * (blocks_ * kOperandTileRows); }

  // Rows beyond the last lie outside the first axis.
  Coords output_at(const Index& round, const Index& row, const Index& column) const {
    Coords at = unflatten(tile_of(round) / column_tiles_ * schedule_.rows + row, row_shape_);
    at.back() = tile_of(round) % column_tiles_ * schedule_.columns + column;
    return at;
  }

  void fetch_right(const Step& step) {
    const int64_t halves = schedule_.columns * kOperandTileK;
    k_.when(exists(step.round) && k_.thread_id() < 1, [&] {
      const Index panel = (tile_of(step.round) % column_tiles_ * schedule_.split + member_) * panels_ + step.panel;
      k_.bulk_copy(memory_, right_start(step), product_.right, panel * halves, halves, signal(step));
    });
  }

  Value left_at(const Coords& output, const Index& depth) const {
    const Contraction& contraction = product_.contraction;
    const Index tap = clamp(depth / contraction.depth, 0, element_count(contraction.window) - 1);
    // What pads the last panel lies beyond the last tap's channels, and so is zero.
    const bool is_padded = schedule_.split * panels_ * kOperandTileK > depth_;
    const Index channel = is_padded ? depth - tap * contraction.depth : depth % contraction.depth;
    return read_or(product_.left, contraction.factors(output, unflatten(tap, contraction.window), channel).left, 0);
  }

  void fetch_left(const Step& step) {
    const int64_t rows_in_pass = k_.threads() / kOperandTileVectors;
    const Index vector = k_.thread_id() % kOperandTileVectors;
    const Index first_row = k_.thread_id() / kOperandTileVectors;
    const Index place =
        Index::bounded(apply(ir::Op::kXor, {vector.value(), (first_row % 8).value()}), 0, kOperandTileVectors - 1);
    k_.when(exists(step.round), [&] {
      for (int64_t pass = 0; pass < schedule_.rows / rows_in_pass; ++pass) {
        const Index row = first_row + pass * rows_in_pass;
        const Coords output = output_at(step.round, row, 0);
        Values lanes;
        for (int64_t lane = 0; lane < kVectorLanes; ++lane) {
          lanes.push_back(
              left_at(output, (member_ * panels_ + step.panel) * kOperandTileK + vector * kVectorLanes + lane));
        }
        k_.store_or_copy(memory_, left_start(step) + row * kOperandTileK + place * kVectorLanes, lanes);
      }
    });
    k_.commit_copies();
  }

  // At the barrier, all warpgroups have done with the slot that `ahead` takes.
  void multiply(const Step& step, const Step& ahead, const Values& sums) {
    const size_t fragments = sums.size() / blocks_;
    k_.await_copy_groups(overlap_.lead - 1);
    k_.barrier();
    k_.mbarrier_wait(signal(step), count_of(step) / schedule_.slots);
    for (int64_t block = 0; block < blocks_; ++block) {
      const Index left = left_start(step) + (first_row_of_warpgroup() + block * kOperandTileRows) * kOperandTileK;
      k_.wgmma(memory_, left, right_start(step), std::span(sums).subspan(block * fragments, fragments));
    }
    fetch_right(ahead);
    fetch_left(ahead);
    if (overlap_.lag < panels_ || rounds_ > 1) k_.await_wgmma(overlap_.lag * blocks_);
  }

  void compute_tile(const Index& round) {
    const Values sums = k_.wgmma_accumulators(blocks_ * schedule_.columns / kFragmentColumns);
    const int64_t within_tile = std::max<int64_t>(panels_ - overlap_.lead, 0);
    k_.loop(within_tile, 1, [&](const Index& panel) {
      multiply({round, panel}, {round, panel + overlap_.lead}, sums);
    });
    k_.loop(panels_ - within_tile, 1, [&](const Index& i) {
      const Index ahead = i + within_tile + overlap_.lead;
      multiply({round, i + within_tile}, {round + ahead / panels_, ahead % panels_}, sums);
    });
    k_.await_wgmma(0, sums);
    for (int64_t block = 0; block < blocks_; ++block) {
      if (schedule_.split == 1) write(round, vectors_of(block, sums));
      if (schedule_.split > 1) send(vectors_of(block, sums));
    }
    if (schedule_.split > 1) merge();
  }

  // A lane holds two neighbouring columns in each of two rows of a fragment, eight rows apart.
  std::vector<Vector> vectors_of(int64_t block, const Values& sums) {
    const int64_t fragments = schedule_.columns / kFragmentColumns;
    const int64_t interleave = interleave_of(schedule_.columns / kFragmentColumns);
    const Index lane = k_.thread_id() % kWarpSize;
    const Index row = first_row_of_warpgroup() + block * kOperandTileRows +
                      k_.thread_id() % kWarpgroupThreads / kWarpSize * kFragmentRows + lane / 4;
    std::vector<Vector> vectors;
    for (int64_t first = 0; first < fragments; first += interleave) {
      for (int64_t half = 0; half < 2; ++half) {
        Vector vector{row + half * (kFragmentRows / 2), first * kFragmentColumns + lane % 4 * (2 * interleave)};
        for (int64_t i = 0; i < 2 * interleave; ++i) {
          const Value fragment = k_.read(sums[block * fragments + first + i / 2]);
          vector.lanes.push_back(k_.matrix_element(fragment, static_cast<int>(half * 2 + i % 2)));
        }
        vectors.push_back(std::move(vector));
      }
    }
    return vectors;
  }

  void finish(const Index& round, std::vector<Vector>& vectors) {
    for (auto& [row, column, lanes] : vectors) {
      for (int64_t i = 0; i < std::ssize(lanes); ++i)
        lanes[i] = k_.let(product_.finish(output_at(round, row, column + i), lanes[i]));
    }
  }

  // No load can pass a store, so all of the epilogue's loads come first.
  void write(const Index& round, std::vector<Vector> vectors) {
    finish(round, vectors);
    for (const auto& [row, column, lanes] : vectors) product_.sink(output_at(round, row, column), lanes);
  }

  ir::Memory scratch() { return k_.shared(scratch_start(schedule_), 0, ElementType::kF32); }
  int64_t own_rows() const { return schedule_.rows / schedule_.split; }
  Index partial_at(const Index& part, const Index& row, const Index& column) const {
    return (part * own_rows() + row % own_rows()) * scratch_pitch(schedule_) + column;
  }

  void send(const std::vector<Vector>& vectors) {
    for (const auto& [row, column, lanes] : vectors)
      k_.send(scratch(), partial_at(member_, row, column), row / own_rows(), merge_mbarrier(), lanes);
  }

  // This thread's share of the group's own rows, as zeros.
  std::vector<Vector> merged_vectors() const {
    const int64_t share = own_rows() * schedule_.columns / k_.threads();
    const int64_t lanes = std::gcd(share, kVectorLanes);
    std::vector<Vector> vectors;
    for (int64_t pass = 0; pass < share / lanes; ++pass) {
      const Index first = (k_.thread_id() + pass * k_.threads()) * lanes;
      vectors.push_back({member_ * own_rows() + first / schedule_.columns, first % schedule_.columns, Values(lanes)});
    }
    return vectors;
  }

  // An epilogue whose results are not used leaves only its loads, which the real one then shares.
  void load_for_merge() {
    std::vector<Vector> vectors = merged_vectors();
    finish(0, vectors);
  }

  void merge() {
    k_.mbarrier_wait(merge_mbarrier(), 0);
    std::vector<Vector> vectors = merged_vectors();
    for (auto& [row, column, lanes] : vectors) {
      for (int64_t i = 0; i < std::ssize(lanes); ++i) {
        lanes[i] = k_.load(scratch(), partial_at(0, row, column + i));
        for (int64_t part = 1; part < schedule_.split; ++part)
          lanes[i] = lanes[i] + k_.load(scratch(), partial_at(part, row, column + i));
      }
    }
    write(0, std::move(vectors));
  }

  KernelBuilder& k_;
  const GemmSchedule& schedule_;
  const GemmProblem& product_;
  ir::Memory memory_;
  Shape row_shape_;
  int64_t depth_;
  int64_t panels_;  // Along the depth.
  int64_t column_tiles_;
  int64_t blocks_;  // Left panels for each warpgroup.
  Overlap overlap_;
  Index member_;  // Of the split.
  int64_t tiles_ = 0;
  int64_t rounds_ = 0;
};

}  // namespace

int64_t GemmSchedule::shared_bytes() const {
  return round_up(mbarriers_start(*this) + (slots + 1) * ir::kMbarrierBytes, int64_t{16});
}

int64_t GemmSchedule::k_tiles_of(int64_t depth) const { return ceil_div(depth, kOperandTileK * split); }

Overlap GemmSchedule::overlap(int64_t panels, int64_t rounds) const {
  if (rounds == 1 && panels <= slots) return {panels, panels};  // No slot is used twice.
  const int64_t lag = slots > 3 ? 1 : 0;
  return {slots - 1 - lag, lag};
}

std::vector<PackedAxis> operand_tile_order(const Shape& weights, size_t column_axis, const GemmSchedule& schedule) {
  const int64_t tile_columns = schedule.columns;
  const size_t depth_axis = 1 - column_axis;
  const int64_t interleave = interleave_of(tile_columns / kFragmentColumns);
  return {
      {column_axis, tile_columns, ceil_div(weights[column_axis], tile_columns)},
      {depth_axis, kOperandTileK, schedule.split * schedule.k_tiles_of(weights[depth_axis])},
      {column_axis, interleave * kFragmentColumns, tile_columns / (interleave * kFragmentColumns)},
      {column_axis, 2, interleave},
      {depth_axis, kVectorLanes, kOperandTileVectors},
      {column_axis, 2 * interleave, 4},
      {column_axis, 1, 2},
      {depth_axis, 1, kVectorLanes},
  };
}

void pipeline(KernelBuilder& k, const GemmSchedule& schedule, const GemmProblem& product,
              const std::function<void()>& await_inputs) {
  Pipeline(k, schedule, product).run(await_inputs);
}

}  // namespace litefuse::kernels

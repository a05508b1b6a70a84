#include "kernels/stages/mma_stage.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kFp16PerLane = kFragmentColumns * kFragmentK / kWarpSize;

int64_t fragments_in_load(const MmaSchedule& schedule) { return std::gcd(schedule.column_fragments, int64_t{2}); }

// One subgroup's share of the box.
struct WarpTile {
  Index first_row;
  Index column_block;
  Index part;
};

class MmaStage {
 public:
  MmaStage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule)
      : k_(k), box_(box), schedule_(schedule), row_shape_(box.extent), lane_(k.thread_id() % kWarpSize) {
    row_shape_.back() = 1;
    rows_ = element_count(row_shape_);
  }

  void for_each_warp_tile(const std::function<void(const WarpTile&)>& body) const {
    const int64_t tile_rows = schedule_.row_fragments * kFragmentRows;
    const Shape counts = {schedule_.split, ceil_div(rows_, tile_rows), box_.extent.back() / tile_columns()};
    const int64_t tiles = element_count(counts);
    const int64_t subgroups = k_.threads() / kWarpSize;
    k_.loop(ceil_div(tiles, subgroups), 1, [&](const Index& pass) {
      const Index warp_tile = pass * subgroups + k_.thread_id() / kWarpSize;
      k_.when(warp_tile < tiles, [&] {
        const Coords position = unflatten(clamp(warp_tile, 0, tiles - 1), counts);
        body({position[1] * tile_rows, position[2], position[0]});
      });
    });
  }

  Values multiply(const WarpTile& warp_tile, const Contraction& contraction, const Tile& left,
                  const RightOperand& right) const {
    Values totals(schedule_.row_fragments * schedule_.column_fragments, k_.matrix_zero());
    const auto k_step = [&](const Coords& tap, const Index& step) {
      const Values columns = right.load(warp_tile.column_block, tap, step);
      const Index k_index = step * kFragmentK + lane_ / kFragmentRows * (kFragmentK / 2);
      auto total = totals.begin();
      for (int64_t i = 0; i < schedule_.row_fragments; ++i) {
        const Coords output = output_at(warp_tile.first_row + i * kFragmentRows + lane_ % kFragmentRows, 0);
        const Index address = left.address(contraction.factors(output, tap, k_index).left);
        const Value rows = k_.matrix_load_rows(ir::Fragment::kLeft, left.memory, address, false);
        for (const Value& column : columns) {
          *total = k_.mma(rows, column, *total);
          ++total;
        }
      }
    };
    for_each_k_step(k_, contraction, schedule_, warp_tile.part, totals, k_step);
    return totals;
  }

  // A lane holds two neighbouring columns in each of two rows of a fragment, eight rows apart.
  void write(const WarpTile& warp_tile, const Values& totals, int64_t interleave, const Sink& sink) const {
    for (int64_t half = 0; half < 2 * schedule_.row_fragments; ++half) {
      const Index row = warp_tile.first_row + half * (kFragmentRows / 2) + lane_ / 4;
      k_.when(row < rows_, [&] {
        for (int64_t first = 0; first < schedule_.column_fragments; first += interleave) {
          Values lanes;
          for (int64_t i = 0; i < 2 * interleave; ++i) {
            const Value& total = totals[half / 2 * schedule_.column_fragments + first + i / 2];
            lanes.push_back(k_.matrix_element(total, static_cast<int>(half % 2 * 2 + i % 2)));
          }
          const Index column = warp_tile.column_block * tile_columns() + first * kFragmentColumns;
          sink(output_at(row, column + lane_ % 4 * (2 * interleave)), lanes);
        }
      });
    }
  }

 private:
  int64_t tile_columns() const { return schedule_.column_fragments * kFragmentColumns; }

  Coords output_at(const Index& row, const Index& column) const {
    Coords at = unflatten(clamp(row, 0, rows_ - 1), row_shape_);
    at.back() = column;
    return add(at, box_.origin);
  }

  KernelBuilder& k_;
  const Box& box_;
  const MmaSchedule& schedule_;
  Shape row_shape_;
  Index lane_;
  int64_t rows_ = 0;
};

}  // namespace

int64_t interleave_of(int64_t column_fragments) { return std::gcd(column_fragments, int64_t{4}); }

std::vector<PackedAxis> fragment_order(const Shape& weights, const WeightAxes& axes, int64_t columns,
                                       const MmaSchedule& schedule) {
  const int64_t warp_tile = schedule.column_fragments * kFragmentColumns;
  const int64_t interleave = interleave_of(schedule.column_fragments);
  const int64_t together = fragments_in_load(schedule);
  std::vector<PackedAxis> digits = {{axes.column, warp_tile, columns / warp_tile}};
  for (const size_t axis : axes.window) digits.push_back({axis, 1, weights[axis]});
  // Lane 4 * c + d holds column c of a fragment, at k = 2 * d + {0, 1, 8, 9}.
  digits.insert(digits.end(), {
                                  {axes.k, kFragmentK, ceil_div(weights[axes.k], kFragmentK)},
                                  {axes.column, interleave * kFragmentColumns, schedule.column_fragments / interleave},
                                  {axes.column, 2 * together, interleave / together},
                                  {axes.column, 2 * interleave, 4},
                                  {axes.column, 1, 2},
                                  {axes.k, 2, 4},
                                  {axes.column, 2, together},
                                  {axes.k, 8, 2},
                                  {axes.k, 1, 2},
                              });
  return digits;
}

RightOperand packed_right(KernelBuilder& k, const ir::Memory& memory, const Index& first,
                          const Contraction& contraction, const MmaSchedule& schedule) {
  const int64_t together = fragments_in_load(schedule);
  const int64_t loads = schedule.column_fragments / together;
  const int64_t steps = ceil_div(contraction.k_extent, kFragmentK);
  const auto load = [=, &k, window = contraction.window](const Index& block, const Coords& tap, const Index& step) {
    const Index position = (block * element_count(window) + flatten(tap, window)) * steps + step;
    Values fragments;
    for (int64_t i = 0; i < loads; ++i) {
      const Index lane = (position * loads + i) * kWarpSize + k.thread_id() % kWarpSize;
      const Index index = first + lane * (together * kFp16PerLane);
      for (const Value& fragment : k.matrix_load_packed(memory, index, static_cast<int>(together))) {
        fragments.push_back(fragment);
      }
    }
    return fragments;
  };
  return {load, interleave_of(schedule.column_fragments)};
}

RightOperand tiled_right(KernelBuilder& k, const Tile& tile, bool k_is_last, const Box& box,
                         const Contraction& contraction, const MmaSchedule& schedule) {
  return {[=, &k](const Index& block, const Coords& tap, const Index& step) {
    const Index lane = k.thread_id() % kFragmentK;
    const Index column = k_is_last ? lane % kFragmentColumns : 0;
    const Index k_index = step * kFragmentK + (k_is_last ? lane / kFragmentColumns * kFragmentColumns : lane);
    Values fragments;
    for (int64_t i = 0; i < schedule.column_fragments; ++i) {
      Coords output = box.origin;
      output.back() = output.back() + (block * schedule.column_fragments + i) * kFragmentColumns + column;
      const Index address = tile.address(contraction.factors(output, tap, k_index).right);
      fragments.push_back(k.matrix_load_rows(ir::Fragment::kRight, tile.memory, address, !k_is_last));
    }
    return fragments;
  }};
}

void for_each_k_step(KernelBuilder& k, const Contraction& contraction, const MmaSchedule& schedule, const Index& part,
                     Values& totals, const std::function<void(const Coords& tap, const Index& step)>& k_step) {
  const int64_t steps = ceil_div(contraction.k_extent, schedule.shape.k);
  const int64_t iterations = steps / schedule.split;
  for_each_tap(k, contraction.window, schedule.unroll / iterations, totals, [&](const Coords& tap) {
    k.loop(iterations, schedule.unroll, totals,
           [&](const Index& iteration) { k_step(tap, iteration * schedule.split + part); });
  });
  const Index last = part + iterations * schedule.split;
  k.when(last < steps, totals, [&] {
    for_each_tap(k, contraction.window, schedule.unroll, totals,
                 [&](const Coords& tap) { k_step(tap, clamp(last, 0, steps - 1)); });
  });
}

void mma_stage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule, const Contraction& contraction,
               const Tile& left, const RightOperand& right, const Tile& scratch, const Sink& sink) {
  const MmaStage stage(k, box, schedule);
  stage.for_each_warp_tile([&](const WarpTile& warp_tile) {
    const Values totals = stage.multiply(warp_tile, contraction, left, right);
    stage.write(warp_tile, totals, right.interleave,
                schedule.split == 1 ? sink : write_partial(k, scratch, warp_tile.part));
  });
  if (schedule.split > 1) merge_partials(k, box, schedule.merge_lanes, {}, scratch, sink);
}

}  // namespace litefuse::kernels

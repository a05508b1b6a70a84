#include "kernels/stages/cooperative_matrix_stage.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kFp16PerVector = 8;
constexpr int64_t kFloatsInVector = 4;

// Rows are padded by one vector, against bank conflicts.
int64_t scratch_pitch(int64_t columns) { return columns + kFloatsInVector; }

// A fragment with a single useful row gets the smallest legal stride, so its other rows overlap that one.
int64_t left_stride(const FragmentRows& rows, int64_t pitch) {
  return rows.stride == 0 ? kFp16PerVector : rows.stride * pitch;
}

Shape count_warp_tiles(const MmaSchedule& schedule, int64_t columns) {
  return {schedule.split, ceil_div(schedule.rows.fragments(), schedule.row_fragments),
          columns / (schedule.column_fragments * schedule.shape.n)};
}

// One subgroup's share of the box.
struct WarpTile {
  Index first_fragment;
  Index column_block;
  Index part;
};

class CooperativeMatrixStage {
 public:
  CooperativeMatrixStage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule, const ir::Memory& scratch)
      : k_(k),
        box_(box),
        schedule_(schedule),
        shape_(schedule.shape),
        rows_(schedule.rows),
        scratch_(scratch),
        subgroup_(k.thread_id() / schedule.subgroup_size) {}

  void for_each_warp_tile(const std::function<void(const WarpTile&)>& body) const {
    const Shape counts = count_warp_tiles(schedule_, box_.extent.back());
    const int64_t tiles = element_count(counts);
    const int64_t subgroups = k_.threads() / schedule_.subgroup_size;
    k_.loop(ceil_div(tiles, subgroups), 1, [&](const Index& pass) {
      const Index tile = pass * subgroups + subgroup_;
      k_.when(tile < tiles, [&] {
        const Coords position = unflatten(clamp(tile, 0, tiles - 1), counts);
        body({position[1] * schedule_.row_fragments, position[2], position[0]});
      });
    });
  }

  Values multiply(const WarpTile& tile, const Contraction& contraction, const Tile& left,
                  const RightOperand& right) const {
    const int64_t stride = left_stride(rows_, left.pitch);
    Values totals(schedule_.row_fragments * schedule_.column_fragments, k_.matrix_zero());
    const auto k_step = [&](const Coords& tap, const Index& step) {
      const Values columns = right.load(tile.column_block, tap, step);
      auto total = totals.begin();
      for (int64_t i = 0; i < schedule_.row_fragments; ++i) {
        const Index fragment = fragment_of(tile, i);
        const Coords run_start = add(unflatten(fragment / rows_.fragments_in_run(), rows_.runs), box_.origin);
        const Index first = left.address(contraction.factors(run_start, tap, step * shape_.k).left) +
                            fragment % rows_.fragments_in_run() * (shape_.m * stride);
        const Value rows = k_.matrix_load(ir::Fragment::kLeft, left.memory, first, stride, false);
        for (const Value& column : columns) {
          *total = k_.mma(rows, column, *total);
          ++total;
        }
      }
    };
    for_each_k_step(k_, contraction, schedule_, tile.part, totals, k_step);
    return totals;
  }

  // Passes results to the sink through the subgroup's own scratch memory, so it needs no workgroup barrier.
  void write(const WarpTile& tile, const Values& totals, const Sink& sink) const {
    const int64_t columns = columns_in_pass(schedule_);
    const int64_t pitch = scratch_pitch(columns);
    const Index own = subgroup_ * (shape_.m * pitch);
    for (int64_t i = 0; i < schedule_.row_fragments; ++i) {
      k_.when(tile.first_fragment + i < rows_.fragments(), [&] {
        for (int64_t first = 0; first < tile_columns(); first += columns) {
          k_.subgroup_barrier();
          for (int64_t column = 0; column < columns; column += shape_.n) {
            k_.matrix_store(scratch_, own + column, pitch, total_at(totals, i, first + column));
          }
          k_.subgroup_barrier();
          drain(own, fragment_of(tile, i), tile.column_block * tile_columns() + first, sink);
        }
      });
    }
  }

  void write_part(const WarpTile& tile, const Values& totals) const {
    const int64_t pitch = scratch_pitch(box_.extent.back());
    for (int64_t i = 0; i < schedule_.row_fragments; ++i) {
      const Index row = (tile.part * rows_.fragments() + fragment_of(tile, i)) * shape_.m;
      const Index first = row * pitch + tile.column_block * tile_columns();
      k_.when(tile.first_fragment + i < rows_.fragments(), [&] {
        for (int64_t column = 0; column < tile_columns(); column += shape_.n) {
          k_.matrix_store(scratch_, first + column, pitch, total_at(totals, i, column));
        }
      });
    }
  }

  void merge_parts(const Sink& sink) const {
    constexpr int64_t kUnroll = 16;
    k_.barrier();
    Accumulation parts{.k_extent = schedule_.split};
    parts.step = [&](const Value& total, const Coords& output, const Coords&, const Index& part) {
      Coords at = output;
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = at[axis] - box_.origin[axis];
      const Index row = part * (rows_.fragments() * shape_.m) + rows_.row_at(at);
      return total + k_.load(scratch_, row * scratch_pitch(box_.extent.back()) + at.back());
    };
    SimtSchedule threads{.block = Shape(box_.extent.size(), 1), .unroll = kUnroll};
    threads.block.back() = schedule_.merge_lanes;
    accumulate_stage(k_, box_, threads, parts, {}, sink);
  }

 private:
  int64_t tile_columns() const { return schedule_.column_fragments * shape_.n; }

  Index fragment_of(const WarpTile& tile, int64_t i) const {
    return clamp(tile.first_fragment + i, 0, rows_.fragments() - 1);
  }

  const Value& total_at(const Values& totals, int64_t row_fragment, int64_t column) const {
    return totals[row_fragment * schedule_.column_fragments + column / shape_.n];
  }

  // Hands one pass of results, from `first` in the scratch memory, to the sink.
  void drain(const Index& first, const Index& fragment, const Index& first_column, const Sink& sink) const {
    const int64_t columns = columns_in_pass(schedule_);
    const int64_t lanes = lanes_in_pass(schedule_);
    const int64_t items = shape_.m * columns / lanes;
    k_.loop(ceil_div(items, schedule_.subgroup_size), 1, [&](const Index& iteration) {
      const Index item = iteration * schedule_.subgroup_size + k_.thread_id() % schedule_.subgroup_size;
      const Index row = clamp(item, 0, items - 1) / (columns / lanes);
      const Index column = clamp(item, 0, items - 1) % (columns / lanes) * lanes;
      Coords at = rows_.coords_of(fragment, row);
      at.back() = first_column + column;
      const Value in_run = fragment % rows_.fragments_in_run() * shape_.m + row < rows_.length;
      k_.when(item < items && in_run && contains(box_.extent, at), [&] {
        Values values;
        for (int64_t lane = 0; lane < lanes; ++lane) {
          values.push_back(k_.load(scratch_, first + row * scratch_pitch(columns) + column + lane));
        }
        for (size_t axis = 0; axis + 1 < at.size(); ++axis) at[axis] = clamp(at[axis], 0, box_.extent[axis] - 1);
        sink(add(at, box_.origin), values);
      });
    });
  }

  KernelBuilder& k_;
  const Box& box_;
  const MmaSchedule& schedule_;
  const MmaShape& shape_;
  const FragmentRows& rows_;
  ir::Memory scratch_;
  Index subgroup_;
};

}  // namespace

std::vector<PackedAxis> opaque_fragment_order(const Shape& weights, const WeightAxes& axes, int64_t columns,
                                              const MmaSchedule& schedule) {
  const int64_t tile = schedule.column_fragments * schedule.shape.n;
  const int64_t step = schedule.shape.k;
  std::vector<PackedAxis> digits = {{axes.column, tile, columns / tile}};
  for (const size_t axis : axes.window) digits.push_back({axis, 1, weights[axis]});
  digits.insert(digits.end(),
                {{axes.k, step, ceil_div(weights[axes.k], step)}, {axes.column, 1, tile}, {axes.k, 1, step}});
  return digits;
}

RightOperand opaque_packed_right(KernelBuilder& k, const ir::Memory& memory, const Index& first,
                                 const Contraction& contraction, const MmaSchedule& schedule) {
  const int64_t steps = ceil_div(contraction.k_extent, schedule.shape.k);
  return {[=, &k, window = contraction.window](const Index& block, const Coords& tap, const Index& step) {
    const Index position = (block * element_count(window) + flatten(tap, window)) * steps + step;
    Values fragments;
    for (int64_t i = 0; i < schedule.column_fragments; ++i) {
      const Index column = (position * schedule.column_fragments + i) * schedule.shape.n;
      fragments.push_back(
          k.matrix_load(ir::Fragment::kRight, memory, first + column * schedule.shape.k, schedule.shape.k, true));
    }
    return fragments;
  }};
}

RightOperand opaque_tiled_right(KernelBuilder& k, const Tile& tile, bool k_is_last, const Box& box,
                                const Contraction& contraction, const MmaSchedule& schedule) {
  // A filter's window axes lie between its N and its K.
  int64_t stride = tile.pitch;
  for (size_t axis = 0; axis < contraction.window.size(); ++axis) stride *= tile.box.extent[axis + 1];
  return {[=, &k](const Index& block, const Coords& tap, const Index& step) {
    Values fragments;
    for (int64_t i = 0; i < schedule.column_fragments; ++i) {
      Coords output = box.origin;
      output.back() = output.back() + (block * schedule.column_fragments + i) * schedule.shape.n;
      const Index first = tile.address(contraction.factors(output, tap, step * schedule.shape.k).right);
      fragments.push_back(k.matrix_load(ir::Fragment::kRight, tile.memory, first, stride, k_is_last));
    }
    return fragments;
  }};
}

// Enough columns to give each thread one 16-byte vector of fp16.
int64_t columns_in_pass(const MmaSchedule& schedule) {
  const int64_t wanted = kFp16PerVector * schedule.subgroup_size / schedule.shape.m / schedule.shape.n;
  return std::gcd(schedule.column_fragments, std::max<int64_t>(wanted, 1)) * schedule.shape.n;
}

int64_t lanes_in_pass(const MmaSchedule& schedule) {
  return std::clamp(schedule.shape.m * columns_in_pass(schedule) / schedule.subgroup_size, kTexelLanes, kFp16PerVector);
}

int64_t opaque_scratch_bytes(const MmaSchedule& schedule, int64_t columns, int64_t threads) {
  const int64_t fragment_column_bytes = schedule.shape.m * byte_size(ElementType::kF32);
  if (schedule.split > 1) {
    return schedule.split * schedule.rows.fragments() * scratch_pitch(columns) * fragment_column_bytes;
  }
  const int64_t busy = std::min(threads / schedule.subgroup_size, element_count(count_warp_tiles(schedule, columns)));
  return busy * scratch_pitch(columns_in_pass(schedule)) * fragment_column_bytes;
}

int64_t opaque_overrun_bytes(const MmaSchedule& schedule, int64_t left_pitch) {
  const FragmentRows& rows = schedule.rows;
  const int64_t unused_rows = rows.fragments_in_run() * rows.height - rows.length;
  return unused_rows * left_stride(rows, left_pitch) * byte_size(ElementType::kF16);
}

void cooperative_matrix_stage(KernelBuilder& k, const Box& box, const MmaSchedule& schedule,
                              const Contraction& contraction, const Tile& left, const RightOperand& right,
                              const ir::Memory& scratch, const Sink& sink) {
  const CooperativeMatrixStage stage(k, box, schedule, scratch);
  stage.for_each_warp_tile([&](const WarpTile& tile) {
    const Values totals = stage.multiply(tile, contraction, left, right);
    if (schedule.split == 1) {
      stage.write(tile, totals, sink);
    } else {
      stage.write_part(tile, totals);
    }
  });
  if (schedule.split > 1) stage.merge_parts(sink);
}

}  // namespace litefuse::kernels

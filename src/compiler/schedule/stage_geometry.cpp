#include "compiler/schedule/stage_geometry.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/stages/cooperative_matrix_stage.h"

namespace litefuse::compiler {
namespace {

constexpr int64_t kMaxAccumulators = 64;
constexpr double kMaxRunInstructions = 600;
constexpr int64_t kMaxThreadsWithAllRegisters = 256;
constexpr int64_t kContractionRun = 4;
constexpr int64_t kScratchPadding = 4;  // Floats after each row of fragments, against bank conflicts.

}  // namespace

int64_t accumulators_of(const kernels::MmaSchedule& schedule) {
  return ceil_div(schedule.row_fragments * schedule.shape.m * schedule.column_fragments * schedule.shape.n,
                  schedule.subgroup_size);
}

StageGeometry::StageGeometry(const StageSetting& setting, const Stage& stage, const Role& role, const Shape& box)
    : setting(setting),
      graph(setting.group.graph),
      stage(stage),
      role(role),
      box(box),
      threads(setting.schedule.threads),
      budget(register_budget(setting.target)),
      registers(budget.among(threads)),
      elements(element_count(box)),
      max_lanes(std::gcd(box.back(), vector_lanes(setting.group))),
      min_lanes(role.texels ? kTexelLanes : 1) {
  for (size_t axis = 0; axis + 1 < box.size(); ++axis) {
    if (box[axis] > 1) row_axes = {row_axes[1], static_cast<int>(axis)};
  }
}

ReductionLoop StageGeometry::reduction_loop() const {
  const Op& op = anchor();
  const Shape& input = graph.shape(op.inputs[0]);
  if (const auto* pool = op.as<op::Pool>()) return {.k = tap_count(pool->window)};
  if (const auto* reduce = op.as<op::Reduce>()) {
    ReductionLoop loop;
    for (const int64_t axis : reduce->axes) loop.k *= input[axis];
    loop.along_lanes = !reduce->axes.empty() && reduce->axes.back() + 1 == static_cast<int64_t>(input.size());
    if (loop.along_lanes) loop.run = std::gcd(input.back(), vector_lanes(setting.group));
    // A run is always unrolled, and drivers take long over large kernels.
    while (loop.run > 1 && stage.left.instructions(real(loop.run)) > kMaxRunInstructions) loop.run /= 2;
    return loop;
  }
  if (op.as<op::MatMul>() != nullptr) return {.k = input.back(), .run = std::min(input.back(), kContractionRun)};
  const int64_t k = graph.shape(op.inputs[1]).back();
  ReductionLoop loop{.k = k, .run = std::min(k, kContractionRun)};
  const auto* conv = op.as<op::Conv>();
  for (const WindowAxis& axis : conv != nullptr ? conv->window : op.as<op::TransposedConv>()->window) {
    loop.row_taps = conv != nullptr ? axis.size : ceil_div(axis.size, axis.stride);
    loop.taps *= loop.row_taps;
    loop.window.push_back(loop.row_taps);
    if (conv != nullptr && k == 1) loop.depthwise_stride = axis.dilation == 1 ? axis.stride : axis.size;
  }
  return loop;
}

int64_t StageGeometry::merge_lanes() const {
  int64_t lanes = std::clamp<int64_t>(setting.group.stores_fp16 ? 2 : 1, min_lanes, max_lanes);
  while (lanes < max_lanes && elements / lanes > threads) lanes *= 2;
  return lanes;
}

int64_t StageGeometry::scratch_pitch() const { return box.back() + (stage.matrix ? kScratchPadding : 0); }

int64_t StageGeometry::scratch_bytes(int64_t parts) const {
  return parts * elements / box.back() * scratch_pitch() * int64_t{sizeof(float)};
}

int64_t StageGeometry::scratch_bytes(const kernels::MmaSchedule& schedule) const {
  if (!schedule.shape.known_lanes) return kernels::opaque_scratch_bytes(schedule, box.back(), threads);
  return scratch_bytes(schedule.split > 1 ? schedule.split : 0);
}

int64_t StageGeometry::count_row_fragments(const kernels::MmaSchedule& schedule) const {
  return schedule.shape.known_lanes ? ceil_div(elements / box.back(), schedule.shape.m) : schedule.rows.fragments();
}

int64_t StageGeometry::count_warp_tiles(const kernels::MmaSchedule& schedule) const {
  return ceil_div(count_row_fragments(schedule), schedule.row_fragments) * box.back() /
         (schedule.column_fragments * schedule.shape.n);
}

Shape StageGeometry::left_tile_steps() const {
  const TensorId left = anchor().inputs[0];
  const Region& tile = setting.regions.needed[left];
  const auto* conv = anchor().as<op::Conv>();
  Shape steps(box.size(), 0);
  int64_t rows = 1;
  for (size_t axis = tile.size() - 1; axis-- > 0;) {
    const bool is_broadcast = conv == nullptr && axis + 2 < tile.size() && graph.shape(left)[axis] == 1;
    const int64_t stride = conv != nullptr && axis > 0 ? conv->window[axis - 1].stride : 1;
    steps[axis + box.size() - tile.size()] = is_broadcast ? 0 : rows * stride;
    rows *= tile[axis].extent;
  }
  return steps;
}

bool StageGeometry::allows_block(const ReductionLoop& loop, const ThreadBlock& block) const {
  if (row_extent(0) % block.rows[0] != 0 || row_extent(1) % block.rows[1] != 0) return false;
  const bool has_few_registers = loop.depthwise_stride > 0 || threads > kMaxThreadsWithAllRegisters;
  if (block.outputs() > (has_few_registers ? kMaxAccumulators / 2 : kMaxAccumulators)) return false;
  // Only a contraction's rows share their reads, so nothing else gains from several.
  const Blocking blocking = is_contraction(anchor()) ? setting.schedule.blocking : Blocking::kOne;
  if (block.outputs() > block.lanes) return blocking != Blocking::kOne;
  return blocking != Blocking::kSeveral || (row_extent(0) % 2 != 0 && row_extent(1) % 2 != 0);
}

bool StageGeometry::allows_fragments(const kernels::MmaSchedule& schedule) const {
  return box.back() / schedule.shape.n % schedule.column_fragments == 0 &&
         accumulators_of(schedule) <= kMaxAccumulators;
}

bool StageGeometry::allows_split(const ThreadBlock& block) const {
  if (block.split > 1 && graph.tensors[anchor().output].type == ElementType::kI64) return false;  // Parts have 32 bits.
  return !block.merges_in_scratch() || scratch_bytes(block.split) <= setting.scratch_limit;
}

bool StageGeometry::allows_split(const kernels::MmaSchedule& schedule) const {
  return schedule.split == 1 || scratch_bytes(schedule) <= setting.scratch_limit;
}

}  // namespace litefuse::compiler

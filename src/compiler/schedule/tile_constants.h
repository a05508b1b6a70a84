#pragma once

#include <array>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/regions.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/stages.h"
#include "compiler/strategy/constant_block.h"
#include "kernels/stages/mma_stage.h"

// A kernel's constants lie in one block, cut and ordered for its tiles, so that a group fetches its own in one sweep.
namespace litefuse::compiler {

enum class ConstantForm : uint8_t {
  kWhole,      // Dense, as any tensor.
  kBox,        // The region that a tile needs, with its axes in `order`.
  kFragments,  // That region, in the order of matrix fragments.
  kImage,      // All of it, with its axes in `order`, in a texture of its own.
};

// A part of the block. A sliced one has a copy for each tile along the last axis of the grid.
struct Section {
  bool sliced = false;
  bool shared = false;  // Groups copy it to shared memory.
  int64_t offset = 0;
  int64_t bytes = 0;  // Of one slice.
};

struct ConstantPlacement {
  TensorId tensor = -1;
  ConstantForm form = ConstantForm::kWhole;
  int reader = -1;  // The op.
  size_t section = 0;
  int64_t offset = 0;  // In bytes, within a slice.
  std::optional<ImageLayout> image;
};

struct ConstantLayout {
  std::array<Section, 4> sections;
  std::vector<ConstantPlacement> placements;
  int64_t bytes = 0;
};

// Gives nothing if tensor cores would need weights that differ along another axis of the grid than the last, or if
// the weights do not fit the memory that the schedule names.
std::optional<ConstantLayout> lay_out_constants(const FusionGroup& group, const Stages& stages, const Regions& regions,
                                                const TileSchedule& schedule, const Target& target);

// The axes of a boxed constant, outermost first. Output channels come last, as they do in a thread's block.
std::vector<int64_t> box_order(const FusionGroup& group, const Stages& stages, const ConstantPlacement& placement);

// The shape with its axes in that order.
Shape ordered_shape(const FusionGroup& group, const Stages& stages, const ConstantPlacement& placement);

// Tiles read shared weights in row-major order, so they have no placement.
std::vector<PackedConstant> shared_constants(const FusionGroup& group);

// `schedules` holds one for each op, and matters for those on tensor cores.
std::vector<PackedConstant> list_packed_constants(const FusionGroup& group, const Stages& stages,
                                                  const Regions& regions, const ConstantLayout& layout,
                                                  const std::vector<kernels::MmaSchedule>& schedules);

}  // namespace litefuse::compiler

#include "compiler/schedule/tile_constants.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "kernels/stages/cooperative_matrix_stage.h"
#include "tensor/packing.h"

namespace litefuse::compiler {
namespace {

constexpr int64_t kAlignment = 16;
constexpr int64_t kSectionAlignment = 128;

size_t column_axis(const Op& contraction) {
  const auto* matmul = contraction.as<op::MatMul>();
  return matmul != nullptr && !matmul->transpose_b ? 1 : 0;
}

kernels::WeightAxes weight_axes(const Op& contraction, size_t rank) {
  kernels::WeightAxes axes{.column = column_axis(contraction)};
  axes.k = axes.column == 0 ? rank - 1 : 0;
  for (size_t axis = 1; axis + 1 < rank; ++axis) axes.window.push_back(axis);
  return axes;
}

Packing packing_of(const FusionGroup& group, const Stages& stages, const Regions& regions,
                   const ConstantPlacement& placement, const kernels::MmaSchedule& schedule, int64_t slice) {
  const Shape& shape = group.graph.shape(placement.tensor);
  if (placement.form == ConstantForm::kWhole) return row_major(shape);
  Packing packing{.origin = std::vector<int64_t>(shape.size())};
  if (placement.image) {
    const std::vector<int64_t> order = box_order(group, stages, placement);
    packing.digits = texel_order(*placement.image, ordered_shape(group, stages, placement));
    for (PackedAxis& digit : packing.digits) digit.axis = order[digit.axis];
    return packing;
  }
  const Region& region = regions.needed[placement.tensor];
  for (size_t axis = 0; axis < shape.size(); ++axis)
    packing.origin[axis] = region[axis].offset + slice * region[axis].step;
  if (placement.form == ConstantForm::kFragments) {
    const kernels::WeightAxes axes = weight_axes(group.graph.ops[placement.reader], shape.size());
    const auto order = schedule.shape.known_lanes ? kernels::fragment_order : kernels::opaque_fragment_order;
    packing.digits = order(shape, axes, region[axes.column].extent, schedule);
    return packing;
  }
  for (const int64_t axis : box_order(group, stages, placement)) {
    packing.digits.push_back({static_cast<size_t>(axis), 1, region[axis].extent});
  }
  return packing;
}

}  // namespace

std::optional<ConstantLayout> lay_out_constants(const FusionGroup& group, const Stages& stages, const Regions& regions,
                                                const TileSchedule& schedule, const Target& target) {
  ConstantLayout layout{.sections = {{{false, false}, {false, true}, {true, false}, {true, true}}}};
  const int last_grid_axis = static_cast<int>(regions.grid.size()) - 1;
  for (size_t reader = 0; reader < group.graph.ops.size(); ++reader) {
    const Op& op = group.graph.ops[reader];
    for (const TensorId id : op.inputs) {
      if (!group.graph.is_constant(id) || group.scalar(id) || group.locations[id].is_shared) continue;
      const Role& role = stages.roles[id];
      const Region& region = regions.needed[id];
      const bool boxed =
          (role.weights || op.as<op::Elementwise>() != nullptr) && std::ranges::all_of(region, [&](const Span& span) {
            return span.step == 0 || span.grid_axis == last_grid_axis;
          });
      const bool fragments = role.weights && role.matrix_operand;
      if (fragments && !boxed) return std::nullopt;
      ConstantPlacement placement{.tensor = id, .reader = static_cast<int>(reader)};
      if (role.weights && !fragments && schedule.weight_memory == WeightMemory::kTexture) {
        const ImageSupport* support = target.image_support(Storage::kTexture2d);
        if (support == nullptr) return std::nullopt;
        placement.form = ConstantForm::kImage;
        placement.image =
            lay_out_image(support->storage, ordered_shape(group, stages, placement), role.element, support->max_extent);
        if (!placement.image) return std::nullopt;
        layout.placements.push_back(placement);
        continue;
      }
      if (boxed) {
        placement.form = fragments ? ConstantForm::kFragments : ConstantForm::kBox;
        const bool sliced = std::ranges::any_of(region, [](const Span& span) { return span.step != 0; });
        const bool shared = role.weights ? schedule.share_weights : schedule.share_inputs;
        placement.section = (sliced ? 2 : 0) + (shared ? 1 : 0);
      }
      int64_t& used = layout.sections.at(placement.section).bytes;
      placement.offset = used;
      used += round_up(element_count(boxed ? extents(region) : group.graph.shape(id)) * byte_size(role.element),
                       kAlignment);
      layout.placements.push_back(placement);
    }
  }
  for (Section& section : layout.sections) {
    section.offset = layout.bytes;
    layout.bytes += round_up(section.bytes * (section.sliced ? regions.grid.back() : 1), kSectionAlignment);
  }
  if (schedule.weight_memory == WeightMemory::kConstantSpace && layout.bytes > target.constant_space_bytes)
    return std::nullopt;
  return layout;
}

std::vector<int64_t> box_order(const FusionGroup& group, const Stages& stages, const ConstantPlacement& placement) {
  std::vector<int64_t> order(group.graph.shape(placement.tensor).size());
  std::iota(order.begin(), order.end(), 0);
  if (stages.roles[placement.tensor].weights && column_axis(group.graph.ops[placement.reader]) == 0) {
    std::rotate(order.begin(), order.begin() + 1, order.end());
  }
  return order;
}

Shape ordered_shape(const FusionGroup& group, const Stages& stages, const ConstantPlacement& placement) {
  Shape shape;
  for (const int64_t axis : box_order(group, stages, placement))
    shape.push_back(group.graph.shape(placement.tensor)[axis]);
  return shape;
}

std::vector<PackedConstant> shared_constants(const FusionGroup& group) {
  std::vector<PackedConstant> constants = row_major_constants(group).constants;
  std::erase_if(constants, [](const PackedConstant& constant) { return constant.shared_bytes == 0; });
  return constants;
}

std::vector<PackedConstant> list_packed_constants(const FusionGroup& group, const Stages& stages,
                                                  const Regions& regions, const ConstantLayout& layout,
                                                  const std::vector<kernels::MmaSchedule>& schedules) {
  std::vector<PackedConstant> list = shared_constants(group);
  for (const ConstantPlacement& placement : layout.placements) {
    const Section& section = layout.sections.at(placement.section);
    for (int64_t slice = 0; slice < (section.sliced ? regions.grid.back() : 1); ++slice) {
      list.push_back({placement.tensor, group.graph.shape(placement.tensor),
                      packing_of(group, stages, regions, placement, schedules[placement.reader], slice),
                      stages.roles[placement.tensor].element,
                      section.offset + slice * section.bytes + placement.offset});
      if (placement.image) list.back().image = placement.image->format;
    }
  }
  return list;
}

}  // namespace litefuse::compiler

// Emits the kernel of a TilePlan.

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/fusion/op_kinds.h"
#include "compiler/schedule/tile_plan.h"
#include "kernels/access/image.h"
#include "kernels/access/views.h"
#include "kernels/stages/cooperative_matrix_stage.h"

namespace litefuse::compiler {
namespace {

using ir::Index;
using ir::Value;
using kernels::Box;
using kernels::Coords;
using kernels::Sink;
using kernels::Tile;

constexpr int64_t kWordsInVector = 4;
constexpr int64_t kVectorBytes = 16;

std::string kernel_name(const FusionGroup& group, const Stages& stages) {
  std::string text;
  for (const Stage& stage : stages.list) {
    if (stage.anchor >= 0) text += name(group.graph.ops[stage.anchor].attributes) + '_';
  }
  return (text.empty() ? "map_" : text) + "kernel";
}

class Generator {
 public:
  Generator(const FusionGroup& group, const TilePlan& plan, const Target& target, int64_t next_bytes)
      : group_(group),
        graph_(group.graph),
        plan_(plan),
        stages_(*plan.stages),
        target_(target),
        frame_(kernel_name(group, stages_), group, plan, target, next_bytes),
        k_(frame_.builder()),
        expressions_(frame_.expressions()),
        slice_(k_.workgroup_id() % plan.regions.grid.back()) {}

  ir::Kernel generate() {
    declare_constant_images();
    for (const PackedConstant& constant : shared_constants(group_)) frame_.bind_constant(constant);
    run_stages();
    return frame_.finish(plan_.resident);
  }

 private:
  void hoist(ir::Hoist what) {
    if (plan_.spare_registers > 0) k_.hoist(what, plan_.spare_registers);
  }

  void run_stages() {
    const bool waits_for_tiles = plan_.tiles_per_workgroup == 1 && stages_.roles[stages_.list[0].root].outside &&
                                 stages_.roles[stages_.list[0].root].shared;
    const bool needs_barrier = prepare();
    hoist(waits_for_tiles ? ir::Hoist::kFirstIndices : ir::Hoist::kGlobal);
    if (needs_barrier) k_.barrier();
    frame_.await_inputs();
    if (!waits_for_tiles) await_constants();
    Shape outer_grid = plan_.regions.grid;
    outer_grid.back() = 1;
    const int64_t tiles = element_count(outer_grid);
    k_.loop(plan_.tiles_per_workgroup, 1, [&](const Index& iteration) {
      const Index tile = iteration * plan_.workgroups_per_slice + k_.workgroup_id() / plan_.regions.grid.back();
      k_.when(tile < tiles, [&] {
        tile_position_ = kernels::unflatten(clamp(tile, 0, tiles - 1), outer_grid);
        tile_position_.back() = slice_;
        compute_tile(waits_for_tiles);
      });
    });
  }

  void declare_constant_images() {
    for (const ConstantPlacement& placement : plan_.constants.placements) {
      if (!placement.image) continue;
      const Shape shape = ordered_shape(group_, stages_, placement);
      set_ordered_constant(
          placement, read_image(k_, kernels::declare_image(k_, target_, {.constant = true}, shape, *placement.image)));
    }
  }

  void set_ordered_constant(const ConstantPlacement& placement, const kernels::Source& ordered) {
    const std::vector<int64_t> order = box_order(group_, stages_, placement);
    std::vector<int64_t> inverse(order.size());
    for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
    expressions_.set_source(placement.tensor, transposed(ordered, graph_.shape(placement.tensor), inverse));
  }

  Index slice_start(const Section& section, int64_t element_bytes) const {
    return section.sliced ? slice_ * (section.bytes / element_bytes) : 0;
  }

  void fetch_section(const Section& section, int64_t shared_offset) {
    const ir::Memory from = frame_.constants(section.offset, ElementType::kI32);
    const Index first = slice_start(section, sizeof(int32_t));
    if (section.shared) {
      const ir::Memory to = k_.shared(shared_offset, section.bytes, ElementType::kI32);
      if (copies_in_bulk()) {
        return k_.when(k_.thread_id() < 1,
                       [&] { k_.bulk_copy(to, 0, from, first, section.bytes / 4, plan_.mbarrier_offset); });
      }
      kernels::for_each_item(k_, section.bytes / kVectorBytes, 8, [&](const Index& item) {
        ir::Values words;
        for (int64_t i = 0; i < kWordsInVector; ++i) words.push_back(k_.load(from, first + item * kWordsInVector + i));
        k_.store_or_copy(to, item * kWordsInVector, words);
      });
    } else if (target_.dependent_launch) {
      frame_.prefetch(from, first, section.bytes, k_.workgroup_id() / (section.sliced ? plan_.regions.grid.back() : 1),
                      section.sliced ? plan_.workgroups_per_slice : plan_.workgroups);
    }
  }

  bool copies_in_bulk() const { return target_.bulk_copies && plan_.mbarrier_offset > 0; }

  void await_constants() {
    if (copies_in_bulk()) k_.mbarrier_wait(plan_.mbarrier_offset, 0);
    hoist(copies_in_bulk() ? ir::Hoist::kAll : ir::Hoist::kGlobal);
  }

  void clear_tile(const StagePlacement& placement) {
    const ir::Memory memory = k_.shared(placement.tile_offset, placement.tile_bytes, ElementType::kI32);
    kernels::for_each_item(k_, placement.tile_bytes / kVectorBytes, 1, [&](const Index& item) {
      k_.store(memory, item * kWordsInVector, ir::Values(kWordsInVector, Value::integer(0)));
    });
  }

  // All that does not depend on earlier kernels. Tells whether a barrier must follow.
  bool prepare() {
    bool wrote_shared = false;
    if (copies_in_bulk()) {
      const auto is_copied = [](const Section& section) { return section.shared && section.bytes > 0; };
      const auto copies = static_cast<int>(std::ranges::count_if(plan_.constants.sections, is_copied));
      k_.when(k_.thread_id() < 1, [&] { k_.mbarrier_init(plan_.mbarrier_offset, copies); });
      k_.reserve_shared_constants(plan_.mbarrier_offset);
    }
    for (size_t i = 0; i < plan_.section_offsets.size(); ++i) {
      const Section& section = plan_.constants.sections.at(i);
      if (section.bytes == 0) continue;
      fetch_section(section, plan_.section_offsets.at(i));
      wrote_shared |= section.shared;
    }
    for (const StagePlacement& placement : plan_.placements) {
      if (placement.cleared) clear_tile(placement);
      wrote_shared |= placement.cleared;
    }
    // Otherwise the barrier after the inputs serves.
    return copies_in_bulk() || (wrote_shared && !stages_.roles[stages_.list[0].root].outside);
  }

  Box box_of(const Region& region) const {
    Box box{.extent = extents(region)};
    for (const Span& span : region) {
      box.origin.push_back((span.step == 0 ? 0 : tile_position_[span.grid_axis] * span.step) + span.offset);
    }
    return box;
  }

  // The memory of a constant, and where it begins there.
  std::pair<ir::Memory, Index> locate(const ConstantPlacement& placement) {
    const Section& section = plan_.constants.sections.at(placement.section);
    const ElementType element = stages_.roles[placement.tensor].element;
    if (section.shared)
      return {k_.shared(plan_.section_offsets.at(placement.section) + placement.offset, 0, element), 0};
    return {frame_.constants(section.offset + placement.offset, element), slice_start(section, byte_size(element))};
  }

  void bind_constant(const ConstantPlacement& placement) {
    if (placement.form == ConstantForm::kFragments || placement.image) return;
    const Shape& shape = graph_.shape(placement.tensor);
    const auto [memory, first] = locate(placement);
    if (placement.form == ConstantForm::kWhole) return expressions_.set_buffer(k_, placement.tensor, {memory, shape});
    Region region;
    for (const int64_t axis : box_order(group_, stages_, placement))
      region.push_back(plan_.regions.needed[placement.tensor][axis]);
    const Tile tile{memory, box_of(region), region.back().extent, first};
    set_ordered_constant(placement, read_tile(k_, tile, {}, false));
  }

  // Tiles overlap where they have halos, and several compute the same parts. One of them writes each element.
  std::function<Value(const Coords&)> ownership(const Region& region) const {
    return [region, tile = tile_position_](const Coords& at) {
      Value owns = Value::boolean(true);
      Coords unused = tile;
      for (size_t axis = 0; axis < region.size(); ++axis) {
        const Span& span = region[axis];
        if (span.step == 0) continue;
        owns = owns && within(at[axis] - tile[span.grid_axis] * span.step, 0, span.step);
        unused[span.grid_axis] = 0;
      }
      for (const Index& index : unused) owns = owns && index < 1;
      return owns;
    };
  }

  Sink sink_of(TensorId root, const StagePlacement& placement) {
    const Role& role = stages_.roles[root];
    const Region& region = plan_.regions.needed[root];
    std::vector<Sink> sinks;
    if (role.shared) {
      const Tile tile{k_.shared(placement.tile_offset, placement.tile_bytes, role.element), box_of(region),
                      placement.pitch};
      tiles_.emplace(root, tile);
      sinks.push_back(write_tile(k_, tile, graph_.shape(root), role.zero_outside));
    }
    if (role.written) sinks.push_back(frame_.output(root, ownership(region)));
    return [sinks](const Coords& first, std::span<const Value> lanes) {
      for (const Sink& sink : sinks) sink(first, lanes);
    };
  }

  Tile scratch_of(ElementType type, const Box& box, const StagePlan& plan, const StagePlacement& placement) {
    if (plan.scratch_parts == 0) return {};
    Tile scratch{k_.shared(placement.scratch_offset, plan.scratch_bytes, type), box, plan.scratch_pitch};
    scratch.box.origin.insert(scratch.box.origin.begin(), 0);
    scratch.box.extent.insert(scratch.box.extent.begin(), plan.scratch_parts);
    return scratch;
  }

  kernels::RightOperand right_operand(const Op& op, const Box& box, const kernels::MmaSchedule& schedule) {
    const kernels::Contraction contraction = expressions_.contraction(op);
    const bool known_lanes = schedule.shape.known_lanes;
    if (stages_.roles[op.inputs[1]].weights) {
      const auto [memory, first] =
          locate(*std::ranges::find(plan_.constants.placements, op.inputs[1], &ConstantPlacement::tensor));
      return (known_lanes ? kernels::packed_right : kernels::opaque_packed_right)(k_, memory, first, contraction,
                                                                                  schedule);
    }
    const bool depth_is_last = op.as<op::MatMul>() == nullptr || op.as<op::MatMul>()->transpose_b;
    return (known_lanes ? kernels::tiled_right : kernels::opaque_tiled_right)(
        k_, tiles_.at(op.inputs[1]), depth_is_last, box, contraction, schedule);
  }

  void run_stage(const Stage& stage, const StagePlan& plan, const StagePlacement& placement) {
    const Box box = box_of(plan_.regions.computed[stage.root]);
    const Sink sink = sink_of(stage.root, placement);
    if (stage.anchor < 0) return map_stage(k_, box, plan.threads, expressions_.source(stage.root), sink);
    const Op& op = graph_.ops[stage.anchor];
    const Sink epilogue = [&](const Coords& first, std::span<const Value> totals) {
      ir::Values lanes;
      for (const Value& total : totals) {
        const Coords at = kernels::next_lane(first, std::ssize(lanes));
        lanes.push_back(expressions_.continue_from(op.output, total, stage.root, at));
      }
      sink(first, lanes);
    };
    if (is_winograd_transform(op))
      return map_stage(k_, box, plan.threads, expressions_.winograd_transform(op), epilogue);
    if (stage.matrix && !plan.matrix.shape.known_lanes) {
      // It reads beyond its left tile, so the kernel must own all the memory that the plan counted.
      const ir::Memory scratch =
          k_.shared(placement.scratch_offset, plan_.shared_bytes - placement.scratch_offset, ElementType::kF32);
      return cooperative_matrix_stage(k_, box, plan.matrix, expressions_.contraction(op), tiles_.at(op.inputs[0]),
                                      right_operand(op, box, plan.matrix), scratch, epilogue);
    }
    const Tile scratch = scratch_of(graph_.tensors[op.output].type, box, plan, placement);
    if (!stage.matrix) return accumulate_stage(k_, box, plan.threads, expressions_.accumulation(op), scratch, epilogue);
    mma_stage(k_, box, plan.matrix, expressions_.contraction(op), tiles_.at(op.inputs[0]),
              right_operand(op, box, plan.matrix), scratch, epilogue);
  }

  void compute_tile(bool awaits_constants) {
    for (const ConstantPlacement& placement : plan_.constants.placements) bind_constant(placement);
    for (size_t i = 0; i < stages_.list.size(); ++i) {
      const TensorId root = stages_.list[i].root;
      if (plan_.placements[i].barrier_before) k_.barrier();
      run_stage(stages_.list[i], plan_.stage_plans[i], plan_.placements[i]);
      // Inputs are all copied at once, so none may read another's tile.
      const bool last_input = i + 1 == stages_.list.size() || !stages_.roles[stages_.list[i + 1].root].outside;
      if (stages_.roles[root].shared) unread_tiles_.push_back(root);
      if (!last_input) continue;
      if (std::exchange(awaits_constants, false)) await_constants();
      for (const TensorId id : std::exchange(unread_tiles_, {})) {
        expressions_.set_source(id, read_tile(k_, tiles_.at(id), graph_.shape(id), stages_.roles[id].zero_outside));
      }
    }
    const bool writes_shared = !tiles_.empty() || plan_.stage_plans.back().scratch_parts > 0;
    if (plan_.tiles_per_workgroup > 1 && writes_shared) k_.barrier();
  }

  const FusionGroup& group_;
  const Graph& graph_;
  const TilePlan& plan_;
  const Stages& stages_;
  const Target& target_;
  KernelFrame frame_;
  ir::KernelBuilder& k_;
  Expressions& expressions_;
  Index slice_;
  Coords tile_position_;  // Of the tile, in the grid.
  std::map<TensorId, Tile> tiles_;
  std::vector<TensorId> unread_tiles_;
};

}  // namespace

ir::Kernel TilePlan::generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const {
  return Generator(group, *this, target, next_bytes).generate();
}

}  // namespace litefuse::compiler

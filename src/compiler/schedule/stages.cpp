#include "compiler/schedule/stages.h"

#include <algorithm>
#include <set>

#include "compiler/fusion/op_kinds.h"
#include "compiler/schedule/dense_axes.h"
#include "kernels/elementwise.h"

namespace litefuse::compiler {
namespace {

class StageFinder {
 public:
  StageFinder(const FusionGroup& group, const Target& target, const StageOptions& options)
      : group_(group),
        graph_(group.graph),
        target_(target),
        options_(options),
        roles_(graph_.tensors.size()),
        uses_(graph_.tensors.size()),
        anchors_(graph_.tensors.size(), -1) {}

  Stages find() {
    describe_tensors();
    find_epilogues();
    for (const Op& op : graph_.ops) share_operands(op);
    for (TensorId id = 0; id < tensor_count(); ++id) roles_[id].element = choose_element(id);
    dense_axes_ = find_dense_axes(graph_, roles_);
    std::vector<Stage> list;
    for (const bool outside : {true, false}) {
      for (TensorId id = 0; id < tensor_count(); ++id) {
        const Role& role = roles_[id];
        if ((role.shared || role.written) && role.outside == outside) list.push_back(make_stage(id));
      }
    }
    return {std::move(roles_), std::move(list), target_.matrix ? target_.matrix->n : 1};
  }

 private:
  TensorId tensor_count() const { return static_cast<TensorId>(roles_.size()); }
  // Shared weights are read as inputs are.
  bool is_in_block(TensorId id) const { return graph_.is_constant(id) && !group_.locations[id].is_shared; }
  const Op* producer_of(TensorId id) const {
    return roles_[id].producer < 0 ? nullptr : &graph_.ops[roles_[id].producer];
  }

  bool is_cheap_view_of_inputs(const Op& op) const {
    return is_view(op) && is_cheap(op.output) &&
           std::ranges::all_of(op.inputs, [&](TensorId id) { return roles_[id].outside; });
  }

  // A batched matmul's constant is read as any other tensor.
  bool has_packable_weights(const Op& op) const {
    const TensorId right = op.inputs.back();
    if (!is_contraction(op) || !is_in_block(right) || group_.scalar(right)) return false;
    return op.as<op::MatMul>() == nullptr || graph_.shape(right).size() == 2;
  }

  void describe_tensors() {
    for (Role& role : roles_) role.outside = true;
    for (const TensorId id : graph_.outputs) {
      roles_[id].written = true;
      roles_[id].texels = group_.locations[id].image.has_value();
    }
    std::set<TensorId> computed_on;
    for (const Op& op : graph_.ops) {
      if (!is_view(op)) computed_on.insert(op.inputs.begin(), op.inputs.end());
    }
    for (size_t i = 0; i < graph_.ops.size(); ++i) {
      const Op& op = graph_.ops[i];
      Role& role = roles_[op.output];
      role.producer = static_cast<int>(i);
      // A padded shortcut can be read from the tile that the main path has anyway.
      const bool has_tile = options_.share_inputs && op.as<op::Pad>() != nullptr && computed_on.contains(op.inputs[0]);
      role.outside = is_cheap_view_of_inputs(op) && !role.written && !has_tile;
      for (const TensorId id : op.inputs) ++uses_[id];
      roles_[op.inputs.back()].weights = has_packable_weights(op);
    }
    for (TensorId id = 0; id < tensor_count(); ++id) roles_[id].shared = roles_[id].written && uses_[id] > 0;
  }

  // The last op of the longest run of elementwise ops that alone use the anchor's result, and that no later anchor
  // took.
  size_t end_of_epilogue(size_t anchor, const std::vector<bool>& taken) const {
    std::set<TensorId> derived = {graph_.ops[anchor].output};
    TensorId newest = graph_.ops[anchor].output;
    size_t end = anchor;
    int uses_left = uses_[newest];
    for (size_t i = anchor + 1; i < graph_.ops.size() && !roles_[newest].written; ++i) {
      const Op& op = graph_.ops[i];
      const auto uses = std::ranges::count_if(op.inputs, [&](TensorId id) { return derived.contains(id); });
      if (uses == 0) continue;
      if (taken[i] || op.as<op::Elementwise>() == nullptr || graph_.shape(op.output) != graph_.shape(newest)) break;
      uses_left -= static_cast<int>(uses);
      if (uses_left == 0) end = i;
      newest = op.output;
      derived.insert(newest);
      uses_left += uses_[newest];
    }
    return end;
  }

  void find_epilogues() {
    std::vector<bool> taken(graph_.ops.size());
    for (size_t anchor = graph_.ops.size(); anchor-- > 0;) {
      if (!is_anchor(graph_.ops[anchor])) continue;
      const size_t end = end_of_epilogue(anchor, taken);
      std::set<TensorId> derived = {graph_.ops[anchor].output};
      for (size_t i = anchor + 1; i <= end; ++i) {
        if (std::ranges::none_of(graph_.ops[i].inputs, [&](TensorId id) { return derived.contains(id); })) continue;
        taken[i] = true;
        derived.insert(graph_.ops[i].output);
      }
      const TensorId root = graph_.ops[end].output;
      derived.erase(root);
      in_registers_.merge(derived);
      anchors_[root] = static_cast<int>(anchor);
      roles_[root].shared = uses_[root] > 0;
      roles_[root].padded_rows = runs_on_tensor_cores(graph_.ops[anchor]);
    }
  }

  bool runs_on_tensor_cores(const Op& op) const {
    const auto* conv = op.as<op::Conv>();
    const bool dense = op.as<op::MatMul>() != nullptr || (conv != nullptr && conv->groups == 1);
    return dense && options_.matrix && target_.matrix && group_.stores_fp16 &&
           std::ranges::none_of(op.inputs, [&](TensorId id) { return group_.ranges[id] == Range::kLarge; });
  }

  // The memory reads behind one element. Counting stops above the limit, and any arithmetic counts as above it.
  int reads_behind(TensorId id) const {
    const Op* producer = producer_of(id);
    if (producer == nullptr || roles_[id].shared) return 1;
    int reads = is_view(*producer) ? 0 : kMaxReadsInAView + 1;
    for (size_t i = 0; i < producer->inputs.size() && reads <= kMaxReadsInAView; ++i)
      reads += reads_behind(producer->inputs[i]);
    return reads;
  }

  // Whether recomputing the tensor costs only a few reads.
  bool is_cheap(TensorId id) const { return reads_behind(id) <= kMaxReadsInAView; }

  bool is_costly_and_reused(TensorId id) const { return uses_[id] > 1 && !is_cheap(id); }

  // A value that is compared must be the very one that its other readers saw, not one computed again.
  bool needs_one_rounding(const Op& reader, TensorId id) const {
    return compares(reader) && is_float(graph_.tensors[id].type) && !in_registers_.contains(id) &&
           is_costly_and_reused(id);
  }

  // Computed anew for each view of it, a chain of such values would double at each step.
  bool would_grow_exponentially(const Op& reader, TensorId id) const {
    return is_view(reader) && is_costly_and_reused(id);
  }

  // Windows and contractions read each element of an operand many times, and a gather may read its table so.
  bool would_be_recomputed(const Op& reader, TensorId id) const {
    const bool reads_once = is_view(reader) || reader.as<op::Elementwise>() != nullptr ||
                            reader.as<op::Reduce>() != nullptr ||
                            (reader.as<op::Gather>() != nullptr && id == reader.inputs[1]);
    return !reads_once && !is_cheap(id);
  }

  // A gather may read its whole table, which is too much to copy.
  bool is_table_in_memory(const Op& reader, TensorId id) const {
    return reader.as<op::Gather>() != nullptr && id == reader.inputs[0] && is_cheap(id);
  }

  bool is_staged_input(TensorId id) const { return options_.share_inputs && roles_[id].outside && !is_in_block(id); }

  // Decides which of the op's operands need a tile in shared memory.
  void share_operands(const Op& op) {
    if (roles_[op.output].outside) return;
    const bool loads_fragments = runs_on_tensor_cores(op);
    for (const TensorId id : op.inputs) {
      Role& role = roles_[id];
      role.matrix_operand |= loads_fragments;
      if (role.weights) continue;
      if (needs_one_rounding(op, id) || would_grow_exponentially(op, id)) role.shared = true;
      if (is_table_in_memory(op, id)) continue;
      if (loads_fragments || would_be_recomputed(op, id) || is_staged_input(id)) role.shared = true;
      role.zero_outside |= is_contraction(op);
      role.padded_rows |= is_contraction(op) && !is_depthwise(op);
    }
  }

  bool is_depthwise(const Op& op) const {
    return op.as<op::Conv>() != nullptr && graph_.shape(op.inputs[1]).back() == 1;
  }

  // The widest type in memory behind an input or a view of inputs.
  ElementType element_in_memory(TensorId id) const {
    const Op* producer = producer_of(id);
    if (producer == nullptr) return is_in_block(id) ? ElementType::kF32 : group_.locations[id].element;
    const bool floats =
        group_.ranges[id] == Range::kLarge || std::ranges::any_of(producer->inputs, [&](TensorId input) {
          return element_in_memory(input) == ElementType::kF32;
        });
    return floats ? ElementType::kF32 : ElementType::kF16;
  }

  ElementType choose_element(TensorId id) const {
    const Role& role = roles_[id];
    if (!is_float(graph_.tensors[id].type)) return graph_.tensors[id].type;
    if (role.matrix_operand) return ElementType::kF16;
    const bool fp16 = group_.ranges[id] == Range::kHalf;
    // Depthwise filters are small, and would have to be widened for each use.
    if (role.weights) return fp16 && graph_.shape(id).back() > 1 ? ElementType::kF16 : ElementType::kF32;
    if (role.outside) return element_in_memory(id);
    return fp16 ? ElementType::kF16 : ElementType::kF32;
  }

  struct Walk {
    TensorId start = -1;  // Computed, although it may have a tile.
    TensorId stop = -1;   // In registers.
    AccessCost cost;
    std::vector<TensorId> tiles;
    std::set<TensorId> seen;
  };

  // Inputs are all copied at once, so none of them reads another's tile.
  bool reads_tile(TensorId id, const Walk& walk) const {
    return roles_[id].shared && id != walk.start && (walk.start < 0 || !roles_[walk.start].outside);
  }

  void add_read(TensorId id, double times, bool scattered, Walk& walk) const {
    const Role& role = roles_[id];
    const bool from_tile = reads_tile(id, walk);
    const bool is_staged_constant = is_in_block(id) && (role.weights ? options_.share_weights : options_.share_inputs);
    const bool global = !from_tile && !is_staged_constant;
    const ElementType element = from_tile || role.weights ? role.element : element_in_memory(id);
    const double instructions = global ? 3 : 1;
    AccessCost& cost = walk.cost;
    (scattered ? cost.per_lane : cost.per_vector) += times * instructions * (scattered ? 2 : 1);
    cost.per_lane += element == ElementType::kF16 ? times : 0;
    cost.reads += times;
    cost.bytes += times * static_cast<double>(byte_size(element)) * (scattered ? 2 : 1);
    cost.global |= global;
    if (from_tile) walk.tiles.push_back(id);
  }

  // `scattered`: neighbouring lanes are not neighbours in memory.
  void add_expression(TensorId id, double times, bool scattered, Walk& walk) const {
    const bool in_code = group_.scalar(id) && (!roles_[id].shared || id == walk.start);
    if (id == walk.stop || in_code || !walk.seen.insert(id).second) return;
    const Op* op = producer_of(id);
    if (op == nullptr || reads_tile(id, walk)) return add_read(id, times, scattered, walk);
    if (const auto* dequantize = op->as<op::Dequantize>()) {
      const auto loads = static_cast<double>(op->inputs.size());
      walk.cost.per_lane += times * (2 + loads);
      walk.cost.per_vector += times * 3 * loads;
      walk.cost.reads += times * loads;
      walk.cost.bytes += times * static_cast<double>(dequantize->bits) / 8;
      walk.cost.global = true;
      return;
    }
    double reads = 1;
    if (const auto* elementwise = op->as<op::Elementwise>()) {
      walk.cost.per_lane += times * kernels::instruction_count(elementwise->function);
    } else if (const auto* pool = op->as<op::Pool>()) {
      reads = static_cast<double>(tap_count(pool->window));
    } else if (const auto* index = op->as<op::PoolIndex>()) {
      reads = static_cast<double>(tap_count(index->window));
    } else if (const auto* resize = op->as<op::Resize>()) {
      reads = resize->sampling.interpolation == Interpolation::kBilinear ? 4 : 1;
      walk.cost.per_vector += times * 24;
    } else if (const auto* transpose = op->as<op::Transpose>()) {
      scattered |= transpose->order.back() + 1 != static_cast<int64_t>(transpose->order.size());
    } else {
      const auto* gather = op->as<op::Gather>();
      scattered |= op->as<op::Unfold>() != nullptr || (gather != nullptr && graph_.shape(op->inputs[1]).back() > 1);
    }
    if (reads > 1) walk.cost.per_lane += times * reads * 1.5;
    for (const TensorId input : op->inputs) add_expression(input, times * reads, scattered, walk);
  }

  Walk walk_from(TensorId id, TensorId start, TensorId stop) const {
    Walk walk{start, stop};
    add_expression(id, 1, false, walk);
    return walk;
  }

  Stage make_stage(TensorId root) const {
    Stage stage{.root = root, .anchor = anchors_[root]};
    const Op* anchor = stage.anchor < 0 ? nullptr : &graph_.ops[stage.anchor];
    Walk epilogue = walk_from(root, root, anchor == nullptr ? -1 : anchor->output);
    stage.epilogue = epilogue.cost;
    stage.epilogue_tiles = std::move(epilogue.tiles);
    stage.dense_axis = dense_axes_[anchor == nullptr ? root : anchor->inputs[0]];
    if (anchor == nullptr) return stage;
    stage.matrix = runs_on_tensor_cores(*anchor);
    for (size_t i = 0; i < anchor->inputs.size(); ++i) {
      const Walk operand = walk_from(anchor->inputs[i], -1, -1);
      (i == 0 ? stage.left : stage.right) = operand.cost;
      stage.operand_tiles.insert(stage.operand_tiles.end(), operand.tiles.begin(), operand.tiles.end());
    }
    return stage;
  }

  const FusionGroup& group_;
  const Graph& graph_;
  const Target& target_;
  StageOptions options_;
  std::vector<Role> roles_;
  std::vector<int> uses_;
  std::vector<int> dense_axes_;
  std::vector<int> anchors_;         // For each stage's root.
  std::set<TensorId> in_registers_;  // From an anchor to just before its root. Each is computed once.
};

}  // namespace

Stages find_stages(const FusionGroup& group, const Target& target, const StageOptions& options) {
  return StageFinder(group, target, options).find();
}

}  // namespace litefuse::compiler

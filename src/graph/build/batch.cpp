// In the batched graph, each run-time tensor holds its items one after another. An op sees the batch either instead
// of a leading extent of 1 or along a new leading axis, and never works across that axis, so items cannot mix. Going
// from one view to the other is a reshape.
#include "graph/build/batch.h"

#include <algorithm>

#include "base/error.h"
#include "graph/build/builder.h"
#include "graph/build/term.h"

namespace litefuse {
namespace {

bool starts_with_one(const Shape& shape) { return !shape.empty() && shape[0] == 1; }

void prepend(std::vector<int64_t>& values, int64_t value) { values.insert(values.begin(), value); }

// Whether the op passes a leading extent of 1 through untouched, so that it can become the batch axis.
bool has_room_for_items(const Graph& graph, const Op& op, const std::vector<bool>& shared) {
  const Shape& output = graph.shape(op.output);
  if (!starts_with_one(output)) return false;
  if (const auto* transpose = op.as<op::Transpose>()) return transpose->order[0] == 0;
  if (const auto* concat = op.as<op::Concat>()) return concat->axis != 0;
  if (const auto* gather = op.as<op::Gather>()) return gather->axis != 0;
  if (op.as<op::MatMul>() != nullptr) return output.size() > 2 || shared[op.inputs[1]];
  if (op.as<op::Unfold>() != nullptr) return output.size() > 2;
  const Shape& input = graph.shape(op.inputs[0]);
  return input.size() < output.size() || input[0] == 1;
}

// Gives the attributes a new leading axis of extent 1.
struct AxisAdder {
  void operator()(op::Reduce& op) const {
    for (int64_t& axis : op.axes) ++axis;
  }
  void operator()(op::Transpose& op) const {
    for (int64_t& axis : op.order) ++axis;
    prepend(op.order, 0);
  }
  void operator()(op::Slice& op) const {
    prepend(op.start, 0);
    prepend(op.step, 1);
    prepend(op.shape, 1);
  }
  void operator()(op::Pad& op) const {
    prepend(op.before, 0);
    prepend(op.after, 0);
  }
  void operator()(op::Broadcast& op) const { prepend(op.shape, 1); }
  void operator()(op::Concat& op) const { ++op.axis; }
  void operator()(op::Gather& op) const { ++op.axis; }
  void operator()(op::Elementwise& /*op*/) const {}
  void operator()(op::MatMul& /*op*/) const {}
  void operator()(op::Unfold& /*op*/) const {}
  void operator()(auto& /*op*/) const { internal_error("an op has no rule for batches"); }
};

// Makes attributes whose leading axis has extent 1 pass `batch` items along it.
void widen_leading_axis(op::Attributes& attributes, int64_t batch) {
  if (auto* reduce = std::get_if<op::Reduce>(&attributes)) std::erase(reduce->axes, 0);
  if (auto* broadcast = std::get_if<op::Broadcast>(&attributes)) broadcast->shape[0] = batch;
  if (auto* slice = std::get_if<op::Slice>(&attributes)) {
    slice->step[0] = 1;
    slice->shape[0] = batch;
  }
}

class Batcher {
 public:
  Batcher(GraphBuilder& builder, const Graph& single, int64_t batch)
      : single_(single), batch_(batch), values_(single.tensors.size(), -1), builder_(builder) {}

  const std::vector<TensorId>& run(std::span<const BatchInput> inputs) {
    for (const Tensor& tensor : single_.tensors) shared_.push_back(tensor.constant.has_value());
    for (size_t i = 0; i < inputs.size(); ++i) {
      define(single_.inputs[i], inputs[i].id);
      shared_[single_.inputs[i]] = inputs[i].is_shared;
    }
    for (TensorId id = 0; id < std::ssize(single_.tensors); ++id) {
      const Tensor& tensor = single_.tensors[id];
      if (tensor.constant) define(id, builder_.graph.add_constant(tensor.type, tensor.shape, *tensor.constant));
    }
    for (const Op& op : single_.ops) {
      builder_.origin = op.origin;
      if (std::ranges::all_of(op.inputs, [&](TensorId id) -> bool { return shared_[id]; })) {
        keep_shared(op);
        continue;
      }
      try {
        define(op.output, builder_.reshape(rewrite(op), usual_shape(op.output)));
      } catch (const InputError& error) {
        reject("{} (op {}) cannot take a batch of {}: {}", op.origin.name, op.origin.index, batch_, error.what());
      }
    }
    return values_;
  }

  TensorId all_items(TensorId id) { return items(id, usual_shape(id).size()); }

 private:
  // The shape of all items in `rank` axes, which must leave a leading 1 for them.
  Shape shape_in_rank(TensorId id, size_t rank) const {
    Shape shape = single_.shape(id);
    shape.insert(shape.begin(), rank - shape.size(), 1);
    ensure(starts_with_one(shape), "a batch has no axis of its own");
    shape[0] = batch_;
    return shape;
  }

  Shape usual_shape(TensorId id) const { return batched_shape(single_.shape(id), batch_); }

  // A constant is repeated for each item.
  TensorId items(TensorId id, size_t rank) {
    if (shared_[id]) return builder_.emit(op::Broadcast{shape_in_rank(id, rank)}, {values_[id]});
    return builder_.reshape(values_[id], shape_in_rank(id, rank));
  }

  // Packed weights are unpacked by ops on constants, which must not be folded.
  void keep_shared(const Op& op) {
    std::vector<TensorId> operands = op.inputs;
    for (TensorId& id : operands) id = values_[id];
    values_[op.output] = builder_.graph.add_op(op.attributes, std::move(operands), op.origin);
    shared_[op.output] = true;
  }

  TensorId rewrite(const Op& op) {
    if (op.as<op::Reshape>() != nullptr) return values_[op.inputs[0]];
    if (op.as<op::UpdateSlice>() != nullptr) return rewrite_update(op);
    if (op.traits().on_images) return rewrite_image_op(op);
    if (const auto* recurrence = op.as<op::Recurrence>()) return rewrite_recurrence(op, recurrence->states);

    op::Attributes attributes = op.attributes;
    size_t rank = single_.shape(op.output).size();
    if (!has_room_for_items(single_, op, shared_)) {
      std::visit(AxisAdder{}, attributes);
      ++rank;
    }
    widen_leading_axis(attributes, batch_);
    const bool broadcasts = op.as<op::Concat>() == nullptr;
    std::vector<TensorId> operands;
    operands.reserve(op.inputs.size());
    for (const TensorId id : op.inputs) {
      operands.push_back(broadcasts && shared_[id] ? values_[id] : items(id, rank));
      if (op.as<op::Gather>() == nullptr || builder_.rank(operands.back()) == static_cast<int64_t>(rank)) continue;
      Shape shape = builder_.shape(operands.back());
      prepend(shape, 1);
      operands.back() = builder_.reshape(operands.back(), shape);
    }
    return builder_.emit(std::move(attributes), std::move(operands));
  }

  // These treat the images along their leading axis apart, however many there are.
  TensorId rewrite_image_op(const Op& op) {
    Shape images = single_.shape(op.inputs[0]);
    images[0] *= batch_;
    if (op.inputs.size() == 1) return builder_.emit(op.attributes, {builder_.reshape(values_[op.inputs[0]], images)});
    if (op.as<op::Unpool>() != nullptr) {
      const size_t rank = images.size() + (images[0] == batch_ ? 0 : 1);
      return builder_.emit(op.attributes, {builder_.reshape(items(op.inputs[0], rank), images),
                                           builder_.reshape(items(op.inputs[1], rank), images)});
    }
    if (!shared_[op.inputs[1]]) return rewrite_item_by_item(op);
    return builder_.emit(op.attributes, {builder_.reshape(values_[op.inputs[0]], images), values_[op.inputs[1]]});
  }

  // The items are more rows, if they share the cell's operands.
  TensorId rewrite_recurrence(const Op& op, int states) {
    std::vector<TensorId> operands;
    for (const TensorId id : op.inputs) {
      if (std::ssize(operands) > states) {
        if (!shared_[id]) return rewrite_item_by_item(op);
        operands.push_back(values_[id]);
        continue;
      }
      Shape rows = single_.shape(id);
      rows[0] *= batch_;
      operands.push_back(builder_.reshape(all_items(id), rows));
    }
    return builder_.graph.add_op(op.attributes, std::move(operands), op.origin);
  }

  // With a shared start, one update spans the batch axis.
  TensorId rewrite_update(const Op& op) {
    if (!shared_[op.inputs[2]]) return rewrite_update_by_gathers(op);
    const size_t rank = single_.shape(op.output).size() + 1;
    const TensorId start = builder_.emit(op::Pad{{1}, {0}}, {values_[op.inputs[2]]});
    return builder_.emit(op::UpdateSlice{}, {items(op.inputs[0], rank), items(op.inputs[1], rank), start});
  }

  // Each item has its own start: gather the update to the tensor's shape, and select it where it applies.
  TensorId rewrite_update_by_gathers(const Op& op) {
    const Shape& target = single_.shape(op.inputs[0]);
    const Shape& part = single_.shape(op.inputs[1]);
    const int64_t rank = std::ssize(target);
    const lowering::Term starts{&builder_, items(op.inputs[2], rank + 1)};
    lowering::Term spread = starts.with(items(op.inputs[1], rank + 1));
    lowering::Term inside = starts.with(builder_.scalar(ElementType::kBool, 1));
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (part[axis] == target[axis]) continue;
      const lowering::Term start = clamp(starts.slice(-1, axis, 1), 0, target[axis] - part[axis]);
      const lowering::Term from = lowering::counting(builder_, target[axis], rank - 1 - axis) - start;
      const lowering::Term clamped = clamp(from, 0, part[axis] - 1);
      inside = min(inside, equal(from, clamped));
      spread = spread.emit(op::Gather{axis + 1}, clamped);
    }
    return builder_.select(inside.id, spread.id, items(op.inputs[0], rank + 1));
  }

  // For an op whose weights differ between items.
  TensorId rewrite_item_by_item(const Op& op) {
    std::vector<TensorId> results;
    for (int64_t item = 0; item < batch_; ++item) {
      std::vector<TensorId> operands;
      for (const TensorId id : op.inputs) {
        const TensorId part = shared_[id] ? values_[id] : builder_.slice(values_[id], 0, item, 1);
        operands.push_back(builder_.reshape(part, single_.shape(id)));
      }
      results.push_back(builder_.emit(op.attributes, std::move(operands)));
    }
    return builder_.emit(op::Concat{0}, std::move(results));
  }

  void define(TensorId id, TensorId batched) {
    values_[id] = batched;
    Tensor& tensor = builder_.graph.tensors[batched];
    if (tensor.file_index >= 0) return;
    tensor.file_index = single_.tensors[id].file_index;
    tensor.name = single_.tensors[id].name;
  }

  const Graph& single_;
  int64_t batch_;
  std::vector<TensorId> values_;  // By tensor of `single_`.
  std::vector<bool> shared_;      // Likewise: whether it is the same for all items.
  GraphBuilder& builder_;
};

}  // namespace

Shape batched_shape(Shape item, int64_t batch) {
  if (batch == 1) return item;
  if (!starts_with_one(item)) prepend(item, 1);
  item[0] = batch;
  return item;
}

Graph with_batch(const Graph& graph, int64_t batch, bool keeps_structure) {
  GraphBuilder builder;
  builder.keeps_structure = keeps_structure;
  // The constants have passed the budget of their model already.
  builder.budget = Budget(constant_bytes(graph));
  std::vector<BatchInput> inputs;
  inputs.reserve(graph.inputs.size());
  for (const TensorId id : graph.inputs)
    inputs.push_back({builder.graph.add_input(graph.tensors[id].type, batched_shape(graph.shape(id), batch))});
  Batcher batcher(builder, graph, batch);
  batcher.run(inputs);
  for (const TensorId id : graph.outputs) builder.graph.outputs.push_back(batcher.all_items(id));
  builder.graph.faults = graph.faults;
  builder.graph.sharing = graph.sharing;
  remove_unused(builder.graph);
  return std::move(builder.graph);
}

std::vector<TensorId> emit_batch(GraphBuilder& builder, const Graph& graph, std::span<const BatchInput> inputs,
                                 int64_t batch) {
  return Batcher(builder, graph, batch).run(inputs);
}

}  // namespace litefuse

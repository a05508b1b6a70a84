// PyTorch's converter leaves activations, norms and shortcuts in NCHW, between transposes, so their readers would
// gather element by element. This pass hoists such ops above the transposes, which then cancel.
#include <algorithm>
#include <map>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

constexpr size_t kMaxSteps = 8;

struct Loop {
  int64_t count = 1;
  int64_t stride = 1;
  bool operator==(const Loop&) const = default;
};

// The loop nest, outermost first, that visits a view's elements in its source. Contiguous loops are merged.
using Nest = std::vector<Loop>;

void append(Nest& nest, Loop inner) {
  if (nest.empty() || nest.back().stride != inner.count * inner.stride) return nest.push_back(inner);
  nest.back() = {nest.back().count * inner.count, inner.stride};
}

// The loops of each axis, or nothing if an axis ends in the middle of an iteration.
std::optional<std::vector<Nest>> split_by_axes(const Nest& nest, const Shape& shape) {
  std::vector<Nest> axes(shape.size());
  auto next = nest.begin();
  Loop loop;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t left = shape[axis]; left > 1;) {
      if (loop.count == 1) loop = *next++;
      const int64_t taken = std::min(left, loop.count);
      if (left % taken != 0 || loop.count % taken != 0) return std::nullopt;
      left /= taken;
      loop.count /= taken;
      axes[axis].push_back({taken, loop.count * loop.stride});
    }
  }
  return axes;
}

struct View {
  TensorId source = -1;
  Nest nest;
  std::vector<Op> steps;  // Reshapes and transposes.

  bool moves() const { return nest.size() > 1; }
};

class Canceller {
 public:
  explicit Canceller(Graph& graph) : graph_(graph) {}

  void run() {
    rewrite_ops(graph_, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
      positions_[op.output] = static_cast<int>(positions_.size());
      if (element_count(graph_.shape(op.output)) <= 1 || element_count(graph_.shape(op.inputs[0])) == 0)
        return std::nullopt;
      if (op.as<op::Reduce>() != nullptr) return hoist_reduction(op);
      if (is_reshape_or_transpose(&op)) return extend_view(op);
      return op.as<op::Elementwise>() != nullptr ? hoist_elementwise(op) : std::nullopt;
    });
    for (Op& op : graph_.ops) {
      for (TensorId& input : op.inputs) {
        if (const auto same = same_as_.find(input); same != same_as_.end()) input = same->second;
      }
    }
  }

 private:
  View view_of(TensorId id) const {
    const auto known = views_.find(id);
    return known != views_.end() ? known->second : View{id, {{element_count(graph_.shape(id)), 1}}, {}};
  }

  int position_of(TensorId id) const {
    const auto position = positions_.find(id);
    return position != positions_.end() ? position->second : -1;
  }

  std::optional<TensorId> extend_view(const Op& op) {
    View view = view_of(op.inputs[0]);
    const bool moved = view.moves();
    if (const auto* transpose = op.as<op::Transpose>()) {
      const auto axes = split_by_axes(view.nest, graph_.shape(op.inputs[0]));
      if (!axes) return std::nullopt;
      view.nest.clear();
      for (const int64_t axis : transpose->order) {
        for (const Loop& loop : (*axes)[axis]) append(view.nest, loop);
      }
    }
    view.steps.push_back(op);
    const bool cancels = moved && !view.moves();
    if (cancels) view.steps = {{op::Reshape{graph_.shape(op.output)}, {view.source}, op.output, op.origin}};
    if (view.steps.size() <= kMaxSteps) views_[op.output] = view;
    if (!view.moves() && graph_.shape(view.source) == graph_.shape(op.output)) same_as_[op.output] = view.source;
    return cancels ? std::optional(emit_steps(view)) : std::nullopt;
  }

  TensorId emit_steps(const View& view) {
    TensorId id = view.source;
    for (const Op& step : view.steps) id = graph_.add_op(step.attributes, {id}, step.origin);
    return id;
  }

  // The shape that broadcasts over the view's source as `part` does over the view, whose shape is `whole`.
  std::optional<Shape> shape_in_source(const Shape& part, const Shape& whole, const View& view) const {
    if (element_count(part) == 1) return Shape{1};
    const auto axes = split_by_axes(view.nest, whole);
    if (!axes) return std::nullopt;
    Nest kept;
    for (size_t axis = 0; axis < part.size(); ++axis) {
      if (part[axis] == 1) continue;
      for (const Loop& loop : (*axes)[axis + whole.size() - part.size()]) append(kept, loop);
    }
    if (!std::ranges::is_sorted(kept, std::greater(), &Loop::stride)) return std::nullopt;
    Shape shape = graph_.shape(view.source);
    const Shape strides = dense_strides(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto holds_axis = [&](const Loop& loop) {
        return loop.stride <= strides[axis] && shape[axis] * strides[axis] <= loop.count * loop.stride;
      };
      if (std::ranges::none_of(kept, holds_axis)) shape[axis] = 1;
    }
    if (element_count(shape) != element_count(part)) return std::nullopt;
    // Leading axes of 1 are dropped, so that a bias stays a vector.
    return Shape(std::ranges::find_if(shape, [](int64_t extent) { return extent != 1; }), shape.end());
  }

  std::optional<TensorId> hoist_reduction(const Op& op) {
    const View view = view_of(op.inputs[0]);
    const Shape result = graph_.shape(op.output);
    auto kept = view.moves() ? shape_in_source(result, graph_.shape(op.inputs[0]), view) : std::nullopt;
    if (!kept) return std::nullopt;
    const Shape source = graph_.shape(view.source);
    kept->insert(kept->begin(), source.size() - kept->size(), 1);
    op::Reduce reduce{op.as<op::Reduce>()->reduction};
    for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
      if ((*kept)[axis] != source[axis]) reduce.axes.push_back(axis);
    }
    if (reduce.axes.empty()) return std::nullopt;
    const TensorId reduced = graph_.add_op(reduce, {view.source}, op.origin);
    const View same{reduced, {{element_count(result), 1}}, {{op::Reshape{result}, {reduced}, op.output, op.origin}}};
    views_[op.output] = same;
    return emit_steps(same);
  }

  TensorId reshaped(TensorId id, const Shape& shape, size_t rank, const Origin& origin) {
    const Tensor tensor = graph_.tensors[id];
    const bool adds_only_ones = tensor.shape.size() <= rank && tensor.shape.size() >= shape.size() &&
                                std::equal(shape.rbegin(), shape.rend(), tensor.shape.rbegin());
    if (adds_only_ones) return id;
    return tensor.constant ? graph_.add_constant(tensor.type, shape, *tensor.constant)
                           : graph_.add_op(op::Reshape{shape}, {id}, origin);
  }

  std::optional<TensorId> hoist_elementwise(const Op& op) {
    const Shape result = graph_.shape(op.output);
    // Take the layout of the operand that is computed last, since the op can fuse with its producer.
    View view;
    for (const TensorId id : op.inputs) {
      const View own = view_of(id);
      if (graph_.shape(id) == result && own.moves() && position_of(own.source) > position_of(view.source)) view = own;
    }
    if (!view.moves()) return std::nullopt;
    std::vector<TensorId> operands;
    for (const TensorId id : op.inputs) {
      const View own = view_of(id);
      const bool is_alike = graph_.shape(id) == result && own.nest == view.nest;
      const auto shape = is_alike ? graph_.shape(view.source) : shape_in_source(graph_.shape(id), result, view);
      if (!shape) return std::nullopt;
      operands.push_back(
          reshaped(is_alike || !own.moves() ? own.source : id, *shape, graph_.shape(view.source).size(), op.origin));
    }
    view.source = graph_.add_op(op.attributes, operands, op.origin);
    positions_[view.source] = position_of(op.output);
    views_[op.output] = view;
    return emit_steps(view);
  }

  Graph& graph_;
  std::map<TensorId, int> positions_;  // Each op result's position in the graph.
  std::map<TensorId, View> views_;
  std::map<TensorId, TensorId> same_as_;
};

}  // namespace

void cancel_transposes(Graph& graph) {
  Canceller(graph).run();
  remove_unused(graph);
}

}  // namespace litefuse::passes

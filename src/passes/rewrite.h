#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "graph/graph.h"

namespace litefuse::passes {

// Calls `rule` for each op with a non-empty result, in order. The rule may add ops and return any tensor defined so
// far, which replaces the op's result; or return nothing, which keeps the op. `producer_of` sees the ops as they were.
// A rule may read any earlier tensor, old or new, whether or not that has been replaced.
using ProducerOf = std::function<const Op*(TensorId)>;
void rewrite_ops(Graph& graph, const std::function<std::optional<TensorId>(const Op&, const ProducerOf&)>& rule);

// Adds the result of an op on constants as a constant.
TensorId fold(Graph& graph, op::Attributes attributes, std::vector<TensorId> constants);

// Each tensor's number of uses: as a graph output, or as an input of a live op.
std::vector<int> count_uses(const Graph& graph);

// These three take what `ProducerOf` gives, and are false for none.
bool applies(const Op* op, Function function);
bool is_reshape_or_transpose(const Op* op);
// Whether this is a reshape of batch axes alone.
bool keeps_matrices(const Graph& graph, const Op* op);

// Whether the tensor is an input of the graph, or reshapes and transposes of one.
bool is_view_of_an_input(const Graph& graph, TensorId id, const ProducerOf& producer_of);

// Adds ops that all come from one op of the model file.
struct OpWriter {
  Graph* graph = nullptr;
  Origin origin;

  TensorId add(op::Attributes attributes, std::vector<TensorId> inputs) const {
    return graph->add_op(std::move(attributes), std::move(inputs), origin);
  }
  TensorId apply(Function function, std::vector<TensorId> inputs) const {
    return add(op::Elementwise{function}, std::move(inputs));
  }
  TensorId reduce(Reduction reduction, TensorId x, int64_t axis) const {
    return add(op::Reduce{reduction, {axis}}, {x});
  }
  TensorId reshape(TensorId x, Shape shape) const { return add(op::Reshape{std::move(shape)}, {x}); }
  TensorId number(float value) const {
    return graph->add_constant(ElementType::kF32, {1}, Bytes::of(std::vector{value}));
  }
  // The other axes keep their order.
  TensorId move_axis(TensorId x, int64_t from, int64_t to) const;
  // Cuts an axis, counted from the end, into parts of `length`, and pads the last with zeros. The result has a new
  // first axis for the parts, followed by `rank` axes.
  TensorId cut(TensorId x, int64_t axis, int64_t length, size_t rank) const;
};

}  // namespace litefuse::passes

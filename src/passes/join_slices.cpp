#include "graph/infer.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

namespace litefuse::passes {
namespace {

// What a concatenation takes of one tensor, along its axis.
struct Selection {
  TensorId source = -1;
  std::vector<int64_t> indices;
};

bool cuts_one_axis(const op::Slice& slice, const Shape& input, int64_t axis) {
  for (int64_t other = 0; other < std::ssize(input); ++other) {
    const bool is_whole = slice.shape[other] == input[other] && (slice.step[other] == 1 || input[other] == 1);
    if (other != axis && !is_whole) return false;
  }
  return true;
}

std::optional<Selection> find_selection(const Graph& graph, const Op& concat, const ProducerOf& producer_of) {
  const int64_t axis = concat.as<op::Concat>()->axis;
  Selection selection;
  for (const TensorId part : concat.inputs) {
    const Op* producer = producer_of(part);
    const auto* slice = producer == nullptr ? nullptr : producer->as<op::Slice>();
    if (slice == nullptr || (selection.source >= 0 && selection.source != producer->inputs[0])) return std::nullopt;
    selection.source = producer->inputs[0];
    if (!cuts_one_axis(*slice, graph.shape(selection.source), axis)) return std::nullopt;
    for (int64_t i = 0; i < slice->shape[axis]; ++i)
      selection.indices.push_back(slice->start[axis] + i * slice->step[axis]);
  }
  return selection;
}

bool repeats_each(const std::vector<int64_t>& indices, int64_t extent) {
  const int64_t times = std::ssize(indices) / extent;
  if (times * extent != std::ssize(indices)) return false;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] != i / times) return false;
  }
  return true;
}

TensorId repeat(Graph& graph, const Op& concat, TensorId source, int64_t axis) {
  const Shape joined = graph.shape(concat.output);
  Shape shape = graph.shape(source);
  shape.insert(shape.begin() + axis + 1, 1);
  const TensorId single = graph.add_op(op::Reshape{shape}, {source}, concat.origin);
  shape[axis + 1] = joined[axis] / shape[axis];
  return graph.add_op(op::Reshape{joined}, {graph.add_op(op::Broadcast{shape}, {single}, concat.origin)},
                      concat.origin);
}

}  // namespace

void join_slices(Graph& graph) {
  constexpr int64_t kLongestAxis = 1 << 16;  // Bounds the table of indices.
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    if (op.as<op::Concat>() == nullptr || op.inputs.size() <= kMaxConcatInputs) return std::nullopt;
    const int64_t axis = op.as<op::Concat>()->axis;
    const Shape joined = graph.shape(op.output);
    if (joined[axis] > kLongestAxis) return std::nullopt;
    const std::optional<Selection> selection = find_selection(graph, op, producer_of);
    if (!selection) return std::nullopt;
    if (joined.size() < kMaxRank && repeats_each(selection->indices, graph.shape(selection->source)[axis]))
      return repeat(graph, op, selection->source, axis);
    Shape along(joined.size(), 1);
    along[axis] = joined[axis];
    const Bytes indices = from_integers(ElementType::kI32, selection->indices);
    return graph.add_op(op::Gather{axis}, {selection->source, graph.add_constant(ElementType::kI32, along, indices)},
                        op.origin);
  });
}

}  // namespace litefuse::passes

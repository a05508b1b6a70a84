#include <utility>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// Tensor cores take 16 channels at a time, so an RGB image would use less than a fifth of them.
constexpr int64_t kMinChannelsLeftAlone = 8;

}  // namespace

void unfold_narrow_convolutions(Graph& graph) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    if (op.as<op::Conv>() == nullptr || !graph.is_constant(op.inputs[1])) return std::nullopt;
    op::Conv conv = *op.as<op::Conv>();
    Tensor filter = graph.tensors[op.inputs[1]];
    if (conv.groups != 1 || conv.window.back().size == 1 || filter.shape.back() >= kMinChannelsLeftAlone) {
      return std::nullopt;
    }
    filter.shape.back() *= std::exchange(filter.shape[filter.shape.size() - 2], 1);
    graph.tensors.push_back(filter);
    const auto wide_filter = static_cast<TensorId>(graph.tensors.size() - 1);
    const TensorId rows = graph.add_op(op::Unfold{std::exchange(conv.window.back(), {})}, {op.inputs[0]}, op.origin);
    return graph.add_op(conv, {rows, wide_filter}, op.origin);
  });
}

}  // namespace litefuse::passes

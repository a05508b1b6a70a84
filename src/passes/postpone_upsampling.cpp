// A 1x1 convolution and a resize are both linear and work along different axes, so they commute. Decoders upsample
// first, often several maps into one concatenation, and the convolution then has many times the pixels that it needs.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

bool is_pointwise_layer(const Graph& graph, const Op& op) {
  const auto* conv = op.as<op::Conv>();
  const auto is_pointwise = [](const WindowAxis& axis) { return axis == WindowAxis{.dilation = axis.dilation}; };
  return conv != nullptr && conv->groups == 1 && std::ranges::all_of(conv->window, is_pointwise) &&
         graph.is_constant(op.inputs[1]);
}

}  // namespace

void postpone_upsampling(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    if (!is_pointwise_layer(graph, op) || uses[op.inputs[0]] != 1) return std::nullopt;
    const Op* source = producer_of(op.inputs[0]);
    const auto* concat = source == nullptr ? nullptr : source->as<op::Concat>();
    const bool joins_channels = concat != nullptr && concat->axis + 1 == std::ssize(graph.shape(op.output));
    const std::vector<TensorId> parts = joins_channels ? source->inputs : std::vector{op.inputs[0]};
    // With more outputs than channels, the resize would grow by more than the convolution shrinks.
    const auto upsampling_of = [&](TensorId part) -> const Op* {
      const Op* resize = uses[part] == 1 ? producer_of(part) : nullptr;
      const bool pays = resize != nullptr && resize->as<op::Resize>() != nullptr &&
                        element_count(graph.shape(part)) >= 3 * element_count(graph.shape(resize->inputs[0])) &&
                        graph.shape(op.output).back() <= graph.shape(part).back();
      return pays ? resize : nullptr;
    };
    // Each part that stays costs a convolution of its own.
    const auto staying = std::ranges::count(parts, nullptr, upsampling_of);
    if (staying > 1 || staying == std::ssize(parts)) return std::nullopt;

    const OpWriter writer{&graph, op.origin};
    const Shape filter = graph.shape(op.inputs[1]);
    op::Slice channels{Shape(filter.size()), Shape(filter.size(), 1), filter};
    std::optional<TensorId> sum;
    for (const TensorId part : parts) {
      channels.shape.back() = graph.shape(part).back();
      const TensorId weights = parts.size() == 1 ? op.inputs[1] : fold(graph, channels, {op.inputs[1]});
      channels.start.back() += channels.shape.back();
      const Op* resize = upsampling_of(part);
      TensorId term = writer.add(op.attributes, {resize != nullptr ? resize->inputs[0] : part, weights});
      if (resize != nullptr) term = graph.add_op(resize->attributes, {term}, resize->origin);
      sum = sum ? writer.apply(Function::kAdd, {*sum, term}) : term;
    }
    return sum;
  });
}

}  // namespace litefuse::passes

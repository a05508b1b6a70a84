#include "graph/attention.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace litefuse {
namespace {

using enum Function;

struct Writer {
  Graph& graph;
  const Origin& origin;

  TensorId add(op::Attributes attributes, std::vector<TensorId> inputs) const {
    return graph.add_op(std::move(attributes), std::move(inputs), origin);
  }
  TensorId apply(Function function, std::vector<TensorId> inputs) const {
    return add(op::Elementwise{function}, std::move(inputs));
  }
  TensorId number(float value) const {
    return graph.add_constant(ElementType::kF32, {1}, Bytes::of(std::vector{value}));
  }
  int64_t last_axis(TensorId x) const { return std::ssize(graph.shape(x)) - 1; }
  TensorId over_keys(Reduction reduction, TensorId x) const { return add(op::Reduce{reduction, {last_axis(x)}}, {x}); }

  // `axis` counts from the end.
  TensorId slice(TensorId x, int64_t axis, int64_t start, int64_t count) const {
    op::Slice slice{Shape(graph.shape(x).size()), Shape(graph.shape(x).size(), 1), graph.shape(x)};
    slice.start.end()[axis] = start;
    slice.shape.end()[axis] = count;
    return add(std::move(slice), {x});
  }

  TensorId scores(const op::Attention& attention, const std::vector<TensorId>& inputs) const {
    TensorId score = add(op::MatMul{attention.transpose_keys}, {inputs[0], inputs[1]});
    for (const op::ScoreStep& step : attention.steps) {
      std::vector<TensorId> arguments;
      arguments.reserve(step.arguments.size());
      for (const int i : step.arguments) arguments.push_back(i == op::ScoreStep::kScore ? score : inputs[i]);
      score = apply(step.function, std::move(arguments));
    }
    if (attention.has_key_limit) {
      std::vector<int32_t> keys(graph.shape(score).back());
      std::iota(keys.begin(), keys.end(), 0);
      const TensorId all = graph.add_constant(ElementType::kI32, {std::ssize(keys)}, Bytes::of(keys));
      score =
          apply(kSelect, {apply(kLess, {all, inputs.back()}), score, number(-std::numeric_limits<float>::infinity())});
    }
    return attention.scale == 1 ? score : apply(kMul, {score, number(attention.scale)});
  }
};

}  // namespace

TensorId decompose(Graph& graph, const op::Attention& attention, const std::vector<TensorId>& inputs,
                   const Origin& origin) {
  const Writer w{graph, origin};
  const TensorId scores = w.scores(attention, inputs);
  const TensorId powers = w.apply(kExp, {w.apply(kSub, {scores, w.over_keys(Reduction::kMax, scores)})});
  const TensorId weights = w.apply(kDiv, {powers, w.over_keys(Reduction::kSum, powers)});
  return w.add(op::MatMul{attention.transpose_values}, {weights, inputs[2]});
}

TensorId decompose(Graph& graph, const op::PartialAttention& partial, const std::vector<TensorId>& inputs,
                   const Origin& origin) {
  const Writer w{graph, origin};
  const bool transpose_values = partial.attention.transpose_values;
  const TensorId all_scores = w.scores(partial.attention, inputs);
  const int64_t keys = graph.shape(all_scores).back();
  const int64_t last = w.last_axis(all_scores);
  std::vector<TensorId> parts;
  for (int64_t first = 0; first < keys; first += partial.part_length) {
    const int64_t length = std::min(partial.part_length, keys - first);
    const TensorId scores = w.slice(all_scores, -1, first, length);
    const TensorId maximum =
        w.apply(kMax, {w.over_keys(Reduction::kMax, scores), w.number(std::numeric_limits<float>::lowest())});
    const TensorId powers = w.apply(kExp, {w.apply(kSub, {scores, maximum})});
    const TensorId values = w.slice(inputs[2], transpose_values ? -1 : -2, first, length);
    const TensorId sums = w.add(op::MatMul{transpose_values}, {powers, values});
    Shape shape = graph.shape(sums);
    shape.back() = 1;
    const TensorId joined =
        w.add(op::Concat{last}, {sums, w.add(op::Broadcast{shape}, {maximum}),
                                 w.add(op::Broadcast{shape}, {w.over_keys(Reduction::kSum, powers)})});
    shape.push_back(graph.shape(joined).back());
    parts.push_back(w.add(op::Reshape{shape}, {joined}));
  }
  return w.add(op::Concat{last}, std::move(parts));
}

}  // namespace litefuse

// A prefill attends to a whole KV cache, most of which its mask excludes. The end of the part that any query sees is
// found once from the mask, and serves every layer.
#include <algorithm>
#include <map>
#include <numeric>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

using enum Function;

bool reads_kv_cache(const Op& attention, const ProducerOf& producer_of) {
  const Op* keys = producer_of(attention.inputs[1]);
  while (keys != nullptr && keys->traits().form == op::Form::kView) keys = producer_of(keys->inputs[0]);
  return keys != nullptr && keys->as<op::UpdateSlice>() != nullptr;
}

// The input that masks the scores in the last step: floats that are added, or bools that select the scores.
std::optional<TensorId> find_mask(const Graph& graph, const Op& op) {
  constexpr int kScore = op::ScoreStep::kScore;
  const std::vector<op::ScoreStep>& steps = op.as<op::Attention>()->steps;
  if (steps.empty()) return std::nullopt;
  // With a second mask, a row's weight might lie on keys that this one excludes.
  const auto is_tensor = [&](TensorId id) { return element_count(graph.shape(id)) > 1; };
  if (std::count_if(op.inputs.begin() + 3, op.inputs.end(), is_tensor) != 1) return std::nullopt;
  const auto& [function, arguments] = steps.back();
  if (function == kAdd && arguments[0] != arguments[1]) return op.inputs[std::max(arguments[0], arguments[1])];
  if (function != kSelect || arguments[1] != kScore || arguments[2] == kScore) return std::nullopt;
  const Tensor& otherwise = graph.tensors[op.inputs[arguments[2]]];
  const bool discards = otherwise.constant && otherwise.constant->as<float>()[0] <= op::Attention::kAbsorbingMask;
  return discards ? std::optional(op.inputs[arguments[0]]) : std::nullopt;
}

// Goes back through ops that only repeat the mask's rows, as for each head.
TensorId before_repeats(const Graph& graph, TensorId mask, const ProducerOf& producer_of) {
  const Op* op = producer_of(mask);
  if (op == nullptr || graph.shape(op->inputs[0]).back() != graph.shape(mask).back()) return mask;
  const bool repeats =
      op->as<op::Reshape>() != nullptr || op->as<op::Broadcast>() != nullptr ||
      (op->as<op::Concat>() != nullptr && std::ranges::count(op->inputs, op->inputs[0]) == std::ssize(op->inputs));
  return repeats ? before_repeats(graph, op->inputs[0], producer_of) : mask;
}

TensorId add_limit(const OpWriter& writer, TensorId mask) {
  Graph& graph = *writer.graph;
  const int64_t keys = graph.shape(mask).back();
  const auto integers = [&](std::vector<int32_t> values) {
    const Shape shape = {std::ssize(values)};
    return graph.add_constant(ElementType::kI32, shape, Bytes::of(std::move(values)));
  };
  std::vector<int32_t> ends(keys);
  std::iota(ends.begin(), ends.end(), 1);
  TensorId rows = writer.reshape(mask, {element_count(graph.shape(mask)) / keys, keys});
  std::vector<TensorId> choices = {integers(std::move(ends)), integers({0})};
  if (is_float(graph.tensors[mask].type)) {
    rows = writer.apply(kLessEqual, {rows, writer.number(op::Attention::kAbsorbingMask)});
    std::swap(choices[0], choices[1]);
  }
  const TensorId row_ends = writer.reduce(Reduction::kMax, writer.apply(kSelect, {rows, choices[0], choices[1]}), 1);
  // A row that a finite mask excludes altogether weighs all keys alike.
  const TensorId sees_none = writer.apply(kEqual, {row_ends, integers({0})});
  return writer.reduce(Reduction::kMax,
                       writer.apply(kSelect, {sees_none, integers({static_cast<int32_t>(keys)}), row_ends}), 0);
}

}  // namespace

void limit_attended_keys(Graph& graph) {
  std::map<TensorId, TensorId> limits;
  rewrite_ops(graph, [&](const Op& op, const ProducerOf& producer_of) -> std::optional<TensorId> {
    const auto* attention = op.as<op::Attention>();
    if (attention == nullptr || !reads_kv_cache(op, producer_of)) return std::nullopt;
    const Shape result = graph.shape(op.output);
    const int64_t keys = graph.shape(op.inputs[1]).end()[attention->transpose_keys ? -2 : -1];
    const std::optional<TensorId> masking = find_mask(graph, op);
    if (result.end()[-2] <= kMaxDecodeQueries || !masking || graph.shape(*masking).back() != keys) return std::nullopt;
    const OpWriter writer{&graph, op.origin};
    const TensorId mask = before_repeats(graph, *masking, producer_of);
    if (!limits.contains(mask)) limits[mask] = add_limit(writer, mask);
    op::Attention limited = *attention;
    limited.has_key_limit = true;
    std::vector<TensorId> inputs = op.inputs;
    inputs.push_back(writer.reshape(limits[mask], Shape(result.size(), 1)));
    return writer.add(limited, inputs);
  });
}

}  // namespace litefuse::passes

// Split-key attention, also called flash decoding: with few queries, only the keys can spread the work over a device.
#include <algorithm>

#include "base/arithmetic.h"
#include "graph/infer.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

using enum Function;

// One workgroup reads this many keys in less time than a second kernel takes to merge parts.
constexpr int64_t kMaxUnsplitKeys = 1024;
constexpr int64_t kPartMultiple = 512;
constexpr int64_t kMaxPartLength = 2048;  // Its scores lie in shared memory.
constexpr int64_t kMaxParts = 32;

// A part counts by exp(its maximum - the overall maximum).
TensorId merge_parts(const OpWriter& writer, TensorId parts, const Shape& result) {
  const Shape shape = writer.graph->shape(parts);
  const int64_t axis = std::ssize(shape) - 2;
  const auto channels = [&](int64_t first, int64_t count) {
    op::Slice slice{Shape(shape.size()), Shape(shape.size(), 1), shape};
    slice.start.back() = first;
    slice.shape.back() = count;
    return writer.add(slice, {parts});
  };
  const TensorId maxima = channels(result.back(), 1);
  const TensorId shares =
      writer.apply(kExp, {writer.apply(kSub, {maxima, writer.reduce(Reduction::kMax, maxima, axis)})});
  const auto total = [&](TensorId sums) {
    return writer.reduce(Reduction::kSum, writer.apply(kMul, {sums, shares}), axis);
  };
  const TensorId denominator = total(channels(result.back() + 1, 1));
  return writer.reshape(writer.apply(kDiv, {total(channels(0, result.back())), denominator}), result);
}

}  // namespace

void split_attention_keys(Graph& graph) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* attention = op.as<op::Attention>();
    if (attention == nullptr) return std::nullopt;
    const Shape result = graph.shape(op.output);
    const int64_t keys = graph.shape(op.inputs[1]).end()[attention->transpose_keys ? -2 : -1];
    if (result.end()[-2] > kMaxDecodeQueries || keys <= kMaxUnsplitKeys || result.size() == kMaxRank)
      return std::nullopt;
    const int64_t length = std::min(round_up(ceil_div(keys, kMaxParts), kPartMultiple), kMaxPartLength);
    const OpWriter writer{&graph, op.origin};
    return merge_parts(writer, writer.add(op::PartialAttention{*attention, length}, op.inputs), result);
  });
}

}  // namespace litefuse::passes

#include <cmath>

#include "graph/infer.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// One workgroup computes each result. Beyond this many terms, that takes longer than launching a second kernel.
constexpr int64_t kMaxTermsInOneStep = 1 << 14;
constexpr int64_t kMaxResults = 1024;  // With more results, the device is full without a split.
constexpr int64_t kMinParts = 8;

// The input, with one axis cut in two if need be, and its reduced axes: those that count parts, and those within one.
struct Split {
  Shape shape;
  std::vector<int64_t> outer;
  std::vector<int64_t> inner;
  int64_t parts = 1;
};

// Parts are of equal size, so that a mean of their means is right.
Split find_split(const Shape& input, const std::vector<int64_t>& axes, int64_t max_parts) {
  Split split{input};
  auto axis = axes.begin();
  for (; input[*axis] * split.parts <= max_parts; ++axis) {
    split.outer.push_back(*axis);
    split.parts *= input[*axis];
  }
  int64_t pieces = max_parts / split.parts;
  while (input[*axis] % pieces != 0) --pieces;
  if (pieces > 1) {
    split.shape[*axis] /= pieces;
    split.shape.insert(split.shape.begin() + *axis, pieces);
    split.outer.push_back(*axis);
    split.parts *= pieces;
  }
  for (; axis != axes.end(); ++axis) split.inner.push_back(*axis + (pieces > 1 ? 1 : 0));
  return split;
}

}  // namespace

void split_long_reductions(Graph& graph) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* reduce = op.as<op::Reduce>();
    const Shape output = graph.shape(op.output);
    const int64_t results = element_count(output);
    if (reduce == nullptr || results > kMaxResults || output.size() == kMaxRank) return std::nullopt;
    const int64_t terms = element_count(graph.shape(op.inputs[0])) / results;
    if (terms <= kMaxTermsInOneStep) return std::nullopt;
    const Split split = find_split(graph.shape(op.inputs[0]), reduce->axes, static_cast<int64_t>(std::sqrt(terms)));
    if (split.parts < kMinParts) return std::nullopt;
    const OpWriter writer{&graph, op.origin};
    const bool is_cut = split.shape.size() > output.size();
    const TensorId input = is_cut ? writer.reshape(op.inputs[0], split.shape) : op.inputs[0];
    const TensorId parts = writer.add(op::Reduce{reduce->reduction, split.inner}, {input});
    const TensorId whole = writer.add(op::Reduce{reduce->reduction, split.outer}, {parts});
    return is_cut ? writer.reshape(whole, output) : whole;
  });
}

}  // namespace litefuse::passes

#include "base/arithmetic.h"
#include "graph/infer.h"
#include "graph/small_integers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// One group makes each result, and takes longer for this depth than a further kernel does.
constexpr int64_t kDeepestInOneStep = 1 << 14;
constexpr int64_t kResultsPerUnit = 8;  // More of them fill a device anyway.
constexpr int64_t kShortestPart = 512;
constexpr int64_t kMaxParts = 256;

}  // namespace

void split_k(Graph& graph, int compute_units) {
  const int64_t most_results = kResultsPerUnit * compute_units;
  const std::vector<bool> small_integers = find_small_integers(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* product = op.as<op::MatMul>();
    if (product == nullptr) return std::nullopt;
    const Shape output = graph.shape(op.output);
    const int64_t depth = graph.shape(op.inputs[0]).back();
    const int64_t results = element_count(output);
    if (depth <= kDeepestInOneStep || results > most_results || output.size() == kMaxRank) return std::nullopt;
    // Lowering has cut the depth of quantized layers as their exactness needs.
    if (small_integers[op.inputs[0]]) return std::nullopt;
    const OpWriter writer{&graph, op.origin};
    const int64_t length = round_up(ceil_div(depth, kMaxParts), kShortestPart);
    const TensorId left = writer.cut(op.inputs[0], -1, length, output.size());
    const TensorId right = writer.cut(op.inputs[1], product->transpose_b ? -1 : -2, length, output.size());
    return writer.reshape(writer.reduce(Reduction::kSum, writer.add(*product, {left, right}), 0), output);
  });
}

}  // namespace litefuse::passes

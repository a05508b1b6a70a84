#include "base/arithmetic.h"
#include "graph/infer.h"
#include "graph/small_integers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

// One workgroup computes each result. Beyond this K, that takes longer than launching a second kernel.
constexpr int64_t kMaxUnsplitK = 1 << 14;
constexpr int64_t kResultsPerUnit = 8;  // With more results, the device is full without a split.
constexpr int64_t kShortestPart = 512;
constexpr int64_t kMaxParts = 256;

}  // namespace

void split_k(Graph& graph, int compute_units) {
  const int64_t max_results = kResultsPerUnit * compute_units;
  const std::vector<bool> small_integers = find_small_integers(graph);
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* matmul = op.as<op::MatMul>();
    if (matmul == nullptr) return std::nullopt;
    const Shape output = graph.shape(op.output);
    const int64_t k = graph.shape(op.inputs[0]).back();
    const int64_t results = element_count(output);
    if (k <= kMaxUnsplitK || results > max_results || output.size() == kMaxRank) return std::nullopt;
    // Lowering has already split the K of quantized layers, to keep their sums exact.
    if (small_integers[op.inputs[0]]) return std::nullopt;
    const OpWriter writer{&graph, op.origin};
    const int64_t length = round_up(ceil_div(k, kMaxParts), kShortestPart);
    const TensorId left = writer.cut(op.inputs[0], -1, length, output.size());
    const TensorId right = writer.cut(op.inputs[1], matmul->transpose_b ? -1 : -2, length, output.size());
    return writer.reshape(writer.reduce(Reduction::kSum, writer.add(*matmul, {left, right}), 0), output);
  });
}

}  // namespace litefuse::passes

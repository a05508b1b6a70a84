#include <algorithm>
#include <map>
#include <utility>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {

void nest_concatenations(Graph& graph) {
  std::map<std::pair<int64_t, TensorId>, Op> latest;  // By axis and first part.
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* concat = op.as<op::Concat>();
    if (concat == nullptr) return std::nullopt;
    const Op earlier = std::exchange(latest[{concat->axis, op.inputs[0]}], op);
    const auto shared = std::ssize(earlier.inputs);
    if (shared < 2 || shared >= std::ssize(op.inputs)) return std::nullopt;
    if (!std::equal(earlier.inputs.begin(), earlier.inputs.end(), op.inputs.begin())) return std::nullopt;
    std::vector<TensorId> parts = {earlier.output};
    parts.insert(parts.end(), op.inputs.begin() + shared, op.inputs.end());
    return graph.add_op(*concat, parts, op.origin);
  });
}

}  // namespace litefuse::passes

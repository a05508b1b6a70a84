#include "passes/passes.h"
#include "passes/rewrite.h"

namespace litefuse::passes {
namespace {

constexpr int64_t kShortestSide = 7;

bool is_worth_separating(const op::Pool& pool) {
  const auto overlaps = [](const WindowAxis& axis) {
    return axis.size >= kShortestSide && axis.size >= 3 * axis.stride;
  };
  const bool is_exact = pool.reduction == Reduction::kMax || pool.reduction == Reduction::kMin;
  return is_exact && pool.window.size() == 2 && overlaps(pool.window[0]) && overlaps(pool.window[1]);
}

}  // namespace

void separate_pools(Graph& graph) {
  rewrite_ops(graph, [&](const Op& op, const ProducerOf&) -> std::optional<TensorId> {
    const auto* pool = op.as<op::Pool>();
    if (pool == nullptr || !is_worth_separating(*pool)) return std::nullopt;
    // A single row of windows has no overlap to save.
    if (graph.shape(op.output)[1] == 1) return std::nullopt;
    const TensorId rows = graph.add_op(op::Pool{pool->reduction, {{}, pool->window[1]}}, op.inputs, op.origin);
    return graph.add_op(op::Pool{pool->reduction, {pool->window[0], {}}}, {rows}, op.origin);
  });
}

}  // namespace litefuse::passes

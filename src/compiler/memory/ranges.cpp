#include "compiler/memory/ranges.h"

#include <algorithm>
#include <bit>

#include "compiler/fusion/op_kinds.h"
#include "graph/small_integers.h"

namespace litefuse::compiler {
namespace {

// Finite magnitudes only: an infinity, as in a mask, is the same in fp16.
bool fits_fp16(const Bytes& constant) {
  constexpr auto kMaxFp16 = std::bit_cast<int32_t>(65504.0F);
  constexpr int32_t kInfinity = 0x7F800000;
  int32_t too_large = 0;
  for (const int32_t bits : constant.as<int32_t>()) {
    const int32_t magnitude = bits & INT32_MAX;
    too_large |= static_cast<int32_t>(magnitude > kMaxFp16) & static_cast<int32_t>(magnitude < kInfinity);
  }
  return too_large == 0;
}

Range reduction_range(Reduction reduction, Range input) {
  const bool grows = reduction == Reduction::kSum || reduction == Reduction::kProduct;
  return grows ? Range::kLarge : std::max(input, Range::kPrecise);
}

Range function_range(const Op& op, const std::vector<Range>& ranges, Range inherited) {
  switch (op.as<op::Elementwise>()->function) {
    case Function::kCast:
    case Function::kBitcast:
    case Function::kSquare:
    case Function::kSquaredDifference:
    case Function::kExp:
    case Function::kPow: return Range::kLarge;
    case Function::kMul: return op.inputs[0] == op.inputs[1] ? Range::kLarge : inherited;
    case Function::kDiv: return ranges[op.inputs[1]] == Range::kLarge ? Range::kHalf : inherited;
    case Function::kSqrt:
    case Function::kRsqrt:
    case Function::kLog: return std::min(inherited, Range::kPrecise);
    case Function::kSigmoid:
    case Function::kTanh:
    case Function::kSin:
    case Function::kCos: return Range::kHalf;
    default: return inherited;
  }
}

Range op_range(const Graph& graph, const Op& op, const std::vector<Range>& ranges) {
  // One large input makes a large result, but it takes all inputs to make a precise one.
  Range inherited = Range::kPrecise;
  for (const TensorId id : op.inputs) {
    if (inherited == Range::kLarge || ranges[id] == Range::kLarge) {
      inherited = Range::kLarge;
    } else if (!graph.is_constant(id)) {
      inherited = std::min(inherited, ranges[id]);
    }
  }
  // The output transform subtracts large matmul results from each other. Indices must be exact.
  if (op.as<op::WinogradInput>() != nullptr || op.as<op::PoolIndex>() != nullptr) return Range::kLarge;
  if (op.as<op::WinogradOutput>() != nullptr) return Range::kHalf;
  if (op.as<op::Unpool>() != nullptr || op.as<op::Gather>() != nullptr) return ranges[op.inputs[0]];
  if (is_contraction(op)) return ranges[op.inputs[1]] == Range::kLarge ? Range::kLarge : Range::kHalf;
  if (op.as<op::Elementwise>() != nullptr) return function_range(op, ranges, inherited);
  if (const auto* reduce = op.as<op::Reduce>()) return reduction_range(reduce->reduction, inherited);
  const auto* pool = op.as<op::Pool>();
  if (pool != nullptr && (is_anchor(op) || pool->reduction == Reduction::kSum)) {
    return reduction_range(pool->reduction, inherited);
  }
  return inherited;
}

}  // namespace

std::vector<Range> find_ranges(const Graph& graph, bool fp16_mode) {
  const std::vector<bool> small = find_small_integers(graph);
  std::vector<Range> ranges(graph.tensors.size(), Range::kHalf);
  if (!fp16_mode) {
    for (size_t id = 0; id < ranges.size(); ++id) ranges[id] = small[id] ? Range::kHalf : Range::kLarge;
    return ranges;
  }
  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) {
      const std::optional<Bytes>& constant = graph.tensors[id].constant;
      if (constant && is_float(graph.tensors[id].type) && !fits_fp16(*constant)) ranges[id] = Range::kLarge;
    }
    const bool says_nothing = small[op.output] || !is_float(graph.tensors[op.output].type);
    ranges[op.output] = says_nothing ? Range::kHalf : op_range(graph, op, ranges);
  }
  // What is compared stays exact, back through elementwise ops and views to the layer that made it.
  std::vector<bool> exact(graph.tensors.size());
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    if (op->as<op::WinogradOutput>() != nullptr) ranges[op->inputs[0]] = Range::kLarge;
    const bool passes_on = exact[op->output] && (is_view(*op) || op->as<op::Elementwise>() != nullptr);
    if (!compares(*op) && !passes_on) continue;
    for (const TensorId id : op->inputs) {
      if (small[id] || !is_float(graph.tensors[id].type)) continue;
      exact[id] = compares(*op) || is_view(*op) || graph.is_constant(op->inputs.back());
      ranges[id] = Range::kLarge;
    }
  }
  // A matmul whose result is summed further holds partial sums, as after split-K.
  std::vector<bool> summed(graph.tensors.size());
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const auto* reduce = op->as<op::Reduce>();
    if (reduce != nullptr && reduce->reduction == Reduction::kSum) summed[op->inputs[0]] = true;
    if (op->as<op::MatMul>() != nullptr && summed[op->output]) ranges[op->output] = Range::kLarge;
  }
  // An exponential magnifies the rounding of its argument, and of the logits that a maximum was subtracted from.
  std::vector<bool> exponentiated(graph.tensors.size());
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const auto* elementwise = op->as<op::Elementwise>();
    if (elementwise == nullptr) continue;
    const TensorId input = op->inputs[0];
    const bool is_exp = elementwise->function == Function::kExp;
    const bool scales = elementwise->function == Function::kMul && graph.is_constant(op->inputs[1]);
    if (is_exp || (scales && exponentiated[op->output])) exponentiated[input] = true;
    if (exponentiated[input] || (elementwise->function == Function::kSub && exponentiated[op->output])) {
      ranges[input] = std::max(ranges[input], Range::kPrecise);
    }
  }
  return ranges;
}

}  // namespace litefuse::compiler

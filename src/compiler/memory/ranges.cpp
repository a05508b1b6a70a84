#include "compiler/memory/ranges.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <utility>

#include "base/half.h"
#include "compiler/fusion/op_kinds.h"
#include "graph/small_integers.h"
#include "tensor/fp16.h"

namespace litefuse::compiler {
namespace {

// Finite magnitudes only: an infinity, as in a mask, is the same in fp16. Floats order as their bits do.
template <typename Bits>
bool exceeds(const Bytes& constant, Bits limit, Bits infinity) {
  return constant.any_piece([=](const Bytes& piece) {
    const auto any_in = [=](auto values) {
      int too_large = 0;
      for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): GCC must see the count.
        const Bits magnitude = values[i] & std::numeric_limits<Bits>::max();
        too_large |= static_cast<int>(magnitude > limit) & static_cast<int>(magnitude < infinity);
      }
      return too_large != 0;
    };
    // Every load reads all weights here, on one thread. At -O2, GCC vectorizes only a loop of a fixed length.
    constexpr size_t kBlock = 256;
    std::span<const Bits> rest = piece.as<Bits>();
    for (; rest.size() >= kBlock; rest = rest.subspan(kBlock)) {
      if (any_in(rest.template first<kBlock>())) return true;
    }
    return any_in(rest);
  });
}

bool exceeds(const Tensor& tensor, float limit) {
  if (!tensor.constant || !is_float(tensor.type)) return false;
  if (tensor.constant->holds_fp16_values()) {
    return limit < kMaxFp16 &&
           exceeds<int16_t>(narrow_to_fp16(*tensor.constant), static_cast<int16_t>(float_to_half(limit)), 0x7C00);
  }
  return exceeds<int32_t>(*tensor.constant, std::bit_cast<int32_t>(limit), 0x7F800000);
}

Range dequantized_range(const Graph& graph, const Op& op) {
  constexpr float kMaxCode = 128;
  if (op.inputs.size() == 1) return Range::kHalf;
  const bool is_known = std::ranges::all_of(op.inputs, [&](TensorId id) { return graph.is_constant(id); });
  const bool is_large = exceeds(graph.tensors[op.inputs[1]], kMaxFp16 / (2 * kMaxCode)) ||
                        (op.inputs.size() > 2 && exceeds(graph.tensors[op.inputs[2]], kMaxCode));
  return is_known && !is_large ? Range::kHalf : Range::kLarge;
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
  // A weighted mean of the values is as large as they are.
  if (op.as<op::Attention>() != nullptr && ranges[op.inputs[2]] == Range::kLarge) return Range::kLarge;
  switch (op.traits().range) {
    case op::ResultRange::kOfInputs: return inherited;
    case op::ResultRange::kOfFirstInput: return ranges[op.inputs[0]];
    case op::ResultRange::kFp16: return Range::kHalf;
    case op::ResultRange::kFloat32: return Range::kLarge;
    case op::ResultRange::kSpecial: break;
  }
  if (op.as<op::Dequantize>() != nullptr) return dequantized_range(graph, op);
  if (is_contraction(op)) return ranges[op.inputs[1]] == Range::kLarge ? Range::kLarge : Range::kHalf;
  if (op.as<op::Elementwise>() != nullptr) return function_range(op, ranges, inherited);
  if (const auto* reduce = op.as<op::Reduce>()) return reduction_range(reduce->reduction, inherited);
  const auto* pool = op.as<op::Pool>();
  if (pool != nullptr && (is_anchor(op) || pool->reduction == Reduction::kSum)) {
    return reduction_range(pool->reduction, inherited);
  }
  return inherited;
}

// A caller's additive mask may hold -1e9. As fp16 that is -inf, and a row that is all masked would give NaN.
// `is_term` marks the logits of softmaxes, and then all that is summed to them.
void keep_masks(const Graph& graph, std::vector<bool> is_term, std::vector<Range>& ranges) {
  const auto passes_terms = [](const Op& op) {
    const auto* elementwise = op.as<op::Elementwise>();
    return is_view(op) || (elementwise != nullptr &&
                           (elementwise->function == Function::kAdd || elementwise->function == Function::kSelect));
  };
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const bool attends = op->as<op::Attention>() != nullptr || op->as<op::PartialAttention>() != nullptr;
    if (!attends && !(is_term[op->output] && passes_terms(*op))) continue;
    for (const TensorId id : std::span(op->inputs).subspan(attends ? 3 : 0))
      is_term[id] = is_float(graph.tensors[id].type);
  }
  std::vector<bool> holds_mask(graph.tensors.size());
  for (const TensorId id : graph.inputs) holds_mask[id] = is_term[id];
  for (const Op& op : graph.ops) {
    holds_mask[op.output] = is_term[op.output] && passes_terms(op) &&
                            std::ranges::any_of(op.inputs, [&](TensorId id) { return holds_mask[id]; });
    if (holds_mask[op.output]) ranges[op.output] = Range::kLarge;
  }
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
      if (exceeds(graph.tensors[id], kMaxFp16)) ranges[id] = Range::kLarge;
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
  std::vector<bool> logits(graph.tensors.size());
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const auto* elementwise = op->as<op::Elementwise>();
    if (elementwise == nullptr) continue;
    const TensorId input = op->inputs[0];
    const bool is_exp = elementwise->function == Function::kExp;
    const bool scales = elementwise->function == Function::kMul && graph.is_constant(op->inputs[1]);
    if (is_exp || (scales && exponentiated[op->output])) exponentiated[input] = true;
    if (exponentiated[input] || (elementwise->function == Function::kSub && exponentiated[op->output])) {
      ranges[input] = std::max(ranges[input], Range::kPrecise);
      logits[input] = true;
    }
  }
  keep_masks(graph, std::move(logits), ranges);
  return ranges;
}

}  // namespace litefuse::compiler

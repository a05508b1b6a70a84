#include "compiler/decode/gemv_group.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/cost/cost.h"
#include "compiler/decode/expression_cost.h"
#include "compiler/fusion/op_kinds.h"

namespace litefuse::compiler {
namespace {

constexpr size_t kMaxStreams = 4;
constexpr int64_t kVectorBits = 128;
constexpr int64_t kMinBlock = 8;  // Smaller blocks are scaled weight by weight.

int64_t count_rows(const Shape& shape) { return element_count(shape) / shape.back(); }

// Through slices, as lowering cuts the K of integer layers.
TensorId before_slices(const Graph& graph, TensorId id) {
  const Op* op = producer_in(graph, id);
  return op != nullptr && op->as<op::Slice>() != nullptr ? before_slices(graph, op->inputs[0]) : id;
}

const Op* dequantize_behind(const Graph& graph, TensorId id) {
  const Op* op = producer_in(graph, id);
  const auto is_constant = [&](TensorId input) { return graph.is_constant(input); };
  return op != nullptr && op->as<op::Dequantize>() != nullptr && std::ranges::all_of(op->inputs, is_constant) ? op
                                                                                                              : nullptr;
}

bool reduces_rows(const Graph& graph, const Op& op) {
  const auto* reduce = op.as<op::Reduce>();
  const Shape& shape = graph.shape(op.inputs[0]);
  return reduce != nullptr && is_float(graph.tensors[op.output].type) && reduce->axes == Shape{std::ssize(shape) - 1} &&
         count_rows(shape) <= kMaxGemvRows;
}

// How far the op moves the columns of its input, if it keeps the rows and the order of the columns.
std::optional<int64_t> column_offset(const Graph& graph, const Op& op, TensorId input) {
  const Shape& from = graph.shape(input);
  const Shape& to = graph.shape(op.output);
  if (count_rows(from) != count_rows(to)) return std::nullopt;
  if (const auto* slice = op.as<op::Slice>()) {
    const bool is_forward = std::ranges::all_of(slice->step, [](int64_t step) { return step == 1; });
    return is_forward ? std::optional(slice->start.back()) : std::nullopt;
  }
  const bool keeps_columns = op.as<op::Elementwise>() != nullptr || op.as<op::Reshape>() != nullptr;
  return keeps_columns && from.back() == to.back() ? std::optional(0) : std::nullopt;
}

bool find_streams(const Graph& graph, GemvGroup& gemv) {
  std::vector<std::set<int64_t>> offsets(graph.tensors.size());
  for (const TensorId id : graph.outputs) {
    if (!gemv.in_epilogue[id]) continue;
    if (graph.shape(id).back() != gemv.n) return false;
    offsets[id] = {0};
  }
  for (auto i = static_cast<int>(graph.ops.size()); i-- > 0;) {
    const Op& op = graph.ops[i];
    for (const int64_t offset : offsets[op.output]) {
      if (is_contraction(op)) gemv.streams.push_back({i, offset});
      for (const TensorId input : op.inputs) {
        if (!gemv.in_epilogue[input]) continue;
        const std::optional<int64_t> moved = column_offset(graph, op, input);
        if (!moved || offsets[input].size() > kMaxStreams) return false;
        offsets[input].insert(offset + *moved);
      }
    }
  }
  std::ranges::sort(gemv.streams);
  return !gemv.streams.empty() && gemv.streams.size() <= kMaxStreams;
}

void describe_weights(const FusionGroup& group, GemvStream& stream, GemvGroup& gemv) {
  const Graph& graph = group.graph;
  const TensorId weights = graph.ops[stream.matmul].inputs[1];
  const TensorId whole = before_slices(graph, weights);
  const Op* op = dequantize_behind(graph, whole);
  const int64_t bits = op != nullptr ? op->as<op::Dequantize>()->bits : 8 * byte_size(group.locations[whole].element);
  gemv.vector = std::gcd(gemv.vector, kVectorBits / bits);
  gemv.weight_bytes += real(gemv.n * gemv.k * bits) / 8;
  gemv.unpack_instructions = std::max(gemv.unpack_instructions, op != nullptr ? 3.2 : bits == 16 ? 1.0 : 0.0);
  if (op == nullptr || op->inputs.size() == 1) return;
  const int64_t block = graph.shape(whole).back() / graph.shape(op->inputs[1]).back();
  gemv.weight_bytes += real(gemv.n * gemv.k / block * byte_size(group.locations[op->inputs[1]].element));
  if (whole != weights || block < kMinBlock) return;
  gemv.vector = std::gcd(gemv.vector, block);
  gemv.has_block_scales |= block < gemv.k;
  stream.dequantize = static_cast<int>(op - graph.ops.data());
}

// Of the codes that the kernel multiplies, if fp16 holds them; else 0.
int64_t code_bits_of(const Graph& graph, const GemvStream& stream) {
  const Op* op = dequantize_behind(graph, before_slices(graph, graph.ops[stream.matmul].inputs[1]));
  const bool are_plain = op != nullptr && op->inputs.size() == (stream.dequantize < 0 ? 1 : 2);
  return are_plain ? op->as<op::Dequantize>()->bits : 0;
}

}  // namespace

bool is_gemv(const FusionGroup& group, const Op& op) {
  const Graph& graph = group.graph;
  const auto* matmul = op.as<op::MatMul>();
  if (matmul == nullptr || !matmul->transpose_b || graph.shape(op.inputs[1]).size() != 2) return false;
  const TensorId weights = before_slices(graph, op.inputs[1]);
  return count_rows(graph.shape(op.output)) <= kMaxGemvRows &&
         (group.locations[weights].is_shared || dequantize_behind(graph, weights) != nullptr);
}

std::optional<GemvGroup> match_gemv(const FusionGroup& group) {
  const Graph& graph = group.graph;
  GemvGroup gemv{.n = graph.shape(group.result()).back(), .in_epilogue = std::vector<bool>(graph.tensors.size())};
  for (int i = 0; i < std::ssize(graph.ops); ++i) {
    const Op& op = graph.ops[i];
    const bool follows = std::ranges::any_of(op.inputs, [&](TensorId id) -> bool { return gemv.in_epilogue[id]; });
    gemv.in_epilogue[op.output] = follows || is_contraction(op);
    if (!is_anchor(op)) continue;
    if (follows) return std::nullopt;
    if (reduces_rows(graph, op)) {
      gemv.reductions.push_back(i);
      const double each = instructions_per_element(group, op.inputs[0]) + 1;
      if (each > kMaxInlineInstructions) return std::nullopt;
      gemv.reduced_instructions += each * real(element_count(graph.shape(op.inputs[0])));
    } else if (is_gemv(group, op) && (gemv.input < 0 || gemv.input == op.inputs[0])) {
      gemv.input = op.inputs[0];
    } else {
      return std::nullopt;
    }
  }
  const auto is_hard_to_write = [&](TensorId id) {
    return group.locations[id].image ||
           (!gemv.in_epilogue[id] && instructions_per_element(group, id) > kMaxInlineInstructions);
  };
  if (gemv.input < 0 || gemv.n < 2 || std::ranges::any_of(graph.outputs, is_hard_to_write) ||
      !find_streams(graph, gemv))
    return std::nullopt;
  gemv.rows = count_rows(graph.shape(gemv.input));
  gemv.vector = gemv.k = graph.shape(gemv.input).back();
  gemv.input_instructions = instructions_per_element(group, gemv.input);
  for (GemvStream& stream : gemv.streams) describe_weights(group, stream, gemv);
  const auto bits_of = [&](const GemvStream& stream) { return code_bits_of(graph, stream); };
  if (group.stores_fp16 && group.ranges[gemv.input] != Range::kLarge &&
      std::ranges::count(gemv.streams, 0, bits_of) == 0)
    gemv.code_bits = bits_of(std::ranges::max(gemv.streams, {}, bits_of));
  return gemv.input_instructions <= kMaxInlineInstructions ? std::optional(gemv) : std::nullopt;
}

}  // namespace litefuse::compiler

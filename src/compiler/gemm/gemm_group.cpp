#include "compiler/gemm/gemm_group.h"

#include <algorithm>

#include "compiler/fusion/op_kinds.h"

namespace litefuse::compiler {
namespace {

constexpr int64_t kVectorLanes = 8;

// Whether each row of the left operand is one row of the tensor.
bool reads_rows_in_place(const Op& op) {
  const auto* conv = op.as<op::Conv>();
  const auto is_pointwise = [](const WindowAxis& axis) { return axis == WindowAxis{.dilation = axis.dilation}; };
  return conv == nullptr || (conv->groups == 1 && std::ranges::all_of(conv->window, is_pointwise));
}

GemmOperandSource describe_operand(const FusionGroup& group, TensorId id, const AccessCost& cost, const Shape& as) {
  GemmOperandSource operand{id, cost, group.graph.shape(id).back() % kVectorLanes == 0};
  const std::optional<StridedView> view = find_strided_view(group, id);
  if (view && element_count(view->shape) == element_count(as)) operand.view = reshape(*view, as);
  return operand;
}

bool measure(const Graph& graph, const Op& op, GemmGroup& gemm) {
  const Shape& result = graph.shape(op.output);
  const Shape& right = graph.shape(op.inputs[1]);
  gemm.size = {1, element_count(result) / result.back(), result.back(), graph.shape(op.inputs[0]).back()};
  if (const auto* matmul = op.as<op::MatMul>()) {
    gemm.right_is_transposed = !matmul->transpose_b;
    if (element_count(right) == gemm.size.k * gemm.size.n) return true;
    gemm.batches = GemmBatches::kLeadingAxes;
    gemm.size.batches = gemm.size.m / result[result.size() - 2];
    gemm.size.m = result[result.size() - 2];
    return true;
  }
  const auto* conv = op.as<op::Conv>();
  if (conv == nullptr) return false;
  gemm.size.k = element_count(right) / right.front();
  if (conv->groups == 1) return true;
  gemm.batches = GemmBatches::kGroups;
  gemm.size.batches = conv->groups;
  gemm.size.n /= conv->groups;
  return gemm.size.n % kVectorLanes == 0 && right.back() % kVectorLanes == 0;
}

// x * rsqrt(mean(squares) + epsilon), where the squares are of x or of its difference from its mean.
struct NormPrologue {
  kernels::RowNorm norm;
  size_t first_op = 0;
  size_t matmul = 0;
  TensorId input = -1;
};

std::optional<NormPrologue> find_norm_prologue(const FusionGroup& group) {
  const std::vector<Op>& ops = group.graph.ops;
  const auto first = static_cast<size_t>(std::ranges::find_if_not(ops, is_view) - ops.begin());
  if (first == ops.size() || group.graph.outputs.size() != 1) return std::nullopt;
  const TensorId x = ops[first].inputs[0];
  size_t next = first;
  const auto last = [&] { return ops[next - 1].output; };
  // An input of -1 is any.
  const auto take = [&](bool is_kind, const std::vector<TensorId>& inputs) {
    const bool matches =
        is_kind && std::ranges::equal(ops[next].inputs, inputs, [](TensorId a, TensorId b) { return b < 0 || a == b; });
    next += matches ? 1 : 0;
    return matches && next < ops.size();
  };
  const auto take_function = [&](Function function, const std::vector<TensorId>& inputs) {
    const auto* elementwise = ops[next].as<op::Elementwise>();
    return take(elementwise != nullptr && elementwise->function == function, inputs);
  };
  const auto take_mean = [&](TensorId input) {
    const auto* reduce = ops[next].as<op::Reduce>();
    return take(reduce != nullptr && reduce->reduction == Reduction::kMean &&
                    reduce->axes == Shape{std::ssize(group.graph.shape(x)) - 1},
                {input});
  };
  if (ops.size() - first < 6) return std::nullopt;
  const bool centers = take_mean(x);
  const bool squares =
      centers ? take_function(Function::kSquaredDifference, {x, last()}) : take_function(Function::kSquare, {x});
  if (!squares || !take_mean(last()) || !take_function(Function::kAdd, {last(), -1})) return std::nullopt;
  const std::optional<double> epsilon = group.scalar(ops[next - 1].inputs[1]);
  if (!epsilon || !take_function(Function::kRsqrt, {last()}) || !take_function(Function::kMul, {x, last()}))
    return std::nullopt;
  // Nothing else may read what the kernel never computes.
  const auto is_inner = [&](TensorId id) { return std::ranges::count(&ops[first], &ops[next], id, &Op::output) > 0; };
  const bool is_private = !is_inner(ops[next].inputs.back()) &&
                          std::none_of(ops.begin() + next + 1, ops.end(),
                                       [&](const Op& op) { return std::ranges::any_of(op.inputs, is_inner); });
  if (ops[next].as<op::MatMul>() == nullptr || ops[next].inputs[0] != last() || !is_private) return std::nullopt;
  return NormPrologue{{centers, static_cast<float>(*epsilon)}, first, next, x};
}

void find_quantized_weights(const Graph& graph, GemmGroup& gemm) {
  const auto op = std::ranges::find(graph.ops, gemm.right.tensor, &Op::output);
  if (op == graph.ops.end() || op->as<op::Dequantize>() == nullptr || gemm.right_is_transposed ||
      graph.shape(op->output).size() != 2)
    return;
  gemm.dequantize = static_cast<int>(op - graph.ops.begin());
  gemm.code_bits = op->as<op::Dequantize>()->bits;
  gemm.scales_columns = op->inputs.size() == 2 && graph.shape(op->inputs[1]).back() == 1;
}

// A view of bytes as one of words, if its rows consist of aligned vectors.
std::optional<StridedView> as_words(std::optional<StridedView> view) {
  constexpr int64_t kVectorBytes = 16;
  if (!view || view->strides.back() != 1) return std::nullopt;
  std::vector<int64_t*> counts = {&view->offset, &view->shape.back()};
  for (size_t axis = 0; axis + 1 < view->shape.size(); ++axis) counts.push_back(&view->strides[axis]);
  for (int64_t* count : counts) {
    if (*count % kVectorBytes != 0) return std::nullopt;
    *count /= 4;
  }
  view->element = ElementType::kI32;
  return view;
}

// For the layers that passes::multiply_bytes leaves.
bool take_bytes(const FusionGroup& group, const Target& target, GemmGroup& gemm) {
  const Graph& graph = group.graph;
  const Op& op = graph.ops[gemm.op];
  const auto left = std::ranges::find(graph.ops, op.inputs[0], &Op::output);
  const auto right = std::ranges::find(graph.ops, op.inputs[1], &Op::output);
  if (left == graph.ops.end() || right == graph.ops.end() || left->as<op::Widen>() == nullptr ||
      right->as<op::Dequantize>() == nullptr || right->as<op::Dequantize>()->bits != 8 || right->inputs.size() > 1 ||
      gemm.right_is_transposed || gemm.batches != GemmBatches::kNone ||
      !(target.matrix ? target.int8_mma : target.int8_dot))
    return false;
  gemm.left_words = as_words(find_strided_view(group, left->inputs[0]));
  if (!gemm.left_words) return false;
  gemm.takes_bytes = true;
  gemm.size.k /= 4;
  const AccessCost word = {.per_vector = 3, .reads = 1, .bytes = 4, .global = true};
  gemm.left = {left->inputs[0], word, true};
  if (reads_rows_in_place(op)) gemm.left.view = reshape(*gemm.left_words, {1, gemm.size.m, gemm.size.k});
  gemm.right = {right->inputs[0], word, true};
  gemm.right_is_weights = graph.is_constant(gemm.right.tensor);
  return true;
}

std::optional<GemmGroup> match_plain_gemm(const FusionGroup& group, const Target& target) {
  const Graph& graph = group.graph;
  const auto anchor = std::ranges::find_if(graph.ops, is_anchor);
  if (anchor == graph.ops.end() || !is_contraction(*anchor) || group.locations[group.result()].image)
    return std::nullopt;
  const Stages stages = find_stages(group, target, {});
  GemmGroup gemm{.op = stages.list[0].anchor};
  if (stages.list.size() != 1 || !measure(graph, *anchor, gemm)) return std::nullopt;

  const Stage& stage = stages.list[0];
  const auto [batches, m, n, k] = gemm.size;
  gemm.left = describe_operand(group, anchor->inputs[0], stage.left, {batches, m, k});
  gemm.right = describe_operand(group, anchor->inputs[1], stage.right,
                                gemm.right_is_transposed ? Shape{batches, k, n} : Shape{batches, n, k});
  if (!reads_rows_in_place(*anchor)) gemm.left.view.reset();
  gemm.right_is_weights = (stages.roles[gemm.right.tensor].weights || group.locations[gemm.right.tensor].is_shared) &&
                          gemm.batches == GemmBatches::kNone;
  gemm.left_is_scattered = stage.dense_axis >= 0;
  gemm.takes_fp16 = group.stores_fp16 && std::ranges::none_of(anchor->inputs, [&](TensorId id) {
                      return group.ranges[id] == Range::kLarge;
                    });
  gemm.epilogue = stage.epilogue;
  gemm.activation_bytes = count_activation_bytes(group);
  for (const Role& role : stages.roles) gemm.elements.push_back(role.element);
  if (gemm.takes_fp16 && graph.is_constant(gemm.right.tensor)) {
    gemm.elements[gemm.right.tensor] = ElementType::kF16;
    gemm.right.cost.bytes = 2;
  }
  return gemm;
}

}  // namespace

bool has_norm_prologue(const FusionGroup& group) { return find_norm_prologue(group).has_value(); }

std::optional<GemmGroup> match_gemm(const FusionGroup& group, const Target& target) {
  const std::optional<NormPrologue> prologue = find_norm_prologue(group);
  if (!prologue) {
    std::optional<GemmGroup> gemm = match_plain_gemm(group, target);
    if (gemm && !take_bytes(group, target, *gemm)) find_quantized_weights(group.graph, *gemm);
    return gemm;
  }
  FusionGroup plain = group;
  std::vector<Op>& ops = plain.graph.ops;
  ops[prologue->matmul].inputs[0] = prologue->input;
  ops.erase(ops.begin() + prologue->first_op, ops.begin() + prologue->matmul);
  std::optional<GemmGroup> gemm = match_plain_gemm(plain, target);
  if (gemm) {
    gemm->op = static_cast<int>(prologue->matmul);
    gemm->norm = prologue->norm;
  }
  return gemm;
}

}  // namespace litefuse::compiler

#include "compiler/codegen/expressions.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/access/dequantize.h"
#include "kernels/access/views.h"
#include "kernels/convolution.h"
#include "kernels/elementwise.h"
#include "kernels/matmul.h"
#include "kernels/pool.h"
#include "kernels/reduce.h"
#include "kernels/resize.h"
#include "kernels/winograd.h"

namespace litefuse::compiler {

using ir::Value;
using kernels::Coords;
using kernels::Source;

Expressions::Expressions(const FusionGroup& group, const Arithmetic& arithmetic)
    : group_(group),
      arithmetic_(arithmetic),
      producers_(group.ranges.size()),
      readers_(group.ranges.size()),
      composed_(group.ranges.size()),
      stored_(group.ranges.size()) {
  for (const Op& op : group.graph.ops) {
    producers_[op.output] = &op;
    for (const TensorId id : op.inputs) ++readers_[id];
  }
  for (const TensorId id : group.graph.outputs) ++readers_[id];
  for (TensorId id = 0; id < static_cast<TensorId>(stored_.size()); ++id) {
    fits_fp16_.push_back(fits_fp16(id));
    if (const std::optional<double> scalar = group.scalar(id)) {
      const Value value = Value::of(ir::register_type(group.graph.tensors[id].type), *scalar);
      stored_[id] = Source{group.graph.shape(id), [value](const Coords&) { return value; }};
    }
  }
}

void Expressions::set_buffer(kernels::KernelBuilder& k, TensorId id, const kernels::Buffer& buffer) {
  set_source(id, read_buffer(k, buffer));
  // A reshape of dense memory is dense memory, and needs no index arithmetic.
  for (const Op& op : group_.graph.ops) {
    if (op.as<op::Reshape>() == nullptr || op.inputs[0] != id) continue;
    set_buffer(k, op.output, {buffer.memory, group_.graph.shape(op.output), buffer.embeddings});
  }
}

void Expressions::set_source(TensorId id, Source source) {
  stored_[id] = std::move(source);
  std::ranges::fill(composed_, std::nullopt);
}

Source Expressions::source(TensorId id) const {
  if (const std::optional<Source>& stored = stored_[id]) return *stored;
  std::optional<Source>& composed = composed_[id];
  if (!composed) composed = compose(*producers_[id]);
  return *composed;
}

Value Expressions::continue_from(TensorId known, const Value& value, TensorId root, const Coords& at) const {
  Known values = {{known, value}};
  return evaluate(root, at, values);
}

Value Expressions::evaluate(TensorId id, const Coords& at, Known& known) const {
  if (const auto found = known.find(id); found != known.end()) return found->second;
  if (const std::optional<Source>& stored = stored_[id]) return stored->at(at);
  const Op& op = *producers_[id];
  const auto* elementwise = op.as<op::Elementwise>();
  if (elementwise == nullptr) return known[id] = source(id).at(at);
  ir::Values inputs;
  for (const TensorId input : op.inputs) {
    const Shape& shape = group_.graph.shape(input);
    Known elsewhere;
    inputs.push_back(shape == group_.graph.shape(id)
                         ? evaluate(input, at, known)
                         : evaluate(input, kernels::broadcast_coords(at, shape), elsewhere));
  }
  if (const std::optional<Value> fused = as_fma(op, inputs)) return known[id] = *fused;
  return known[id] = kernels::evaluate(elementwise->function, inputs, group_.graph.tensors[op.inputs.back()].type,
                                       group_.graph.tensors[id].type, accuracy_of(op), arithmetic_);
}

// Drivers may not contract: x * s - max(x * s) must be zero at the maximum. A product that nothing else reads, plus a
// constant, cancels against nothing, so a scale and a bias still take one instruction.
std::optional<Value> Expressions::as_fma(const Op& op, const ir::Values& inputs) const {
  const Graph& graph = group_.graph;
  if (op.as<op::Elementwise>()->function != Function::kAdd || !is_float(graph.tensors[op.output].type) ||
      accuracy_of(op) == kernels::Accuracy::kHalfArithmetic) {
    return std::nullopt;
  }
  const size_t side = graph.is_constant(op.inputs[0]) ? 1 : 0;
  const TensorId product = op.inputs[side];
  if (!graph.is_constant(op.inputs[1 - side]) || readers_[product] > 1 || stored_[product]) return std::nullopt;
  const auto* producer = producers_[product]->as<op::Elementwise>();
  if (producer == nullptr || producer->function != Function::kMul) return std::nullopt;
  const auto factors = ir::factors_of(inputs[side]);
  if (!factors) return std::nullopt;
  return fma(factors->first, factors->second, inputs[1 - side]);
}

// A sum that is still in registers may pass the range of fp16 until it is scaled or clamped, and so may an input.
bool Expressions::fits_fp16(TensorId id) const {
  if (group_.ranges[id] != Range::kHalf) return false;
  // A tiny scalar, such as an epsilon, would vanish.
  if (group_.graph.is_constant(id)) return std::abs(group_.scalar(id).value_or(1)) >= 0x1p-14;
  const Op* op = producers_[id];
  if (op == nullptr) return group_.locations[id].element == ElementType::kF16;
  const auto* elementwise = op->as<op::Elementwise>();
  const bool saturates = elementwise != nullptr &&
                         (elementwise->function == Function::kSigmoid || elementwise->function == Function::kTanh);
  return saturates || (!is_anchor(*op) &&
                       std::ranges::all_of(op->inputs, [&](TensorId input) -> bool { return fits_fp16_[input]; }));
}

kernels::Accuracy Expressions::accuracy_of(const Op& op) const {
  if (group_.ranges[op.output] != Range::kHalf) return kernels::Accuracy::kFloat;
  return group_.computes_fp16 && fits_fp16_[op.output] ? kernels::Accuracy::kHalfArithmetic
                                                       : kernels::Accuracy::kHalfResult;
}

Source Expressions::compose(const Op& op) const {
  ensure(!is_anchor(op), "an op with a loop is read before its stage");
  const Shape& shape = group_.graph.shape(op.output);
  if (op.as<op::Elementwise>() != nullptr) {
    return {shape, [this, id = op.output](const Coords& at) {
              Known known;
              return evaluate(id, at, known);
            }};
  }
  if (op.as<op::Pool>() != nullptr) return unrolled(accumulation(op), shape);
  if (const auto* concat = op.as<op::Concat>()) {
    std::vector<Source> parts;
    parts.reserve(op.inputs.size());
    for (const TensorId input : op.inputs) parts.push_back(source(input));
    return concatenated(parts, shape, concat->axis);
  }
  const Source input = source(op.inputs[0]);
  if (const auto* resize = op.as<op::Resize>()) return resized(input, shape, resize->sampling);
  if (const auto* index = op.as<op::PoolIndex>()) return index_of_maximum(input, shape, index->window, index->type);
  if (const auto* unpool = op.as<op::Unpool>()) return unpooled(input, source(op.inputs[1]), shape, unpool->window);
  if (const auto* gather = op.as<op::Gather>()) return gathered(input, source(op.inputs[1]), shape, gather->axis);
  if (const auto* transpose = op.as<op::Transpose>()) return transposed(input, shape, transpose->order);
  if (const auto* slice = op.as<op::Slice>()) return sliced(input, shape, slice->start, slice->step);
  if (const auto* pad = op.as<op::Pad>()) return padded(input, shape, pad->before, pad->value);
  if (const auto* unfold = op.as<op::Unfold>()) return unfolded(input, shape, unfold->window);
  if (op.as<op::UpdateSlice>() != nullptr) return updated(input, source(op.inputs[1]), source(op.inputs[2]));
  if (const auto* dequantize = op.as<op::Dequantize>()) {
    Source values = unpacked(input, dequantize->bits);
    if (op.inputs.size() > 2) values = less_zero_points(values, source(op.inputs[2]));
    return op.inputs.size() > 1 ? scaled(values, source(op.inputs[1])) : values;
  }
  if (op.as<op::Widen>() != nullptr)
    return {shape, [input](const Coords& at) { return cast(input.at(at), ElementType::kF32); }, input.zero_outside};
  if (op.as<op::Broadcast>() != nullptr) return broadcast(input, shape);
  ensure(op.as<op::Reshape>() != nullptr, "an op has no kernel");
  return reshaped(input, shape);
}

Source Expressions::winograd_transform(const Op& op) const {
  const Shape& shape = group_.graph.shape(op.output);
  if (const auto* input = op.as<op::WinogradInput>()) return winograd_input(source(op.inputs[0]), shape, input->window);
  return winograd_output(source(op.inputs[0]), shape);
}

kernels::Contraction Expressions::contraction(const Op& op, int64_t terms_in_word) const {
  Shape left = group_.graph.shape(op.inputs[0]);
  Shape right = group_.graph.shape(op.inputs[1]);
  for (Shape* shape : {&left, &right}) shape->back() /= terms_in_word;
  if (const auto* conv = op.as<op::Conv>()) return kernels::convolution(right, conv->window, conv->groups);
  if (const auto* conv = op.as<op::TransposedConv>()) return kernels::transposed_convolution(right, conv->window);
  return kernels::matmul(left, right, op.as<op::MatMul>()->transpose_b);
}

kernels::Accumulation Expressions::accumulation(const Op& op) const {
  const Source input = source(op.inputs[0]);
  if (const auto* pool = op.as<op::Pool>()) return kernels::pool(input, pool->reduction, pool->window);
  if (const auto* reduce = op.as<op::Reduce>())
    return reduce_axes(input, reduce->reduction, reduce->axes, group_.graph.tensors[op.output].type);
  return sum_of_products(contraction(op), input, source(op.inputs[1]));
}

}  // namespace litefuse::compiler

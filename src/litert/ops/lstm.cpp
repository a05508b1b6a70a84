// LSTMs are unrolled: the input's share of every step is one matmul, and then each step has its own ops.
#include <array>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/ops/lstm.h"

namespace litefuse::lowering {
namespace lstm {
namespace {

using enum Function;
constexpr op::MatMul kByRows{.transpose_b = true};

void expect_shape(const Node& node, int input, const Shape& shape) {
  if (node.shape(input) != shape)
    reject("input {} has shape {} but must have {}", input, to_string(node.shape(input)), to_string(shape));
}

Term clip(Term x, float limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

Term normalize(Term x) {
  constexpr double kMinVariance = 1e-8;
  const Term deviations = x - x.reduce(Reduction::kMean, -1);
  return deviations * (deviations.apply(kSquare).reduce(Reduction::kMean, -1) + kMinVariance).apply(kRsqrt);
}

TensorId lower_float(const Layout& layout) {
  const Node& node = layout.node;
  if (node.declared_input(kOutput.input_weights).type == ElementType::kU8)
    reject("uint8 weights with a float input are not supported");
  const auto input = [&](size_t index) { return input_term(node, index); };
  const auto activate = [&](Term x) {
    return node.options.activation == model::kTanh ? x.apply(kTanh) : x.with(node.activate(x.id));
  };
  const bool has_layer_norm = layout.has(kForget.layer_norm);
  Term from_input = input(0).emit(kByRows, layout.joined(&Gate::input_weights));
  if (!has_layer_norm) from_input = from_input + layout.joined(&Gate::bias);
  const Term recurrent = layout.joined(&Gate::recurrent_weights);

  return unroll(layout, from_input, [&](Term share, const State& last) {
    const Term sums =
        (recurrent.rank() == 2 ? last.output.emit(kByRows, recurrent)
                               : concatenate(std::vector(layout.gates.size(), last.output), 1) * recurrent) +
        share;
    const auto argument = [&](const Gate& gate, Term cell) {
      Term x = layout.part(sums, gate);
      if (layout.has(gate.peephole)) x = x + input(gate.peephole) * cell;
      return has_layer_norm ? normalize(x) * input(gate.layer_norm) + input(gate.bias) : x;
    };
    const Term kept = argument(kForget, last.cell).apply(kSigmoid);
    const Term admitted = layout.has(kInput.input_weights) ? argument(kInput, last.cell).apply(kSigmoid) : 1 - kept;
    const Term added = admitted * activate(argument(kCandidate, last.cell));
    const Term cell = clip(kept * last.cell + added, node.options.cell_clip);
    const Term shown = argument(kOutput, cell).apply(kSigmoid);
    Term output = shown * activate(cell);
    if (!node.has_input(kProjection)) return State{output, cell};
    output = output.emit(kByRows, input(kProjection));
    if (node.has_input(kProjectionBias)) output = output + input(kProjectionBias);
    return State{clip(output, node.options.proj_clip), cell};
  });
}

// The inputs are x, the last output, the weights of both, the bias and the last cell. The outputs are the new output
// and cell, and the two operands of the gates' matmul and its result.
Results lower_basic(const Node& node) {
  const Term joined = concatenate({input_term(node, 0), input_term(node, 1)}, -1);
  if (!is_float(joined.type())) reject("the basic kernel is supported only on floats");
  const Term sums = joined.emit(kByRows, input_term(node, 2)) + input_term(node, 3);
  const int64_t cells = sums.shape().back() / 4;
  const auto gate = [&](int64_t number, Function function) {
    return sums.slice(-1, number * cells, cells).apply(function);
  };
  const std::array gates = {gate(0, kSigmoid), gate(1, kTanh), gate(2, kSigmoid), gate(3, kSigmoid)};
  const Term added = gates[0] * gates[1];
  const Term cell = gates[2] * input_term(node, 4) + added;
  const Term output = gates[3] * cell.apply(kTanh);
  if (node.declared_input(1).is_variable) node.assign(1, output.id);
  if (node.declared_input(4).is_variable) node.assign(4, cell.id);
  return std::vector{output.id, cell.id, joined.id, sums.id};
}

template <bool kIsSequence>
Results lower(const Node& node) {
  if (node.options.kernel_type != 0) return lower_basic(node);
  const Layout layout(node, kIsSequence);
  return is_float(input_term(node, 0).type()) ? lower_float(layout) : lower_quantized(layout);
}

constexpr auto kRules = std::to_array<Rule>({
    {"LSTM", lower<false>, Trait::kAlsoQuantized},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lower<true>, Trait::kAlsoQuantized},
});

}  // namespace

Layout::Layout(const Node& node, bool is_sequence) : node(node), is_sequence(is_sequence) {
  constexpr int64_t kMaxSteps = 4096;
  const Shape input = node.builder.shape(node.input(0, is_sequence ? 3 : 2));
  const bool is_time_major = node.options.time_major != 0;
  if (is_sequence) steps = input[is_time_major ? 0 : 1];
  if (steps < 1 || steps > kMaxSteps) reject("it has {} steps but must have 1 to {}", steps, kMaxSteps);
  batch = input[is_sequence && is_time_major ? 1 : 0];
  cells = node.builder.shape(node.input(kOutput.input_weights, 2))[0];
  outputs = node.has_input(kProjection) ? node.builder.shape(node.input(kProjection, 2))[0] : cells;
  if (has(kInput.input_weights)) gates.push_back(kInput);
  gates.insert(gates.end(), {kForget, kCandidate, kOutput});
  const bool is_diagonal = node.shape(kOutput.recurrent_weights).size() == 1 && outputs == cells;
  for (const Gate& gate : gates) {
    expect_shape(node, gate.input_weights, {cells, input.back()});
    expect_shape(node, gate.recurrent_weights, is_diagonal ? Shape{cells} : Shape{cells, outputs});
    expect_shape(node, gate.bias, {cells});
    if (has(gate.peephole)) expect_shape(node, gate.peephole, {cells});
    if (has(kForget.layer_norm)) expect_shape(node, gate.layer_norm, {cells});
  }
  if (node.has_input(kProjection)) expect_shape(node, kProjection, {outputs, cells});
  if (node.has_input(kProjectionBias)) expect_shape(node, kProjectionBias, {outputs});
  for (const auto& [index, width] : {std::pair(kOutputState, outputs), std::pair(kCellState, cells)}) {
    if (element_count(node.shape(index)) == batch * width) continue;
    reject("its state has shape {} but must have {} by {} values", to_string(node.shape(index)), batch, width);
  }
}

Term Layout::joined(int Gate::*input) const {
  std::vector<Term> parts;
  parts.reserve(gates.size());
  for (const Gate& gate : gates) parts.push_back(input_term(node, gate.*input));
  return concatenate(parts, 0);
}

Term Layout::part(Term sums, const Gate& gate) const {
  return sums.slice(-1, (gate.number - gates[0].number) * cells, cells);
}

TensorId unroll(const Layout& layout, Term from_input, const std::function<State(Term, const State&)>& step) {
  const Node& node = layout.node;
  State state{input_term(node, kOutputState).reshape({layout.batch, layout.outputs}),
              input_term(node, kCellState).reshape({layout.batch, layout.cells})};
  const int64_t time = node.options.time_major != 0 ? 0 : 1;
  Shape one_step = {layout.batch, layout.outputs};
  if (layout.is_sequence) one_step.insert(one_step.begin() + time, 1);
  std::vector<Term> outputs;
  for (int64_t t = 0; t < layout.steps; ++t) {
    const Term share = layout.is_sequence ? from_input.slice(time, t, 1) : from_input;
    state = step(share.reshape({layout.batch, share.shape().back()}), state);
    outputs.push_back(state.output.reshape(one_step));
  }
  node.assign(kOutputState, state.output.id);
  node.assign(kCellState, state.cell.id);
  return concatenate(outputs, time).id;
}

}  // namespace lstm

std::span<const Rule> lstm_rules() { return lstm::kRules; }

}  // namespace litefuse::lowering

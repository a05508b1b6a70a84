// Float LSTMs. The input's share of all steps is one matmul, ahead of the recurrence.
#include <array>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/ops/lstm.h"

namespace litefuse::lowering {
namespace lstm {
namespace {

using enum Function;

Term clip(Term x, float limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

Term normalize(Term x) {
  constexpr double kMinVariance = 1e-8;
  const Term deviations = x - x.reduce(Reduction::kMean, -1);
  return deviations * (deviations.apply(kSquare).reduce(Reduction::kMean, -1) + kMinVariance).apply(kRsqrt);
}

Term lower_float(const Layout& layout) {
  const Node& node = layout.node;
  const auto input = [&](int index) { return layout.term(index); };
  const auto activate = [&](Term x) { return recurrent_activation(node, x); };
  const bool has_layer_norm = layout.has(kForget.layer_norm);
  Term from_input = layout.inputs.main.emit(kByRows, layout.joined(&Gate::input_weights));
  if (!has_layer_norm) from_input = from_input + layout.joined(&Gate::bias);
  if (const std::optional<Term>& auxiliary = layout.inputs.auxiliary)
    from_input = from_input + auxiliary->emit(kByRows, layout.joined(&Gate::auxiliary_weights));
  const Term recurrent = layout.joined(&Gate::recurrent_weights);
  return run_steps(layout, from_input, [&](Term share, const State& last) {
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
    if (!layout.has(kProjection)) return State{output, cell};
    output = output.emit(kByRows, input(kProjection));
    if (layout.has(kProjectionBias)) output = output + input(kProjectionBias);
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

template <Form kForm>
Results lower(const Node& node) {
  if (node.options.kernel_type != 0) return lower_basic(node);
  const Layout layout(node, kForm);
  return is_float(input_term(node, 0).type()) ? lower_float(layout).id : lower_quantized(layout);
}

Results lower_bidirectional(const Node& node) {
  const Term forward = lower_float(Layout(node, Form::kForward));
  return both_directions(node, forward, lower_float(Layout(node, Form::kBackward)));
}

constexpr auto kRules = std::to_array<Rule>({
    {"BIDIRECTIONAL_SEQUENCE_LSTM", lower_bidirectional},
    {"LSTM", lower<Form::kStep>, Trait::kAlsoQuantized},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lower<Form::kSequence>, Trait::kAlsoQuantized},
});

}  // namespace

Layout::Layout(const Node& node, Form form) : node(node), form(form) {
  constexpr size_t kAuxiliaryInput = 39;
  if (form == Form::kForward || form == Form::kBackward) {
    inputs = sequence_inputs(node, kAuxiliaryInput, has(kForget.auxiliary_weights), form == Form::kBackward);
  } else {
    inputs.main = {&node.builder, node.input(0, form == Form::kStep ? 2 : 3)};
  }
  const Shape input = inputs.main.shape();
  batch = input[form != Form::kStep && node.options.time_major != 0 ? 1 : 0];
  cells = node.builder.shape(node.input(index_of(kOutput.input_weights), 2))[0];
  outputs = has(kProjection) ? node.builder.shape(node.input(index_of(kProjection), 2))[0] : cells;
  if (has(kInput.input_weights)) gates.push_back(kInput);
  gates.insert(gates.end(), {kForget, kCandidate, kOutput});

  const auto expect = [&](int index, const Shape& shape) { expect_shape(node, index_of(index), shape); };
  const bool is_diagonal = node.shape(index_of(kOutput.recurrent_weights)).size() == 1 && outputs == cells;
  for (const Gate& gate : gates) {
    expect(gate.input_weights, {cells, input.back()});
    expect(gate.recurrent_weights, is_diagonal ? Shape{cells} : Shape{cells, outputs});
    expect(gate.bias, {cells});
    if (has(gate.peephole)) expect(gate.peephole, {cells});
    if (has(kForget.layer_norm)) expect(gate.layer_norm, {cells});
    if (inputs.auxiliary) expect(gate.auxiliary_weights, {cells, inputs.auxiliary->shape().back()});
  }
  if (has(kProjection)) expect(kProjection, {outputs, cells});
  if (has(kProjectionBias)) expect(kProjectionBias, {outputs});
}

// The bidirectional op lists the weights of each direction, the states of each, the auxiliary input, and the
// auxiliary weights of each.
int Layout::index_of(int input) const {
  if (form == Form::kStep || form == Form::kSequence) return input < kInput.auxiliary_weights ? input : -1;
  const int direction = form == Form::kBackward ? 1 : 0;
  if (input >= kInput.auxiliary_weights) return 40 + 4 * direction + input - kInput.auxiliary_weights;
  if (input < 0 || input > kCellState) return -1;
  return input >= kOutputState ? 35 + 2 * direction + input - kOutputState : input + kProjectionBias * direction;
}

Term Layout::term(int input) const {
  return is_float(inputs.main.type()) ? float_weights(node, index_of(input)) : input_term(node, index_of(input));
}

Term Layout::joined(int Gate::*input) const {
  std::vector<Term> parts;
  parts.reserve(gates.size());
  for (const Gate& gate : gates) parts.push_back(term(gate.*input));
  return concatenate(parts, 0);
}

Term Layout::part(Term sums, const Gate& gate) const {
  return sums.slice(-1, (gate.number - gates[0].number) * cells, cells);
}

Term run_steps(const Layout& layout, Term from_input, const std::function<State(Term, const State&)>& step) {
  const Node& node = layout.node;
  const bool is_step = layout.form == Form::kStep;
  const RecurrentState initial = {state_term(node, layout.index_of(kOutputState), layout.batch, layout.outputs),
                                  state_term(node, layout.index_of(kCellState), layout.batch, layout.cells)};
  if (is_step) from_input = from_input.reshape({layout.batch, 1, from_input.shape().back()});
  const TimeOrder order{!is_step && node.options.time_major != 0, layout.form == Form::kBackward};
  const Recurrence result = recur(from_input, order, initial, [&](Term share, const RecurrentState& last) {
    const State next = step(share, {last[0], last[1]});
    return RecurrentState{next.output, next.cell};
  });
  node.assign(layout.index_of(kOutputState), result.state[0].id);
  node.assign(layout.index_of(kCellState), result.state[1].id);
  return is_step ? result.state[0] : result.outputs;
}

}  // namespace lstm

std::span<const Rule> lstm_rules() { return lstm::kRules; }

}  // namespace litefuse::lowering

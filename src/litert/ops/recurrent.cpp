// Plain RNNs and the SVDF, and what they share with LSTMs.
#include "litert/ops/recurrent.h"

#include <array>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/fixed_terms.h"
#include "litert/quantized/integer_matmul.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kI32 = ElementType::kI32;

// The op's inputs from `first` on are the weights, the recurrent weights, the bias and the state.
Term run_rnn(const Node& node, const SequenceInputs& inputs, size_t first, size_t auxiliary_weights, TimeOrder order) {
  const Shape shape = inputs.main.shape();
  const int64_t units = node.builder.shape(node.input(first, 2))[0];
  expect_shape(node, first + 1, {units, units});
  expect_shape(node, first + 2, {units});
  Term from_input = inputs.main.emit(kByRows, float_weights(node, first)) + input_term(node, first + 2);
  if (inputs.auxiliary) {
    expect_shape(node, auxiliary_weights, {units, inputs.auxiliary->shape().back()});
    from_input = from_input + inputs.auxiliary->emit(kByRows, float_weights(node, auxiliary_weights));
  }
  const Term recurrent = float_weights(node, first + 1);
  const Term state = state_term(node, first + 3, shape[order.is_time_major ? 1 : 0], units);
  const Recurrence result = recur(from_input, order, {state}, [&](Term share, const RecurrentState& last) {
    return RecurrentState{recurrent_activation(node, last[0].emit(kByRows, recurrent) + share)};
  });
  node.assign(first + 3, result.state[0].id);
  return result.outputs;
}

Results rnn(const Node& node) {
  const Shape shape = node.builder.shape(node.input(0, 2));
  const Term outputs = run_rnn(node, {input_term(node, 0).reshape({shape[0], 1, shape[1]})}, 1, 0, {});
  return outputs.reshape({shape[0], outputs.shape().back()}).id;
}

Results sequence_rnn(const Node& node) {
  return run_rnn(node, {{&node.builder, node.input(0, 3)}}, 1, 0, {node.options.time_major != 0}).id;
}

Results bidirectional_rnn(const Node& node) {
  constexpr size_t kAuxiliaryInput = 9;
  const auto run = [&](bool is_backward) {
    // Unless time is the major axis, LiteRT gives the main input to both directions.
    const bool may_swap = is_backward && node.options.time_major != 0;
    return run_rnn(node, sequence_inputs(node, kAuxiliaryInput, node.has_input(kAuxiliaryInput + 1), may_swap),
                   is_backward ? 5 : 1, kAuxiliaryInput + (is_backward ? 2 : 1),
                   {node.options.time_major != 0, is_backward});
  };
  const Term forward = run(false);
  return both_directions(node, forward, run(true));
}

// A rank-limited layer over time. Each filter projects the input to one feature, remembers its latest values, and
// weighs them. Each unit sums `rank` filters.
class Svdf {
 public:
  explicit Svdf(const Node& node)
      : node_(node),
        batch_(node.builder.shape(node.input(0, 2))[0]),
        filters_(node.builder.shape(node.input(kFeatureWeights, 2))[0]),
        memory_(node.builder.shape(node.input(kTimeWeights, 2))[1]) {
    const int64_t rank = node.options.rank;
    if (rank < 1 || filters_ % rank != 0) reject("{} filters do not divide by the rank {}", filters_, rank);
    if (memory_ < 1) reject("its memory is empty");
    units_ = filters_ / rank;
    expect_shape(node, kFeatureWeights, {filters_, node.shape(0)[1]});
    expect_shape(node, kTimeWeights, {filters_, memory_});
    if (node.has_input(kBias)) expect_shape(node, kBias, {units_});
  }

  TensorId on_floats() const {
    const Term features = input_term(node_, 0).emit(kByRows, float_weights(node_, kFeatureWeights));
    return recurrent_activation(node_, weigh(remember(features), float_weights(node_, kTimeWeights))).id;
  }

  // As in LiteRT, the activation plays no part.
  TensorId on_integers() const {
    const Encoding input = input_encoding(node_, 0);
    const auto scale_of = [&](size_t index) { return encoding_of(node_.declared_input(index)).scale; };
    if (input.type != ElementType::kI8 || input_term(node_, kState).type() != ElementType::kI16)
      reject("a quantized SVDF must have an int8 input and an int16 state");
    const Term sums = integer_matmul(kByRows, {input_term(node_, 0), input.zero_point},
                                     limbs_of({input_term(node_, kFeatureWeights)}), kI32);
    const Term features = rescale(sums, input.scale * scale_of(kFeatureWeights) / scale_of(kState));
    const Term history = remember(clamp(features, INT16_MIN, INT16_MAX).to(ElementType::kI16));
    const Term totals = weigh(history.to(kI32), input_term(node_, kTimeWeights).to(kI32));
    return encode(node_, rescale(totals, scale_of(kState) * scale_of(kTimeWeights) / output_encoding(node_).scale));
  }

 private:
  static constexpr size_t kFeatureWeights = 1;
  static constexpr size_t kTimeWeights = 2;
  static constexpr size_t kBias = 3;
  static constexpr size_t kState = 4;

  // Shifts the features into the state, and gives it as [batch, filters, memory].
  Term remember(Term features) const {
    const Term last = state_term(node_, kState, batch_, filters_ * memory_).reshape({batch_, filters_, memory_});
    const Term history = concatenate({last.slice(2, 1, memory_ - 1), features.reshape({batch_, filters_, 1})}, 2);
    node_.assign(kState, history.id);
    return history;
  }

  Term weigh(Term history, Term weights) const {
    const Term terms = (history * weights).reshape({batch_, units_, node_.options.rank * memory_});
    const Term sums = terms.reduce(Reduction::kSum, 2).reshape({batch_, units_});
    return node_.has_input(kBias) ? sums + input_term(node_, kBias) : sums;
  }

  const Node& node_;
  int64_t batch_;
  int64_t filters_;
  int64_t memory_;
  int64_t units_ = 0;
};

Results svdf(const Node& node) {
  const Svdf layer(node);
  return is_float(input_term(node, 0).type()) ? layer.on_floats() : layer.on_integers();
}

constexpr auto kRules = std::to_array<Rule>({
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"RNN", rnn},
    {"SVDF", svdf, Trait::kAlsoQuantized},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn},
});

}  // namespace

void expect_shape(const Node& node, size_t input, const Shape& shape) {
  if (node.shape(input) != shape)
    reject("input {} has shape {} but must have {}", input, to_string(node.shape(input)), to_string(shape));
}

Term state_term(const Node& node, size_t input, int64_t batch, int64_t width) {
  if (element_count(node.shape(input)) != batch * width)
    reject("its state has shape {} but must have {} by {} values", to_string(node.shape(input)), batch, width);
  return input_term(node, input).reshape({batch, width});
}

Term float_weights(const Node& node, size_t input) {
  const Term weights = input_term(node, input);
  const model::Tensor& declared = node.declared_input(input);
  if (declared.type != ElementType::kU8) return weights;
  // Old converters stored symmetric int8 weights as uint8, and LiteRT's recurrent kernels still read them as signed.
  if (!declared.constant) reject("uint8 weights with a float input must be constant");
  const Term stored =
      weights.with(node.builder.graph.add_constant(ElementType::kI8, declared.shape, *declared.constant));
  return stored.to(ElementType::kF32) * encoding_of(declared).scale;
}

Term recurrent_activation(const Node& node, Term x) {
  if (node.options.activation == model::kTanh) return x.apply(Function::kTanh);
  if (node.options.activation == model::kSignBit) return (x.bits_as(kI32) < 0).to(x.type());
  return x.with(node.activate(x.id));
}

SequenceInputs sequence_inputs(const Node& node, size_t auxiliary_input, bool has_auxiliary_weights, bool is_backward) {
  const Term main{&node.builder, node.input(0, 3)};
  if (!node.has_input(auxiliary_input)) return {main};
  const Term auxiliary = main.with(node.input(auxiliary_input, 3));
  expect_shape(node, auxiliary_input, {main.shape()[0], main.shape()[1], auxiliary.shape()[2]});
  if (has_auxiliary_weights) return {main, auxiliary};
  return {is_backward ? auxiliary : main};
}

Results both_directions(const Node& node, Term forward, Term backward) {
  if (node.options.merge_outputs != 0) return concatenate({forward, backward}, -1).id;
  return std::vector{forward.id, backward.id};
}

std::span<const Rule> recurrent_rules() { return kRules; }

}  // namespace litefuse::lowering

#pragma once

#include "graph/build/recurrence.h"
#include "litert/lower/rule.h"

// What the rules for RNNs, SVDFs and LSTMs share.
namespace litefuse::lowering {

constexpr op::MatMul kByRows{.transpose_b = true};

void expect_shape(const Node& node, size_t input, const Shape& shape);

// An input that is a state, as [batch, width]. The file may give it any shape of that size.
Term state_term(const Node& node, size_t input, int64_t batch, int64_t width);

// Float weights, or quantized ones that stand for floats.
Term float_weights(const Node& node, size_t input);

// The op's activation. Unlike other ops', it may be tanh or the sign bit.
Term recurrent_activation(const Node& node, Term x);

// What each direction of a bidirectional layer reads. With weights of its own, the auxiliary input feeds both
// directions besides the main one. Without them, it replaces the main one in the backward direction.
struct SequenceInputs {
  Term main;
  std::optional<Term> auxiliary;
};
SequenceInputs sequence_inputs(const Node& node, size_t auxiliary_input, bool has_auxiliary_weights, bool is_backward);

// The op's results: both directions apart, or joined along the last axis.
Results both_directions(const Node& node, Term forward, Term backward);

}  // namespace litefuse::lowering

#pragma once

#include <array>
#include <functional>
#include <vector>

#include "litert/quantized/quantized.h"

// What the float and the quantized LSTM share.
namespace litefuse::lowering::lstm {

// The indices of the op's inputs. Those of a gate are -1 where it has none.
struct Gate {
  int number;  // Also the index of its intermediate.
  int input_weights;
  int recurrent_weights;
  int peephole;
  int bias;
  int layer_norm;
};
constexpr Gate kInput{0, 1, 5, 9, 12, 20};
constexpr Gate kForget{1, 2, 6, 10, 13, 21};
constexpr Gate kCandidate{2, 3, 7, -1, 14, 22};
constexpr Gate kOutput{3, 4, 8, 11, 15, 23};
constexpr size_t kProjection = 16;
constexpr size_t kProjectionBias = 17;
constexpr size_t kOutputState = 18;
constexpr size_t kCellState = 19;

// An op whose shapes have been checked. All gates' sums lie side by side along the last axis.
struct Layout {
  explicit Layout(const Node& node, bool is_sequence);

  // One input of every gate, joined along its first axis.
  Term joined(int Gate::*input) const;
  // A gate's part of the sums of all.
  Term part(Term sums, const Gate& gate) const;
  bool has(int input) const { return input >= 0 && node.has_input(input); }

  const Node& node;
  bool is_sequence;
  std::vector<Gate> gates;  // Without the input gate if it is coupled to the forget gate (CIFG).
  int64_t steps = 1;
  int64_t batch = 0;
  int64_t cells = 0;
  int64_t outputs = 0;
};

// [batch, outputs] and [batch, cells].
struct State {
  Term output;
  Term cell;
};

// `from_input` is the input's share of the gates' sums, with the input's leading axes. `step` gets it for one step.
// Updates the op's variables, and gives its result.
TensorId unroll(const Layout& layout, Term from_input, const std::function<State(Term, const State&)>& step);

TensorId lower_quantized(const Layout& layout);

}  // namespace litefuse::lowering::lstm

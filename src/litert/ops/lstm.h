#pragma once

#include <functional>
#include <vector>

#include "litert/ops/recurrent.h"
#include "litert/quantized/quantized.h"

// What the float and the quantized LSTM share.
namespace litefuse::lowering::lstm {

// The indices of a unidirectional op's inputs. Those of a gate are -1 where it has none.
struct Gate {
  int number;  // Also the index of its intermediate.
  int input_weights;
  int recurrent_weights;
  int peephole;
  int bias;
  int layer_norm;
  int auxiliary_weights;  // Only the bidirectional op has them.
};
constexpr Gate kInput{0, 1, 5, 9, 12, 20, 24};
constexpr Gate kForget{1, 2, 6, 10, 13, 21, 25};
constexpr Gate kCandidate{2, 3, 7, -1, 14, 22, 26};
constexpr Gate kOutput{3, 4, 8, 11, 15, 23, 27};
constexpr int kProjection = 16;
constexpr int kProjectionBias = 17;
constexpr int kOutputState = 18;
constexpr int kCellState = 19;

// One step, one sequence, or one direction of the bidirectional op.
enum class Form : uint8_t { kStep, kSequence, kForward, kBackward };

// An LSTM whose shapes have been checked. All gates' sums lie side by side along the last axis.
struct Layout {
  explicit Layout(const Node& node, Form form);

  // These take the indices above, whichever the form.
  bool has(int input) const { return index_of(input) >= 0 && node.has_input(index_of(input)); }
  Term term(int input) const;
  // One input of every gate, joined along its first axis.
  Term joined(int Gate::*input) const;
  // A gate's part of the sums of all.
  Term part(Term sums, const Gate& gate) const;
  // Where the op has that input, or -1.
  int index_of(int input) const;

  const Node& node;
  Form form;
  SequenceInputs inputs;
  std::vector<Gate> gates;  // Without the input gate if it is coupled to the forget gate (CIFG).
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
Term run_steps(const Layout& layout, Term from_input, const std::function<State(Term, const State&)>& step);

TensorId lower_quantized(const Layout& layout);

}  // namespace litefuse::lowering::lstm

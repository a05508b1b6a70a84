#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/build/builder.h"
#include "graph/infer.h"
#include "litert/model/model.h"

// How each LiteRT op becomes graph ops. To add an op, write its function in a file of litert/ops or litert/quantized,
// and list it in the table at the end of that file.
namespace litefuse::lowering {

// A rule has asked for the value of a small input that is computed at run time.
struct UnknownInput {
  size_t index;
};

// What a rule sees of the op that it lowers. A bad input throws an InputError, to which the caller adds the op's name.
class Node {
 public:
  // `values` has the graph's tensor for each of the op's inputs, or kAbsent.
  Node(GraphBuilder& builder, const model::Subgraph& subgraph, const model::Op& op, std::vector<TensorId> values)
      : builder(builder), options(op.options), subgraph_(subgraph), op_(op), values_(std::move(values)) {}

  GraphBuilder& builder;
  const model::Options& options;
  // Set if the op's weights come as they are stored; see packed_weights.h.
  const model::Tensor* packed_weights = nullptr;

  size_t input_count() const { return values_.size(); }
  int64_t output_count() const { return std::ssize(op_.outputs); }
  bool has_input(size_t index) const { return index < values_.size() && values_[index] != model::kAbsent; }

  TensorId input(size_t index) const;
  TensorId input(size_t index, int64_t rank) const;
  Shape shape(size_t index) const { return builder.shape(input(index)); }

  bool is_known(size_t index) const { return builder.graph.is_constant(input(index)); }
  // The value of an input. If a small one is not known, the host reads it on each run and the rule is called again.
  Bytes constant(size_t index) const;
  // The same, for integers. They are clamped to 32 bits, so that rules can multiply them.
  std::vector<int64_t> integers(size_t index) const;
  std::vector<int64_t> integers(size_t index, int64_t count) const;
  int64_t integer(size_t index) const { return integers(index, 1)[0]; }

  // The tensors as the model declares them. Their shapes are stale if an input was resized.
  const model::Tensor& declared_input(size_t index) const { return subgraph_.tensors[op_.inputs[index]]; }
  const model::Tensor& declared_output(size_t index = 0) const { return subgraph_.tensors[op_.outputs.at(index)]; }
  size_t intermediate_count() const { return op_.intermediates.size(); }
  const model::Tensor& intermediate(size_t index) const { return subgraph_.tensors[op_.intermediates.at(index)]; }
  ElementType output_type(size_t index = 0) const;  // As the graph computes it; see storage_types.h.

  // Applies the fused activation of the options, or another one.
  TensorId activate(TensorId x) const { return activate(x, options.activation); }
  TensorId activate(TensorId x, int32_t activation) const;

  // Gives the next value of an input that is a variable tensor. `input` gives its present one, as it is stored.
  void assign(size_t index, TensorId value) const { assignments_.emplace_back(index, value); }
  const std::vector<std::pair<size_t, TensorId>>& assignments() const { return assignments_; }

 private:
  mutable std::vector<std::pair<size_t, TensorId>> assignments_;
  const model::Subgraph& subgraph_;
  const model::Op& op_;
  std::vector<TensorId> values_;
};

// The least and the greatest value that a fused activation lets through.
std::pair<float, float> activation_range(int32_t activation);

// The axes that input 1 lists, ascending, and the shape of input 0 once they are reduced. They stay if the options say
// so.
std::vector<int64_t> reduced_axes(const Node& node);
Shape reduced_shape(const Node& node);
TensorId reduce_as_told(const Node& node, Reduction reduction, TensorId x);

// The values of an op's outputs.
struct Results {
  Results(TensorId only) : ids{only} {}                        // NOLINT(google-explicit-constructor)
  Results(std::vector<TensorId> all) : ids(std::move(all)) {}  // NOLINT(google-explicit-constructor)
  std::vector<TensorId> ids;
};

enum class Trait : uint8_t {
  kNone,
  kCustom,         // The name is a custom op's.
  kReadsShape,     // The result is known while loading, whatever the input holds.
  kOnlyFolds,      // It needs the values of all its inputs.
  kAlsoQuantized,  // It tells floats from quantized tensors itself.
  kIgnoresScale,   // It works on quantized tensors as it does on plain integers.
  kRearranges,     // Likewise, and it may be applied to fp16 weights before they are dequantized.
};

struct Rule {
  std::string_view name;
  Results (*lower)(const Node& node);
  Trait trait = Trait::kNone;
};

// As in `CONV_2D (op 12, "block3/conv")`.
std::string describe_op(const model::Subgraph& subgraph, size_t index);

}  // namespace litefuse::lowering

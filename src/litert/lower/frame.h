#pragma once

#include <map>
#include <optional>

#include "graph/build/builder.h"
#include "litert/model/model.h"

namespace litefuse::lowering {

// A value on its way into or out of a subgraph: a tensor of the graph, or a compressed constant of the file.
struct Passed {
  TensorId id = -1;
  const model::Tensor* stored = nullptr;
};

// One call of a subgraph: maps its tensors to those of the graph that is being built.
class Frame {
 public:
  // Only the outermost frame gives its tensors' indices to the graph.
  Frame(GraphBuilder& builder, const model::Model& model, int subgraph, bool is_outermost)
      : builder_(builder), original_(model.subgraphs[subgraph]), index_(subgraph), is_outermost_(is_outermost) {}

  int index() const { return index_; }
  // The subgraph, in which each argument that is a compressed constant has replaced its parameter.
  const model::Subgraph& subgraph() const { return patched_ ? *patched_ : original_; }

  bool has(int tensor) const {
    return values_.contains(tensor) || stored_.contains(tensor) || deferred_.contains(tensor);
  }
  bool is_known(int tensor) const;
  // Constants enter the graph when they are first read.
  TensorId value(int tensor);
  TensorId stored_value(int tensor);  // Not dequantized.
  TensorId real_value(int tensor);    // Dequantized, also if ops made it. A quantized one must be known.
  void define(int tensor, TensorId id);
  void replace(int tensor, TensorId id) { values_[tensor] = id; }

  // The weights that the tensor is, or that it was dequantized from, if they are to stay packed. Else null.
  const model::Tensor* packed(int tensor) const;
  // Makes `tensor` the floats of such weights, but unpacks them only if they are read so.
  void defer(int tensor, int weights);
  Shape shape_of(int tensor);

  Passed pass(int tensor);
  void receive(int tensor, const Passed& passed);

 private:
  GraphBuilder& builder_;
  const model::Subgraph& original_;
  int index_;
  bool is_outermost_;
  std::optional<model::Subgraph> patched_;
  std::map<int, TensorId> values_;
  std::map<int, const model::Tensor*> stored_;
  std::map<int, int> deferred_;
  std::map<std::pair<int, TensorId>, TensorId> dequantized_;  // By tensor and its value, which a variable may change.
};

// Compressed constants become float32, and the handle of a resource variable is its int32 key.
ElementType type_in_graph(const model::Tensor& tensor);

// Throws an InputError unless the tensor is a constant or empty.
void check_has_value(const model::Subgraph& subgraph, int tensor);

}  // namespace litefuse::lowering

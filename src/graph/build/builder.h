#pragma once

#include <string>
#include <vector>

#include "graph/build/budget.h"
#include "graph/graph.h"

namespace litefuse {

// Adds ops to a graph. It drops identities, and folds ops on constants within its budget.
class GraphBuilder {
 public:
  Graph graph;
  Origin origin;  // Given to the ops that are added.
  Budget budget;
  // The graph is to have the same ops at any length, for graph/pad. So an op that is an identity at some length stays,
  // and no loop is unrolled.
  bool keeps_structure = false;

  // By value, since adding a tensor moves the others.
  Shape shape(TensorId id) const { return graph.shape(id); }
  int64_t rank(TensorId id) const { return std::ssize(graph.shape(id)); }
  ElementType type(TensorId id) const { return graph.tensors[id].type; }

  TensorId emit(op::Attributes attributes, std::vector<TensorId> operands);

  TensorId apply(Function function, TensorId x) { return emit(op::Elementwise{function}, {x}); }
  TensorId apply(Function function, TensorId x, TensorId y) { return emit(op::Elementwise{function}, {x, y}); }
  TensorId apply_scalar(Function function, TensorId x, double y) { return apply(function, x, scalar(type(x), y)); }
  TensorId scalar(ElementType element, double value);
  TensorId cast(TensorId x, ElementType to) {
    return type(x) == to ? x : emit(op::Elementwise{Function::kCast, to}, {x});
  }
  TensorId select(TensorId condition, TensorId x, TensorId y) {
    return emit(op::Elementwise{Function::kSelect}, {condition, x, y});
  }
  TensorId clamp(TensorId x, double lowest, double highest) {
    return apply_scalar(Function::kMin, apply_scalar(Function::kMax, x, lowest), highest);
  }
  // Of any type. Reduced axes stay.
  TensorId reduce(Reduction reduction, TensorId x, std::vector<int64_t> axes);
  TensorId reshape(TensorId x, Shape shape) { return emit(op::Reshape{std::move(shape)}, {x}); }
  TensorId transpose(TensorId x, std::vector<int64_t> order) { return emit(op::Transpose{std::move(order)}, {x}); }
  // Takes `count` elements along one axis.
  TensorId slice(TensorId x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);

  // Makes it an error, at once or after a run, for any of these bools to be true.
  void forbid(TensorId condition, const std::string& what);
  // Gives the graph. The flags of its run-time checks follow these outputs.
  Graph finish(std::vector<TensorId> outputs);

  std::string subject;  // Names the op that is being added, in the messages of faults.

 private:
  std::vector<TensorId> fault_flags_;
  std::vector<TensorId> reshaped_from_;  // By tensor; -1 where no Reshape made it.
};

}  // namespace litefuse

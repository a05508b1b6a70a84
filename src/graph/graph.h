#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/names.h"
#include "graph/ops.h"
#include "tensor/bytes.h"
#include "tensor/element_type.h"
#include "tensor/shape.h"

namespace litefuse {

using TensorId = int;

struct Tensor {
  ElementType type = ElementType::kF32;
  Shape shape;
  std::optional<Bytes> constant;  // Dense and row-major. Large ones may be deferred.
  std::string name;
  int file_index = -1;  // Of the tensor in the model file that has this value, if any.
};

// The op in the model file that a graph op came from.
struct Origin {
  int index = -1;
  std::string name;  // As in "CONV_2D".
};

struct Op {
  op::Attributes attributes;
  std::vector<TensorId> inputs;
  TensorId output = -1;
  Origin origin;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&attributes);
  }
  const op::Traits& traits() const { return op::traits_of(attributes); }
};

// Which constants have a layout that depends on no shape or tile, so that all programs on a device share one copy. The
// others are packed for their kernel's tiles, which is faster where a run takes microseconds.
enum class WeightSharing : uint8_t {
  kHugeOnly,
  kMatrices,  // Also large matrices: the model has several signatures, or was resized.
  kAllLarge,  // The model is too large for a second copy.
};

// A computation whose shapes are all known. Every op comes after the ops that make its inputs.
// An output may also be an input, a constant or another output.
struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Op> ops;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  // Run-time checks. The last `faults.size()` outputs are int32 flags; this is the error for each that is not zero.
  std::vector<std::string> faults;
  WeightSharing sharing = WeightSharing::kHugeOnly;

  TensorId add_input(ElementType type, Shape shape);
  TensorId add_constant(ElementType type, Shape shape, Bytes data);
  TensorId add_scalar(float value);
  // Infers the output, or throws an InputError that says why the inputs do not fit.
  TensorId add_op(op::Attributes attributes, std::vector<TensorId> operands, Origin origin = {});

  const Shape& shape(TensorId id) const { return tensors[id].shape; }
  bool is_constant(TensorId id) const { return tensors[id].constant.has_value(); }
};

// Drops the ops and tensors that no output needs, and numbers the remaining tensors anew. Inputs stay.
void remove_unused(Graph& graph);

// Throws an InternalError if the graph breaks a rule above, or if a shape is not the one that its op infers.
void verify(const Graph& graph);

}  // namespace litefuse

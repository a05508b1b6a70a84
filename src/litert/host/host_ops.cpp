#include "litert/host/host_ops.h"

#include <algorithm>

#include "base/error.h"
#include "graph/build/budget.h"
#include "tensor/elements.h"

namespace litefuse::host {
namespace {

// The coordinates of the elements that are not zero.
std::vector<HostTensor> where(const Call& call) {
  if (call.inputs.size() != 1) reject("it has {} inputs but takes one", call.inputs.size());
  const HostTensor& x = call.inputs[0];
  if (x.shape.empty()) reject("its input is a scalar");
  std::vector<int64_t> flags;
  if (x.type == ElementType::kF32) {
    for (const float value : x.bytes.as<float>()) flags.push_back(value != 0 ? 1 : 0);
  } else {
    flags = to_integers(x.type, x.bytes);
  }
  const Shape shape = {std::ssize(flags) - std::ranges::count(flags, 0), std::ssize(x.shape)};
  check_host_size(shape);
  const std::vector<int64_t> strides = dense_strides(x.shape);
  std::vector<int64_t> coordinates;
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    for (size_t axis = 0; flags[i] != 0 && axis < strides.size(); ++axis)
      coordinates.push_back(i / strides[axis] % x.shape[axis]);
  }
  return {{ElementType::kI64, shape, Bytes::of(std::move(coordinates))}};
}

}  // namespace

std::vector<HostTensor> run(const Call& call) {
  const model::Op& op = call.op;
  std::vector<HostTensor> results = op.is_custom ? detect(call) : op.name == "WHERE" ? where(call) : suppress(call);
  if (results.size() != op.outputs.size()) reject("it has {} outputs but makes {}", op.outputs.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const model::Tensor& declared = call.subgraph.tensors[op.outputs[i]];
    if (declared.constant) reject("it writes to a constant");
    if (declared.type != results[i].type)
      reject("it makes {} but its output is declared as {}", name(results[i].type), declared.type_name);
  }
  return results;
}

bool has_fixed_shapes(const model::Subgraph& subgraph, const model::Op& op) {
  constexpr size_t kLimitOfBoxes = 2;
  return op.is_custom || (op.inputs.size() > kLimitOfBoxes && subgraph.tensors[op.inputs[kLimitOfBoxes]].constant);
}

const HostTensor& input(const Call& call, size_t index, ElementType type, size_t rank) {
  if (index >= call.inputs.size()) reject("input {} is missing", index);
  const HostTensor& tensor = call.inputs[index];
  if (tensor.type != type || tensor.shape.size() != rank) {
    reject("input {} is {} {}, but must be {} of rank {}", index, name(tensor.type), to_string(tensor.shape),
           name(type), rank);
  }
  return tensor;
}

}  // namespace litefuse::host

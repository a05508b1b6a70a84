#include "litert/host/host_ops.h"

#include <algorithm>
#include <unordered_map>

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

// The distinct values in the order in which they first occur, and where each element is among them.
std::vector<HostTensor> unique(const Call& call) {
  if (call.inputs.size() != 1 || call.op.outputs.size() != 2) reject("it takes one input and makes two outputs");
  const HostTensor& x = input(call, 0, call.inputs[0].type, 1);
  if (x.type == ElementType::kF16) reject("float16 is not supported");
  // Floats are compared by their bits, except that the two zeros are one value.
  const ElementType stored_as = is_float(x.type) ? ElementType::kI32 : x.type;
  std::unordered_map<int64_t, int64_t> positions;
  std::vector<int64_t> values;
  std::vector<int64_t> indices;
  for (const int64_t value : to_integers(stored_as, x.bytes)) {
    const auto [entry, is_new] = positions.emplace(is_float(x.type) && value == INT32_MIN ? 0 : value, values.size());
    if (is_new) values.push_back(value);
    indices.push_back(entry->second);
  }
  const bool is_wide = call.subgraph.tensors[call.op.outputs[1]].type == ElementType::kI64;
  const ElementType index_type = is_wide ? ElementType::kI64 : ElementType::kI32;
  return {{x.type, {std::ssize(values)}, from_integers(stored_as, values)},
          {index_type, x.shape, from_integers(index_type, indices)}};
}

template <typename Number>
Bytes sum_rows(std::span<const Number> data, std::span<const int32_t> ids, int64_t elements) {
  std::vector<Number> sums(elements);
  const size_t width = ids.empty() ? 0 : data.size() / ids.size();
  for (size_t i = 0; i < data.size(); ++i) sums[ids[i / width] * width + i % width] += data[i];
  return Bytes::of(std::move(sums));
}

std::vector<HostTensor> segment_sum(const Call& call) {
  const std::span<const int32_t> ids = input(call, 1, ElementType::kI32, 1).bytes.as<int32_t>();
  const HostTensor& data = call.inputs[0];
  if (data.shape.empty() || data.shape[0] != std::ssize(ids))
    reject("it has {} segment ids for data of shape {}", ids.size(), to_string(data.shape));
  Shape shape = data.shape;
  shape[0] = 0;
  for (const int32_t id : ids) {
    if (id < 0 || (id != shape[0] - 1 && id != shape[0])) reject("the segment ids must count up from 0");
    shape[0] = id + 1;
  }
  if (data.type == ElementType::kF32)
    return {{data.type, shape, sum_rows(data.bytes.as<float>(), ids, element_count(shape))}};
  if (data.type != ElementType::kI32) reject("{} is not supported", name(data.type));
  return {{data.type, shape, sum_rows(data.bytes.as<uint32_t>(), ids, element_count(shape))}};
}

std::vector<HostTensor> compute(const Call& call) {
  const std::string& name = call.op.name;
  if (call.op.is_custom) return detect(call);
  if (name == "WHERE") return where(call);
  if (name == "UNIQUE") return unique(call);
  if (name == "SEGMENT_SUM") return segment_sum(call);
  return name == "LSH_PROJECTION" ? lsh_projection(call) : suppress(call);
}

}  // namespace

std::vector<HostTensor> run(const Call& call) {
  const model::Op& op = call.op;
  std::vector<HostTensor> results = compute(call);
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
  if (op.is_custom || op.name == "LSH_PROJECTION") return true;
  return (op.inputs.size() > kLimitOfBoxes && subgraph.tensors[op.inputs[kLimitOfBoxes]].constant);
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

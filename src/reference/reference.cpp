#include "reference/reference.h"

#include <utility>

#include "base/error.h"
#include "base/os.h"
#include "graph/attention.h"
#include "reference/kernels.h"

namespace litefuse::reference {

namespace {

// The system may grant more than it has, and end the process later.
void check_memory(const Graph& graph, std::vector<int> readers) {
  const auto size = [&](TensorId id) { return element_count(graph.shape(id)) * byte_size(graph.tensors[id].type); };
  static const int64_t kMemory = os::physical_memory_bytes();
  int64_t live = 0;
  for (const TensorId id : graph.inputs) live += size(id);
  for (const Op& op : graph.ops) {
    live += size(op.output);
    if (kMemory > 0 && live > kMemory) fail("the model needs {} bytes or more, but this machine has {}", live, kMemory);
    for (const TensorId id : op.inputs) live -= --readers[id] == 0 && !graph.is_constant(id) ? size(id) : 0;
  }
}

// A fused op needs no reference of its own: its decomposition is its definition.
template <typename Kind>
Bytes run_decomposition(const Kind& op, const Call& call) {
  Graph graph;
  for (size_t i = 0; i < call.shapes.size(); ++i) graph.add_input(call.types[i], call.shapes[i]);
  graph.outputs = {decompose(graph, op, graph.inputs)};
  return run(graph, call.values)[0];
}

}  // namespace

Bytes evaluate(const Graph& graph, const Op& op, std::span<const Bytes> inputs) {
  ensure(inputs.size() == op.inputs.size(), "the reference got the wrong number of values");
  const Tensor& output = graph.tensors[op.output];
  Call call{.values = inputs, .type = output.type, .output = output.shape};
  for (size_t i = 0; i < inputs.size(); ++i) {
    call.shapes.push_back(graph.shape(op.inputs[i]));
    call.types.push_back(graph.tensors[op.inputs[i]].type);
    ensure(std::cmp_equal(inputs[i].size(), element_count(call.shapes[i]) * byte_size(call.types[i])),
           "the reference got a value of the wrong size");
  }
  if (element_count(call.output) == 0) return {};
  const auto compute_op = [&](const auto& attributes) {
    if constexpr (requires { compute(attributes, call); }) {
      return compute(attributes, call);
    } else {
      return run_decomposition(attributes, call);
    }
  };
  return std::visit(compute_op, op.attributes);
}

std::vector<Bytes> run(const Graph& graph, std::span<const Bytes> inputs) {
  ensure(inputs.size() == graph.inputs.size(), "the reference got the wrong number of inputs");
  std::vector<Bytes> values;
  values.reserve(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) values.push_back(tensor.constant.value_or(Bytes()));
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];

  std::vector<int> readers(values.size());
  for (const TensorId id : graph.outputs) ++readers[id];
  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) ++readers[id];
  }
  check_memory(graph, readers);

  for (const Op& op : graph.ops) {
    std::vector<Bytes> operands;
    for (const TensorId id : op.inputs) {
      operands.push_back(values[id]);
      if (--readers[id] == 0) values[id] = {};
    }
    values[op.output] = evaluate(graph, op, operands);
  }

  std::vector<Bytes> outputs;
  outputs.reserve(graph.outputs.size());
  for (const TensorId id : graph.outputs) outputs.push_back(values[id]);
  return outputs;
}

}  // namespace litefuse::reference

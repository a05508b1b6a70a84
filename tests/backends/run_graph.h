#pragma once

#include <cstddef>
#include <vector>

#include "compiler/compile.h"
#include "reference/reference.h"
#include "runtime/exec/replanning.h"

// For tests that compare a device with the reference bit by bit.
namespace litefuse::test {

using Outputs = std::vector<std::vector<std::byte>>;

inline Outputs run_on_reference(const Graph& graph, const std::vector<Bytes>& inputs) {
  Outputs outputs;
  for (const Bytes& bytes : reference::run(graph, inputs))
    outputs.emplace_back(bytes.as<std::byte>().begin(), bytes.as<std::byte>().end());
  return outputs;
}

inline Outputs run_loaded(Executable& executable, const Graph& graph, const std::vector<Bytes>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) executable.write_input(i, inputs[i].as<std::byte>());
  executable.run();
  Outputs outputs;
  for (const TensorId id : graph.outputs) {
    outputs.emplace_back(element_count(graph.shape(id)) * byte_size(graph.tensors[id].type));
    executable.read_output(outputs.size() - 1, outputs.back());
  }
  return outputs;
}

inline Outputs run_on_device(Device& device, const Graph& graph, const std::vector<Bytes>& inputs,
                             const CompileOptions& options = {}) {
  const LoadedProgram loaded =
      plan_and_load(device, [&] { return compile(graph, device.target(), options); }, {.poison = true});
  return run_loaded(*loaded.executable, graph, inputs);
}

}  // namespace litefuse::test

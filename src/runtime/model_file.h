#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "litert/file/litertlm.h"
#include "litert/model/model.h"

namespace litefuse {

// An input or an output of a subgraph.
struct IoTensor {
  int tensor = 0;   // Its index in the file.
  std::string key;  // The signature's name for it, else the tensor's. No two inputs or outputs share one.
  ElementType type = ElementType::kF32;
  Shape shape;

  size_t bytes() const { return element_count(shape) * byte_size(type); }
};

using IoTensors = std::pair<std::vector<IoTensor>, std::vector<IoTensor>>;  // Inputs and outputs.

// A model that litefuse has all the ops for.
struct ModelFile {
  std::string source;  // What errors call it.
  model::Model model;
  std::vector<IoTensor> inputs;  // Of the main subgraph, with the file's shapes.
  std::vector<IoTensor> outputs;
  std::optional<litertlm::Container> container;  // Of a .litertlm file, whose text model this is.

  const model::Subgraph& main() const { return model.subgraphs[0]; }

  // Calls `work`, and puts the file's name in front of its complaints.
  template <typename Work>
  auto blaming_file(const Work& work) const {
    try {
      return work();
    } catch (const InputError& error) {
      reject("{}: {}", source, error.what());
    }
  }
};

// These throw an InputError if the model is damaged or has unsupported ops.
std::shared_ptr<const ModelFile> load_model_file(const std::string& path);
std::shared_ptr<const ModelFile> load_model_bytes(std::span<const std::byte> bytes);
std::shared_ptr<const ModelFile> make_model_file(model::Model model, std::string source,
                                                 std::optional<litertlm::Container> container = {});
// Loading checks only the main subgraph and those that it calls. This checks another.
IoTensors checked_ports(const ModelFile& file, int subgraph);

}  // namespace litefuse

#include "runtime/model_file.h"

#include <set>

#include "base/files.h"
#include "base/text.h"
#include "graph/infer.h"
#include "litert/file/bundle.h"
#include "litert/file/read.h"
#include "litert/lower/list_updates.h"
#include "litert/lower/lower.h"

namespace litefuse {
namespace {

using SignatureSide = std::vector<model::NamedTensor> model::Signature::*;

std::vector<IoTensor> make_ports(const ModelFile& file, int subgraph, const std::vector<int>& tensors,
                                 SignatureSide side) {
  std::vector<model::NamedTensor> aliases;
  for (const model::Signature& signature : file.model.signatures) {
    if (signature.subgraph == subgraph && aliases.empty()) aliases = signature.*side;
  }
  std::vector<IoTensor> ports;
  std::set<std::string> keys;
  for (const int index : tensors) {
    const model::Tensor& tensor = file.model.subgraphs[subgraph].tensors[index];
    if (!tensor.type) reject("tensor \"{}\" has the unsupported type {}", tensor.name, tensor.type_name);
    check_shape(tensor.shape);
    std::string key = printable(tensor.name);
    // A tensor that is listed twice may have two names.
    for (const model::NamedTensor& alias : aliases) {
      if (alias.tensor == index && !keys.contains(printable(alias.name))) {
        key = printable(alias.name);
        break;
      }
    }
    while (key.empty() || !keys.insert(key).second) key += fmt::format("_{}", ports.size());
    ports.push_back({index, key, *tensor.type, tensor.shape});
  }
  return ports;
}

std::shared_ptr<const ModelFile> load(const Bytes& contents, const std::string& source) {
  if (!litertlm::has_magic(contents.as<std::byte>())) return make_model_file(read_tflite(contents, source), source);
  litertlm::Container container;
  try {
    container = litertlm::read_container(contents.as<std::byte>());
  } catch (const InputError& error) {
    reject("{}: {}", source, error.what());
  }
  const litertlm::Section& text = container.text_model();
  model::Model model = read_tflite(contents.part(text.offset, text.size), source);
  return make_model_file(std::move(model), source, std::move(container));
}

}  // namespace

IoTensors checked_ports(const ModelFile& file, int subgraph) {
  check_supported(file.model, subgraph);
  const model::Subgraph& graph = file.model.subgraphs[subgraph];
  return {make_ports(file, subgraph, graph.inputs, &model::Signature::inputs),
          make_ports(file, subgraph, graph.outputs, &model::Signature::outputs)};
}

std::shared_ptr<const ModelFile> make_model_file(model::Model model, std::string source,
                                                 std::optional<litertlm::Container> container) {
  for (model::Subgraph& subgraph : model.subgraphs) lowering::find_list_updates(subgraph);
  const auto file = std::make_shared<ModelFile>(ModelFile{std::move(source), std::move(model)});
  file->container = std::move(container);
  std::tie(file->inputs, file->outputs) = file->blaming_file([&] { return checked_ports(*file, 0); });
  return file;
}

std::shared_ptr<const ModelFile> load_model_file(const std::string& path) {
  const ModelPath parts = split_model_path(path);
  const Block contents = read_large_file(parts.file);
  return load(model_in_bundle({contents.owner, contents.bytes}, parts.member, parts.file), path);
}

std::shared_ptr<const ModelFile> load_model_bytes(std::span<const std::byte> bytes) {
  const std::string source = "the model in memory";
  return load(model_in_bundle(Bytes::of(std::vector(bytes.begin(), bytes.end())), "", source), source);
}

}  // namespace litefuse

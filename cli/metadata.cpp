#include "metadata.h"

#include "arrays.h"
#include "base/files.h"
#include "cli/metadata_generated.h"
#include "labels.h"
#include "litert/file/flatbuffer_reader.h"

namespace litefuse::cli {
namespace {

namespace schema = metadata_schema;
using tflite::FlatBufferReader;

// It describes the main subgraph only.
std::span<const std::byte> metadata_bytes(const Session& session) {
  return session.subgraph() == 0 ? session.model().metadata("TFLITE_METADATA") : std::span<const std::byte>();
}

// The description of an input or an output of the main subgraph, or null if there is none.
const schema::TensorMetadata* describe(FlatBufferReader& reader, bool is_input, size_t index) {
  const auto subgraphs = reader.tables(reader.verified_root<schema::ModelMetadata>().subgraphs());
  if (subgraphs.empty()) return nullptr;
  const auto tensors = reader.tables(is_input ? subgraphs[0]->inputs() : subgraphs[0]->outputs());
  return index < tensors.size() ? tensors[index] : nullptr;
}

}  // namespace

Scaling packed_scaling(const Session& session, size_t input) try {
  const std::span<const std::byte> bytes = metadata_bytes(session);
  FlatBufferReader reader(bytes);
  const schema::TensorMetadata* tensor = bytes.empty() ? nullptr : describe(reader, /*is_input=*/true, input);
  if (tensor == nullptr) return {};
  for (const schema::ProcessUnit* unit : reader.tables(tensor->process_units())) {
    if (const schema::NormalizationOptions* options = unit->options_as_NormalizationOptions())
      return {reader.vector<double>(options->mean()), reader.vector<double>(options->deviation())};
  }
  return {};
} catch (const InputError& error) {
  reject("cannot read the metadata of {}: {}", session.model().source(), error.what());
}

std::vector<std::string> packed_labels(const Session& session, size_t output) try {
  const std::span<const std::byte> bytes = metadata_bytes(session);
  FlatBufferReader reader(bytes);
  const schema::TensorMetadata* tensor = bytes.empty() ? nullptr : describe(reader, /*is_input=*/false, output);
  if (tensor == nullptr) return {};
  for (const schema::AssociatedFile* entry : reader.tables(tensor->associated_files())) {
    if (entry->type() != schema::AssociatedFileType::TENSOR_AXIS_LABELS) continue;
    const std::string name = reader.string(entry->name());
    for (const NamedFile& member : unzip(read_whole_file(session.model().source()))) {
      if (member.name == name) return parse_labels(member.contents);
    }
    reject("it lacks \"{}\"", name);
  }
  return {};
} catch (const InputError& error) {
  reject("cannot read the labels that are packed in {}: {}", session.model().source(), error.what());
}

}  // namespace litefuse::cli

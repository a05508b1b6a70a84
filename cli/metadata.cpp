#include "metadata.h"

#include <algorithm>

#include "arrays.h"
#include "base/files.h"
#include "tflite/table.h"

namespace litefuse::cli {
namespace {

using tflite::Table;

// Ids of fields in the metadata's schema.
constexpr int kModelSubgraphs = 3;
constexpr int kSubgraphInputs = 2;
constexpr int kSubgraphOutputs = 3;
constexpr int kTensorProcessUnits = 4;
constexpr int kTensorFiles = 6;
constexpr int kUnitOptionsType = 0;
constexpr int kUnitOptions = 1;
constexpr int kNormalizationMean = 0;
constexpr int kNormalizationDeviation = 1;
constexpr int kFileName = 0;
constexpr int kFileType = 2;

constexpr uint8_t kNormalization = 1;
constexpr uint8_t kAxisLabels = 2;

// The tables in one field of a tensor's description.
std::vector<Table> tables_of(const ModelFile& file, int role, size_t index, int field) {
  for (const model::Metadata& entry : file.model.metadata) {
    if (entry.name != "TFLITE_METADATA") continue;
    const std::vector<Table> subgraphs = Table::root(entry.bytes.as<std::byte>()).tables(kModelSubgraphs);
    if (subgraphs.empty()) break;
    const std::vector<Table> tensors = subgraphs[0].tables(role);
    if (index < tensors.size()) return tensors[index].tables(field);
  }
  return {};
}

}  // namespace

Scaling packed_scaling(const ModelFile& file, size_t input) try {
  for (const Table& unit : tables_of(file, kSubgraphInputs, input, kTensorProcessUnits)) {
    if (unit.scalar<uint8_t>(kUnitOptionsType) != kNormalization) continue;
    const Table options = unit.table(kUnitOptions);
    return {options.vector<float, double>(kNormalizationMean), options.vector<float, double>(kNormalizationDeviation)};
  }
  return {};
} catch (const InputError& error) {
  reject("cannot read the metadata of {}: {}", file.source, error.what());
}

std::vector<std::string> packed_labels(const ModelFile& file, size_t output) try {
  for (const Table& entry : tables_of(file, kSubgraphOutputs, output, kTensorFiles)) {
    if (entry.scalar<uint8_t>(kFileType) != kAxisLabels) continue;
    const std::string name = entry.string(kFileName);
    for (const NamedFile& member : unzip(read_whole_file(file.source))) {
      if (member.name == name) return split_lines(member.contents);
    }
    reject("it lacks \"{}\"", name);
  }
  return {};
} catch (const InputError& error) {
  reject("cannot read the labels that are packed in {}: {}", file.source, error.what());
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    lines.emplace_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

}  // namespace litefuse::cli

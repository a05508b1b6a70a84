#include "tuning/tuning_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/error.h"
#include "graph/infer.h"

namespace litefuse {
namespace {

using compiler::Schedule;
using Json = nlohmann::ordered_json;

constexpr std::string_view kTitle = "litefuse tuning";

// Enumerations are stored as their numbers, so new enumerators go at the end.
Json schedule_to_json(Schedule schedule) {
  Json json;
  std::visit(
      [&](auto& kind) {
        json["strategy"] = kind.kName;
        kind.visit_fields([&](const char* key, const auto& field) { json[key] = field; });
      },
      schedule);
  return json;
}

int64_t integer_within(const Json& json, int64_t lowest, int64_t highest) {
  if (!json.is_number_integer() || json < lowest || json > highest) reject("it is damaged: a number is out of range");
  return json.get<int64_t>();
}

void read_field(const Json& json, Shape& shape) {
  if (!json.is_array() || json.size() > kMaxRank) reject("it is damaged: a shape is no short list");
  shape.clear();
  for (const Json& extent : json) shape.push_back(integer_within(extent, 1, kMaxExtent));
}
// Only a count whose default is 0 may be 0.
void read_field(const Json& json, int& count) {
  count = static_cast<int>(integer_within(json, std::min(count, 1), 1 << 16));
}

constexpr auto last_of(compiler::WeightMemory /*any*/) { return compiler::WeightMemory::kTexture; }
constexpr auto last_of(compiler::Blocking /*any*/) { return compiler::Blocking::kSeveral; }
constexpr auto last_of(kernels::MmaKind /*any*/) { return kernels::MmaKind::kSimt; }

template <typename T>
void read_field(const Json& json, T& value) {
  if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(integer_within(json, 0, static_cast<int64_t>(last_of(value))));
  } else {
    value = json.get<T>();
  }
}

// A field that the file lacks keeps its default, and one that no longer exists is ignored.
template <size_t kIndex = 0>
std::optional<Schedule> schedule_from_json(const Json& json) {
  if constexpr (kIndex == std::variant_size_v<Schedule>) {
    return std::nullopt;
  } else {
    std::variant_alternative_t<kIndex, Schedule> kind;
    if (json.at("strategy").get<std::string>() != kind.kName) return schedule_from_json<kIndex + 1>(json);
    kind.visit_fields([&](const char* key, auto& field) {
      if (json.contains(key)) read_field(json[key], field);
    });
    return kind;
  }
}

ExportedKernel kernel_from_json(const Json& json) {
  ExportedKernel kernel{.cuts = static_cast<size_t>(integer_within(json.at("cuts"), 1, kMaxExtent)),
                        .schedule = schedule_from_json(json.at("schedule"))};
  for (const Json& op : json.at("ops"))
    kernel.ops.push_back({static_cast<int>(integer_within(op.at(0), 0, kMaxExtent)), op.at(1).get<std::string>()});
  read_field(json.at("result"), kernel.result);
  return kernel;
}

TuningFile file_from_json(const Json& json) {
  if (!json.is_object() || json.value("file", "") != kTitle) reject("it is not a file of `litefuse tune --export`");
  const int64_t format = integer_within(json.at("format"), 0, kMaxExtent);
  if (format != kTuningFormat)
    reject("it has format {}, and this version of litefuse reads formats 2 to {}", format, kTuningFormat);
  const auto text = [&](const char* key) { return json.at(key).get<std::string>(); };
  TuningFile file{.device = text("device"),
                  .level = static_cast<Tune>(find_choice("tuning level", text("level"), kTuneNames)),
                  .options = text("options"),
                  .interface = text("interface"),
                  .graph = text("graph"),
                  .compiler = text("compiler")};
  for (const Json& kernel : json.at("kernels")) file.kernels.push_back(kernel_from_json(kernel));
  return file;
}

}  // namespace

// One line for each kernel, so that files can be compared.
std::string to_json(const TuningFile& file) {
  const auto dump = [](const Json& json, int indent) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
  };
  const Json head = {
      {"file", kTitle},          {"format", kTuningFormat},     {"device", file.device}, {"level", name(file.level)},
      {"options", file.options}, {"interface", file.interface}, {"graph", file.graph},   {"compiler", file.compiler}};
  std::string text = dump(head, 2);
  text.replace(text.rfind('\n'), std::string::npos, ",\n  \"kernels\": [");
  for (const ExportedKernel& kernel : file.kernels) {
    Json ops = Json::array();
    for (const Origin& op : kernel.ops) ops.push_back(Json::array({op.index, op.name}));
    const Json line = {{"ops", ops},
                       {"result", kernel.result},
                       {"cuts", kernel.cuts},
                       {"schedule", schedule_to_json(kernel.schedule.value_or(Schedule{}))}};
    text += (&kernel == file.kernels.data() ? "\n    " : ",\n    ") + dump(line, -1);
  }
  return text + "\n  ]\n}\n";
}

TuningFile from_json(const std::string& text) {
  if (text.find(kTitle) == std::string::npos) reject("it is not a file of `litefuse tune --export`");
  try {
    return file_from_json(Json::parse(text));
  } catch (const Json::exception&) {
    reject("it is damaged");
  }
}

}  // namespace litefuse

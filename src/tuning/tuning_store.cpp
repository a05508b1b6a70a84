#include "tuning/tuning_store.h"

#include <fmt/format.h>

#include <array>
#include <locale>
#include <sstream>
#include <utility>
#include <variant>

namespace litefuse {
namespace {

using compiler::Schedule;

template <typename T>
void write_field(std::string& text, const T& value) {
  text += fmt::format(" {}", static_cast<uint64_t>(value));
}

void write_field(std::string& text, const Shape& shape) {
  write_field(text, shape.size());
  for (const int64_t extent : shape) write_field(text, extent);
}

template <typename T>
void read_field(std::istream& in, T& value) {
  uint64_t number = 0;
  in >> number;
  value = static_cast<T>(number);
}

void read_field(std::istream& in, Shape& shape) {
  size_t rank = 0;
  for (in >> rank; in && shape.size() < rank;) read_field(in, shape.emplace_back());
}

// The cache is for one build of the compiler, so its text needs no version.
std::string to_text(Schedule schedule) {
  std::string text;
  write_field(text, schedule.index());
  const auto write = [&](std::string_view, const auto& field) { write_field(text, field); };
  std::visit([&](auto& kind) { kind.visit_fields(write); }, schedule);
  return text;
}

template <size_t... kIndices>
Schedule default_schedule(size_t index, std::index_sequence<kIndices...> /*all*/) {
  const std::array schedules = {Schedule(std::in_place_index<kIndices>)...};
  return schedules.at(index % schedules.size());
}

Schedule read_schedule(std::istream& in) {
  size_t index = 0;
  in >> index;
  Schedule schedule = default_schedule(index, std::make_index_sequence<std::variant_size_v<Schedule>>());
  const auto read = [&](std::string_view, auto& field) { read_field(in, field); };
  std::visit([&](auto& kind) { kind.visit_fields(read); }, schedule);
  return schedule;
}

std::istringstream stream_of(const std::string& text) {
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  return in;
}

std::string to_text(const TuningResult& result) {
  std::string text = fmt::format("{} {}\n", result.seconds, result.choices.size());
  for (const auto& [end_cut, schedule] : result.choices) text += fmt::format("{}{}\n", end_cut, to_text(schedule));
  return text;
}

std::optional<TuningResult> read_tuning_result(std::istream& in) {
  TuningResult result;
  size_t count = 0;
  for (in >> result.seconds >> count; in && result.choices.size() < count;) {
    compiler::Choice& choice = result.choices.emplace_back();
    in >> choice.end_cut;
    choice.schedule = read_schedule(in);
  }
  return in ? std::optional(result) : std::nullopt;
}

std::string abilities(const Target& target) {
  std::string text;
  const auto add = [&](const auto&... fields) { (write_field(text, fields), ...); };
  add(target.architecture, target.vendor, target.is_cpu, target.compute_units, target.max_workgroup_threads,
      target.max_shared_bytes, target.shared_bytes_per_unit, target.max_allocation_bytes, target.subgroup_size,
      target.async_copies, target.bulk_copies, target.wgmma, target.dependent_launch, target.half_arithmetic,
      target.max_images, target.constant_space_bytes, target.matrix.has_value());
  add(target.max_written_images, target.max_buffers, target.max_loop_iterations, target.arithmetic.float_mma_sums,
      target.arithmetic.integer_mma_sums);
  if (target.matrix) add(target.matrix->m, target.matrix->n, target.matrix->k, target.matrix->known_lanes);
  for (const ImageSupport& image : target.images) {
    add(image.storage);
    for (size_t axis = 0; axis < 3; ++axis) add(image.max_extent.at(axis), image.zero_outside.at(axis));
  }
  return text;
}

std::string to_text(const CompileOptions& options) {
  return fmt::format("{} {} {} {} {}\n", name(options.precision), options.storage ? name(*options.storage) : "",
                     options.variant ? name(*options.variant) : "", options.stores_io_too, options.shuffle_seed);
}

}  // namespace

std::string device_name(const Target& target) {
  constexpr std::array kInterfaces = {"OpenCL", "CUDA", "Vulkan", "Metal", "WebGPU"};  // In the order of Language.
  return fmt::format("{} through {}", target.name, kInterfaces.at(static_cast<size_t>(target.language)));
}

TuningStore::TuningStore(const compiler::Compilation& compilation, const CompileOptions& options, std::string folder)
    : cache_(std::move(folder)),
      key_(fmt::format("{}\n{}{}\n{}\n", compiler_fingerprint(), device_name(compilation.target()),
                       abilities(compilation.target()), to_text(options) + compilation.key())) {}

std::optional<TuningResult> TuningStore::find(Tune level) const {
  std::istringstream in = stream_of(cache_.find(key_ + std::string(name(level))).value_or(""));
  return read_tuning_result(in);
}

void TuningStore::store(Tune level, const TuningResult& result) const {
  cache_.store(key_ + std::string(name(level)), to_text(result));
}

// For each signature: its length, a count, its text, and that many times with their schedules.
Measurements TuningStore::find_measurements() const {
  const std::string text = cache_.find(key_ + "measurements").value_or("");
  std::istringstream in = stream_of(text);
  Measurements measurements;
  for (size_t length = 0, count = 0; in >> length >> count && length < text.size();) {
    std::string signature(length, '\0');
    in.ignore().read(signature.data(), static_cast<std::streamsize>(length));
    for (double microseconds = 0; count > 0 && in >> microseconds; --count) {
      const Schedule schedule = read_schedule(in);
      if (in) measurements[signature][schedule] = microseconds;
    }
  }
  return measurements;
}

void TuningStore::store_measurements(Measurements measurements) const {
  for (auto& [signature, times] : find_measurements()) measurements[signature].merge(times);
  std::string text;
  for (auto& [signature, times] : measurements) {
    // What made a trial fail, such as a lack of memory, may pass.
    std::erase_if(times, [](const auto& entry) { return entry.second >= kFailedTrial; });
    text += fmt::format("{} {} {}\n", signature.size(), times.size(), signature);
    for (const auto& [schedule, microseconds] : times) text += fmt::format("{}{}\n", microseconds, to_text(schedule));
  }
  cache_.store(key_ + "measurements", text);
}

}  // namespace litefuse

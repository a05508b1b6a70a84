#include "tuning/tuning_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <locale>
#include <sstream>

#include "base/error.h"

namespace litefuse {
namespace {

using compiler::Schedule;

// Exported files begin with these. Raise the format whenever a Schedule's fields change.
constexpr std::string_view kFileTitle = "litefuse tuning, format ";
constexpr std::string_view kFileFormat = "2";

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

// Format 2 has the fields of a TileSchedule, and two that only a GEMM set: its stages and its split along K.
std::string to_text(Schedule schedule) {
  std::string text;
  const auto write = [&](std::string_view, const auto& field) { write_field(text, field); };
  if (auto* tiled = std::get_if<compiler::TileSchedule>(&schedule)) {
    tiled->visit_fields(write);
    return text + " 0 1";
  }
  write_field(text, Shape{});
  write_field(text, schedule.index());
  std::visit([&](auto& kind) { kind.visit_fields(write); }, schedule);
  return text;
}

Schedule read_schedule(std::istream& in) {
  const auto read = [&](std::string_view, auto& field) { read_field(in, field); };
  Schedule schedule;
  if ((in >> std::ws).peek() == '0') {
    int index = 0;
    in >> index >> index;
    if (index == 1) schedule = compiler::GemmSchedule{};
    if (index == 2) schedule = compiler::AttentionSchedule{};
    if (index == 3) schedule = compiler::GemvSchedule{};
    if (index == 4) schedule = compiler::DecodeAttentionSchedule{};
    if (index == 5) schedule = compiler::UpdateSchedule{};
    std::visit([&](auto& kind) { kind.visit_fields(read); }, schedule);
    return schedule;
  }
  auto& tiled = std::get<compiler::TileSchedule>(schedule);
  tiled.visit_fields(read);
  int stages = 0;
  int split_k = 1;
  in >> stages >> split_k;
  if (tiled.threads < 1 || std::ranges::any_of(tiled.tile, [](int64_t extent) { return extent < 1; })) {
    in.setstate(std::ios::failbit);
  }
  if (in && stages > 0 && tiled.tile.size() == 2) {
    return compiler::GemmSchedule{.rows = static_cast<int>(tiled.tile[0]),
                                  .columns = static_cast<int>(tiled.tile[1]),
                                  .consumers = tiled.threads,
                                  .stages = stages,
                                  .split_k = split_k,
                                  .persistent = tiled.persistent};
  }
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

std::string device_name(const Target& target) {
  constexpr std::array kInterfaces = {"OpenCL", "CUDA", "Vulkan", "Metal"};  // In the order of Language.
  return fmt::format("{} through {}", target.name, kInterfaces.at(static_cast<size_t>(target.language)));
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

TuningStore::TuningStore(const compiler::Compilation& compilation, const CompileOptions& options, std::string folder)
    : cache_(std::move(folder)),
      device_(device_name(compilation.target())),
      job_(to_text(options) + compilation.key()),
      key_(fmt::format("{}\n{}{}\n{}\n", compiler_fingerprint(), device_, abilities(compilation.target()), job_)) {}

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

// Lines: the title, a checksum of the rest, the device, a hash of the job, the level, and the result.
std::string TuningStore::to_file(Tune level, const TuningResult& result) const {
  const std::string body = fmt::format("{}\n{}\n{}\n{}", device_, digest(job_), name(level), to_text(result));
  return fmt::format("{}{}\n{}\n{}", kFileTitle, kFileFormat, digest(body), body);
}

std::pair<Tune, TuningResult> TuningStore::from_file(const std::string& contents) const {
  if (!contents.starts_with(kFileTitle)) reject("it is not a file of `litefuse tune --export`");
  std::istringstream in = stream_of(contents.substr(kFileTitle.size()));
  const auto next_line = [&] {
    std::string line;
    std::getline(in, line);
    return line;
  };
  if (const std::string format = next_line(); format != kFileFormat) {
    reject("it has format {}, and this version of litefuse reads format {}", format.substr(0, 20), kFileFormat);
  }
  const std::string checksum = next_line();
  if (!in.good() || checksum != digest(in.str().substr(in.tellg()))) reject("it is damaged");
  if (const std::string device = next_line(); device != device_) {
    reject("it was tuned on {}, but this is {}", device, device_);
  }
  if (next_line() != digest(job_)) {
    reject("it was tuned for another model, batch, precision or storage, or by another version of litefuse");
  }
  const auto level = static_cast<Tune>(find_choice("tuning level", next_line(), kTuneNames));
  const std::optional<TuningResult> result = read_tuning_result(in);
  if (!result || level == Tune::kNone) reject("it is damaged");
  return {level, *result};
}

}  // namespace litefuse

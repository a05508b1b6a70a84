// The lines are the title, a checksum of the rest, the device, a hash of the graph and the options, the level, the
// time budget and the number of kernels, and one for each kernel. This file is frozen but for what it makes of them.
#include "tuning/migration.h"

#include <fmt/core.h>

#include <cstdint>
#include <locale>
#include <sstream>
#include <string_view>

#include "base/error.h"
#include "graph/infer.h"

namespace litefuse {
namespace {

constexpr std::string_view kTitle = "litefuse tuning, format ";

// FNV-1a.
std::string checksum_of(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325ULL;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3ULL;
  return fmt::format("{:016x}", hash);
}

template <typename T>
T read_number(std::istream& in, uint64_t lowest, uint64_t highest) {
  uint64_t number = 0;
  if (!(in >> number) || number < lowest || number > highest) reject("it is damaged");
  return static_cast<T>(number);
}

compiler::Schedule read_schedule(std::istream& in) {
  constexpr uint64_t kMaxCount = 1 << 20;
  const auto flag = [&] { return read_number<bool>(in, 0, 1); };
  compiler::TileSchedule tiled;
  tiled.tile.resize(read_number<size_t>(in, 1, kMaxRank));
  for (int64_t& extent : tiled.tile) extent = read_number<int64_t>(in, 1, kMaxExtent);
  tiled.threads = read_number<int>(in, 1, kMaxCount);
  tiled.matrix = flag();
  tiled.share_inputs = flag();
  tiled.share_weights = flag();
  tiled.persistent = flag();
  tiled.weight_memory = read_number<compiler::WeightMemory>(in, 0, 2);
  tiled.blocking = read_number<compiler::Blocking>(in, 0, 2);
  tiled.variation = read_number<uint64_t>(in, 0, UINT64_MAX);
  // With pipeline stages, it was a Hopper GEMM, and its tile the rows and the columns.
  const int stages = read_number<int>(in, 0, kMaxCount);
  const int split_k = read_number<int>(in, 1, kMaxCount);
  if (stages == 0) return tiled;
  if (tiled.tile.size() != 2) reject("it is damaged");
  return compiler::GemmSchedule{.mma = kernels::MmaKind::kWgmma,
                                .rows = static_cast<int>(tiled.tile[0]),
                                .columns = static_cast<int>(tiled.tile[1]),
                                .consumers = tiled.threads,
                                .stages = stages,
                                .split_k = split_k,
                                .persistent = tiled.persistent};
}

TuningFile read_format_2(const std::string& contents) {
  std::istringstream in(contents.substr(kTitle.size()));
  in.imbue(std::locale::classic());
  const auto next_line = [&] {
    std::string line;
    std::getline(in, line);
    return line;
  };
  if (const std::string format = next_line(); format != "2")
    reject("it has format {}, and this version of litefuse reads formats 2 to {}", format.substr(0, 20), kTuningFormat);
  const std::string checksum = next_line();
  if (!in.good() || checksum != checksum_of(in.str().substr(in.tellg()))) reject("it is damaged");

  TuningFile file{.format = 2, .device = next_line()};
  next_line();
  file.level = static_cast<Tune>(find_choice("tuning level", next_line(), kTuneNames));
  std::string budget;
  in >> budget;
  size_t cut = 0;
  for (auto count = read_number<size_t>(in, 0, kMaxExtent); count > 0; --count) {
    const auto end = read_number<size_t>(in, cut + 1, kMaxExtent);
    file.kernels.push_back({.cuts = end - cut, .schedule = read_schedule(in)});
    cut = end;
  }
  return file;
}

}  // namespace

TuningFile read_tuning_file(const std::string& contents) {
  // An editor or a checkout may have added a byte-order mark, or changed the line ends.
  std::string text = contents.starts_with("\xEF\xBB\xBF") ? contents.substr(3) : contents;
  std::erase(text, '\r');
  TuningFile file = text.starts_with(kTitle) ? read_format_2(text) : from_json(text);
  if (file.level == Tune::kNone) reject("it is damaged");
  return file;
}

}  // namespace litefuse

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "compiler/compile.h"
#include "litefuse/litefuse.h"

namespace litefuse {

enum class Tune : uint8_t { kNone, kFast, kFull };

constexpr std::array<std::string_view, 3> kTuneNames = {"none", "fast", "full"};

constexpr std::string_view name(Tune level) { return kTuneNames.at(static_cast<size_t>(level)); }

// The user's options, checked and completed from the environment.
struct Settings {
  std::string backend;
  std::string device;
  CompileOptions compile;
  int64_t batch = 1;
  Tune tune = Tune::kNone;
  std::optional<double> tune_seconds;
};

Settings resolve(const Options& options);

// The index of `text` among the names. Throws an InputError that lists them, if it is none.
size_t find_choice(std::string_view what, const std::string& text, std::span<const std::string_view> names);

// `names` are in the order of the enum. Empty text gives nothing.
template <typename Enum>
std::optional<Enum> parse_choice(std::string_view what, const std::string& text,
                                 std::span<const std::string_view> names) {
  if (text.empty()) return std::nullopt;
  return static_cast<Enum>(find_choice(what, text, names));
}

// Throws an InputError if the settings name a storage other than buffers.
void check_reference_storage(const Settings& settings);

std::string_view name(Precision precision);

}  // namespace litefuse

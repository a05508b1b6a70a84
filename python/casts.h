#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "litefuse/litefuse.h"

// Conversions that the files of the extension share.
namespace litefuse {

using OptionTexts = std::vector<std::pair<std::string, std::string>>;

inline Options parse_options(const OptionTexts& texts) {
  Options options;
  for (const auto& [key, value] : texts) options.set(key, value);
  return options;
}

inline nanobind::bytes python_bytes(std::span<const std::byte> bytes) {
  return nanobind::bytes(bytes.data(), bytes.size());
}

}  // namespace litefuse

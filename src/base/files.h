#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/block.h"

namespace litefuse {

// Throws an InputError that names the file and the cause.
std::string read_whole_file(const std::string& path);

// As read_whole_file, but on all cores, which pays for large files.
Block read_large_file(const std::string& path);

// Writes beside `path` and renames, so that no reader sees a partial file. Throws a RunError.
void replace_file(const std::string& path, std::string_view contents);

// Nothing if the variable is unset or empty.
std::optional<std::string> environment(const char* name);

}  // namespace litefuse

// The part of base/os.h that the compiler reaches. A browser has no files and no environment.
#include <emscripten/heap.h>

#include <system_error>

#include "base/os.h"

namespace litefuse::os {

std::filesystem::path native_path(std::string_view path) { return path; }

std::optional<std::string> environment(const char* /*name*/) { return std::nullopt; }

void replace_file(const std::string& /*path*/, std::string_view /*contents*/) {
  throw std::system_error(std::make_error_code(std::errc::function_not_supported));
}

int64_t physical_memory_bytes() { return static_cast<int64_t>(emscripten_get_heap_max()); }

}  // namespace litefuse::os

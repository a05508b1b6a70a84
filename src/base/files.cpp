#include "base/files.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/os.h"
#include "base/parallel.h"

namespace litefuse {
namespace {

// Opens a file for `work`, and names it in the errors.
template <typename Work>
auto reading(const std::string& path, const Work& work) {
  const char* step = "open";
  try {
    const os::InputFile file(path);
    step = "read";
    return work(file);
  } catch (const std::system_error& error) {
    reject("cannot {} {}: {}", step, path, error.code().message());
  }
}

std::string read_to_end(const os::InputFile& file) {
  constexpr size_t kChunkBytes = 65536;
  std::string contents;
  for (size_t count = kChunkBytes; count == kChunkBytes;) {
    const size_t before = contents.size();
    contents.resize(before + kChunkBytes);
    count = file.read(std::as_writable_bytes(std::span(contents).subspan(before)));
    contents.resize(before + count);
  }
  return contents;
}

}  // namespace

std::string read_whole_file(const std::string& path) { return reading(path, read_to_end); }

Block read_large_file(const std::string& path) {
  constexpr size_t kChunkBytes = size_t{4} << 20U;
  return reading(path, [&](const os::InputFile& file) {
    const uint64_t size = file.size().value_or(0);
    if (size < kChunkBytes) {
      const std::string contents = read_to_end(file);
      Block block = zeroed_block(contents.size());
      std::copy_n(contents.data(), contents.size(), reinterpret_cast<char*>(block.bytes.data()));
      return block;
    }
    if (std::cmp_greater(size, std::numeric_limits<ptrdiff_t>::max()))
      reject("cannot read {}: its {} bytes do not fit in this system's address space", path, size);
    Block block = zeroed_block(size);
    parallel_for((size + kChunkBytes - 1) / kChunkBytes, [&](size_t index) {
      const std::span<std::byte> rest = block.bytes.subspan(index * kChunkBytes);
      const std::span<std::byte> chunk = rest.first(std::min(rest.size(), kChunkBytes));
      if (file.read_at(index * kChunkBytes, chunk) != chunk.size()) reject("cannot read {}: it has shrunk", path);
    });
    return block;
  });
}

void replace_file(const std::string& path, std::string_view contents) try {
  os::replace_file(path, contents);
} catch (const std::system_error& error) {
  fail("cannot write {}: {}", path, error.code().message());
}

std::optional<std::string> environment(const char* name) { return os::environment(name); }

}  // namespace litefuse

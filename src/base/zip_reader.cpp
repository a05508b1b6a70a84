#include "base/zip_reader.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "base/library.h"

namespace litefuse {
namespace {

// clang-format off
#define LITEFUSE_ZIP_FUNCTIONS(X)                                                                          \
  X(zip_source_buffer_create) X(zip_source_free) X(zip_error_init) X(zip_error_fini) X(zip_error_strerror) \
  X(zip_open_from_source) X(zip_discard) X(zip_get_num_entries) X(zip_get_name) X(zip_strerror)            \
  X(zip_stat_index) X(zip_fopen_index) X(zip_fread) X(zip_fclose) X(zip_file_strerror)
// clang-format on

// A system's libzip is loaded on first use, so that the library and the Python package run where there is none.
struct Libzip {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared.
#define LITEFUSE_MEMBER(name) decltype(&::name) name = nullptr;
  LITEFUSE_ZIP_FUNCTIONS(LITEFUSE_MEMBER)

  Libzip() {
#ifdef LITEFUSE_STATIC_LIBZIP
#define LITEFUSE_BIND(name) name = &::name;
#else
    const Library library({"libzip.so.5", "libzip.so.4", "libzip.5.dylib", "zip.dll"});
#define LITEFUSE_BIND(name) library.bind(name, #name);
#endif
    LITEFUSE_ZIP_FUNCTIONS(LITEFUSE_BIND)
  }
};

const Libzip& libzip() {
  static const Libzip functions;
  return functions;
}

uint64_t word_at(std::string_view file, size_t offset) {
  uint64_t word = 0;
  for (size_t i = 4; i-- > 0;) word = word * 256 + static_cast<uint8_t>(file[offset + i]);
  return word;
}

// libzip counts offsets from the first byte that it is given. An archive that was joined to a model by `cat` counts
// from its own start, which lies before the directory by the offset that the end record gives.
std::string_view from_origin(std::string_view file) {
  constexpr size_t kEndRecordBytes = 22;
  constexpr size_t kDirectorySizeField = 12;
  constexpr size_t kDirectoryOffsetField = 16;
  const size_t end = file.rfind("PK\5\6");
  if (file.starts_with("PK") || end == std::string_view::npos || file.size() - end < kEndRecordBytes) return file;
  const uint64_t length = word_at(file, end + kDirectorySizeField) + word_at(file, end + kDirectoryOffsetField);
  return length <= end && file.substr(end - length).starts_with("PK\3\4") ? file.substr(end - length) : file;
}

zip_t* open_archive(std::string_view bytes) {
  if (bytes.empty()) reject("the zip file is empty");
  zip_source_t* source = libzip().zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  zip_error_t error;
  libzip().zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> error_owner(&error, libzip().zip_error_fini);
  if (zip_t* archive = libzip().zip_open_from_source(source, ZIP_RDONLY, &error)) return archive;
  libzip().zip_source_free(source);
  reject("the zip file is damaged or cut short: {}", libzip().zip_error_strerror(&error));
}

}  // namespace

ZipReader::ZipReader(std::string_view file) : archive_(open_archive(from_origin(file)), libzip().zip_discard) {}

size_t ZipReader::count() const { return static_cast<size_t>(libzip().zip_get_num_entries(archive_.get(), 0)); }

std::string ZipReader::name(size_t member) const {
  const char* name = libzip().zip_get_name(archive_.get(), member, 0);
  if (name == nullptr) reject("the zip file is damaged: {}", libzip().zip_strerror(archive_.get()));
  return name;
}

std::string ZipReader::read(size_t member, uint64_t limit) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(libzip().zip_fopen_index(archive_.get(), member, 0),
                                                                libzip().zip_fclose);
  if (!file) reject("{} cannot be unpacked: {}", name(member), libzip().zip_strerror(archive_.get()));
  std::string contents;
  // A model is usually stored as it is, and then this spares its copies while the string grows.
  if (zip_stat_t status; libzip().zip_stat_index(archive_.get(), member, 0, &status) == 0)
    contents.reserve(std::min<uint64_t>(status.comp_size, limit));
  std::array<char, 65536> chunk{};
  while (contents.size() < limit) {
    const zip_int64_t count =
        libzip().zip_fread(file.get(), chunk.data(), std::min<uint64_t>(chunk.size(), limit - contents.size()));
    if (count < 0) reject("{} is damaged: {}", name(member), libzip().zip_file_strerror(file.get()));
    if (count == 0) break;
    contents.append(chunk.data(), count);
  }
  return contents;
}

}  // namespace litefuse

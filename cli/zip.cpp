#include <zip.h>

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <tuple>

#include "arrays.h"
#include "base/error.h"

namespace litefuse::cli {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// It borrows the bytes.
Source memory_source(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> error_owner(&error, zip_error_fini);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  if (!archive) reject("the zip file is damaged or cut short: {}", zip_error_strerror(&error));
  zip_source_keep(source.get());  // The archive has taken a reference.
  return archive;
}

// libzip counts offsets from the first byte that it is given. An archive that was joined to a model by `cat` counts
// from its own start, which lies before the directory by the offset that the end record gives.
std::string_view from_origin(std::string_view file) {
  constexpr size_t kEndRecordBytes = 22;
  constexpr size_t kDirectorySizeField = 12;
  constexpr size_t kDirectoryOffsetField = 16;
  const size_t end = file.rfind("PK\5\6");
  if (file.starts_with("PK") || end == std::string_view::npos || file.size() - end < kEndRecordBytes) return file;
  const uint64_t length = read_little_endian(file.substr(end + kDirectorySizeField, 4)) +
                          read_little_endian(file.substr(end + kDirectoryOffsetField, 4));
  return length <= end && file.substr(end - length).starts_with("PK\3\4") ? file.substr(end - length) : file;
}

// The size that the archive claims is not trusted: memory grows only with what really unpacks, up to `allowance`.
NamedFile read_member(zip_t* archive, uint64_t index, uint64_t allowance) {
  const char* name = zip_get_name(archive, index, 0);
  if (name == nullptr) reject("the zip file is damaged: {}", zip_strerror(archive));
  NamedFile member{name};
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file) reject("{} cannot be unpacked: {}", member.name, zip_strerror(archive));
  std::array<char, 65536> chunk{};
  while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) reject("{} is damaged: {}", member.name, zip_file_strerror(file.get()));
    member.contents.append(chunk.data(), count);
    if (member.contents.size() > allowance) reject("the zip file unpacks to far more than its size");
  }
  return member;
}

}  // namespace

std::vector<NamedFile> unzip(std::string_view file) {
  // Deflate's best ratio. Only members that overlap, or that are packed by a rarer method, can pass it.
  constexpr uint64_t kMaxRatio = 1032;
  const std::string_view bytes = from_origin(file);
  if (bytes.empty()) reject("the zip file is empty");
  const Source source = memory_source(bytes);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  std::vector<NamedFile> members;
  uint64_t allowance = kMaxRatio * bytes.size();
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    members.push_back(read_member(archive.get(), i, allowance));
    allowance -= members.back().contents.size();
  }
  return members;
}

std::string zip_archive(const std::vector<NamedFile>& members) {
  // libzip writes nothing for an archive without members, which is its end record alone.
  if (members.empty()) return std::string("PK\5\6").append(18, '\0');
  constexpr uint16_t kNewYear1980 = 0x21;  // A fixed date, so that the same outputs give the same file.
  const Source target = memory_source({});
  Archive archive = open_archive(target, ZIP_TRUNCATE);
  const auto check = [&](zip_int64_t result) {
    if (result < 0) fail("cannot make the zip file: {}", zip_strerror(archive.get()));
  };
  for (const NamedFile& member : members) {
    Source contents = memory_source(member.contents);
    const zip_int64_t index = zip_file_add(archive.get(), member.name.c_str(), contents.get(), ZIP_FL_ENC_UTF_8);
    check(index);
    std::ignore = contents.release();  // The archive owns it now.
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0));
    check(zip_file_set_dostime(archive.get(), index, 0, kNewYear1980, 0));
    // libzip's default would let everybody write the unpacked files.
    check(zip_file_set_external_attributes(archive.get(), index, 0, ZIP_OPSYS_DOS, 0));
  }
  check(zip_close(archive.get()));
  std::ignore = archive.release();

  zip_stat_t status;
  if (zip_source_stat(target.get(), &status) < 0 || zip_source_open(target.get()) < 0) fail("cannot make the zip file");
  std::string file(status.size, '\0');
  if (zip_source_read(target.get(), file.data(), file.size()) != std::ssize(file)) fail("cannot make the zip file");
  return file;
}

}  // namespace litefuse::cli

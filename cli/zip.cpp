#include <zip.h>

#include <cstdint>
#include <memory>
#include <new>
#include <tuple>

#include "arrays.h"
#include "base/error.h"
#include "base/zip_reader.h"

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
  if (!archive) fail("cannot make the zip file: {}", zip_error_strerror(&error));
  zip_source_keep(source.get());  // The archive has taken a reference.
  return archive;
}

}  // namespace

std::vector<NamedFile> unzip(std::string_view file) {
  // Deflate's best ratio. Only members that overlap, or that are packed by a rarer method, can pass it.
  constexpr uint64_t kMaxRatio = 1032;
  const ZipReader archive(file);
  std::vector<NamedFile> members;
  uint64_t allowance = kMaxRatio * file.size();
  for (size_t i = 0; i < archive.count(); ++i) {
    members.push_back({archive.name(i), archive.read(i, allowance + 1)});
    if (members.back().contents.size() > allowance) reject("the zip file unpacks to far more than its size");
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

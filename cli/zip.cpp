#define ZLIB_CONST
#include <zlib.h>

#include <cstdint>

#include "arrays.h"
#include "base/error.h"

namespace litefuse::cli {
namespace {

constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
constexpr uint64_t kMostUnpackedBytes = UINT32_MAX;

uint32_t checksum(const std::string& bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string field(uint64_t value, size_t bytes) {
  if (value >> (8 * bytes) != 0) reject("the outputs do not fit in a .npz file without zip64: it holds under 4 GiB");
  return little_endian(value, bytes);
}

// What a member's own header and its entry in the directory have in common.
std::string describe(const NamedFile& member) {
  constexpr uint64_t kVersion = 20;
  constexpr uint64_t kNameIsUtf8 = 0x800;
  constexpr uint64_t kNewYear1980 = 0x00210000;
  const std::string size = field(member.contents.size(), 4);
  return field(kVersion, 2) + field(kNameIsUtf8, 2) + field(kStored, 2) + field(kNewYear1980, 4) +
         field(checksum(member.contents), 4) + size + size + field(member.name.size(), 2) + field(0, 2);
}

std::string_view part(std::string_view bytes, uint64_t at, uint64_t count) {
  if (at > bytes.size() || count > bytes.size() - at) reject("the zip file is damaged or cut short");
  return bytes.substr(at, count);
}

uint64_t number(std::string_view bytes, uint64_t at, size_t count) {
  const std::string_view digits = part(bytes, at, count);
  uint64_t value = 0;
  for (size_t i = count; i-- > 0;) value = value * 256 + static_cast<uint8_t>(digits[i]);
  return value;
}

// Empty if the data is damaged.
std::string inflated(std::string_view packed, size_t size) {
  constexpr size_t kBestRatio = 1032;  // Deflate's.
  if (size / kBestRatio > packed.size()) return "";
  std::string contents(size, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(contents.data());
  stream.avail_out = size;
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) fail("zlib could not start");
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  contents.resize(whole ? stream.total_out : 0);
  return contents;
}

// `entry` begins at the member's entry in the directory, and `local` at its own header.
NamedFile read_member(std::string_view entry, std::string_view local) {
  NamedFile member{std::string(part(entry, 46, number(entry, 28, 2)))};
  const uint64_t method = number(entry, 10, 2);
  if (method != kStored && method != kDeflated) reject("{} is compressed by a method other than deflate", member.name);
  const std::string_view packed = part(local, 30 + number(local, 26, 2) + number(local, 28, 2), number(entry, 20, 4));
  const uint64_t size = number(entry, 24, 4);
  member.contents = method == kStored ? std::string(packed) : inflated(packed, size);
  if (member.contents.size() != size || checksum(member.contents) != number(entry, 16, 4))
    reject("{} is damaged", member.name);
  return member;
}

}  // namespace

std::vector<NamedFile> unzip(std::string_view archive) {
  const size_t end = archive.rfind("PK\5\6");
  const std::string_view summary = part(archive, end, 22);
  const uint64_t directory_size = number(summary, 12, 4);
  std::string_view directory = part(archive, end - directory_size, directory_size);
  // Offsets count from the start of the file, or from that of the archive.
  const uint64_t origin = end - directory_size - number(summary, 16, 4);
  std::vector<NamedFile> members;
  uint64_t unpacked = 0;
  while (!directory.empty()) {
    if (!directory.starts_with("PK\1\2")) reject("the zip file is damaged, or is too large to be without zip64");
    unpacked += number(directory, 24, 4);
    if (unpacked >= kMostUnpackedBytes) reject("the zip file holds 4 GiB or more");
    const uint64_t start = origin + number(directory, 42, 4);
    members.push_back(read_member(directory, part(archive, start, end - start)));
    const uint64_t size = 46 + number(directory, 28, 2) + number(directory, 30, 2) + number(directory, 32, 2);
    directory.remove_prefix(part(directory, 0, size).size());
  }
  return members;
}

std::string zip_archive(const std::vector<NamedFile>& members) {
  std::string archive;
  std::string directory;
  for (const NamedFile& member : members) {
    const std::string description = describe(member);
    // The ten zeros say: no comment, the first disk, and no attributes.
    directory.append("PK\1\2").append(field(20, 2)).append(description).append(10, '\0');
    directory.append(field(archive.size(), 4)).append(member.name);
    archive.append("PK\3\4").append(description).append(member.name).append(member.contents);
  }
  const std::string count = field(members.size(), 2);
  const std::string end =
      "PK\5\6" + field(0, 4) + count + count + field(directory.size(), 4) + field(archive.size(), 4) + field(0, 2);
  archive.append(directory).append(end);
  return archive;
}

}  // namespace litefuse::cli

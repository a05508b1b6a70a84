#include "runtime/binary_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"

// A file holds a checksum of the rest, the key's length, the whole key and the binary. As the key is compared in
// full, two keys whose file names collide cannot get each other's binary.
namespace litefuse {
namespace {

constexpr size_t kFieldSize = 16;
constexpr std::string_view kExtension = ".bin";
constexpr int64_t kBlockBytes = 4096;  // The least that a file takes of a disk.
// The folder is listed at a process's first store, and whenever it has stored another such share of the limit.
constexpr int64_t kTrimsPerLimit = 8;

std::string field(uint64_t value) { return fmt::format("{:016x}", value); }

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

void make_private_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), S_IRWXU);
  }
}

// A kernel is code, so a file counts only if no other user can have written it. Root may fill a cache for all.
std::optional<std::string> read_private_file(const std::string& path, int64_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > limit) return std::nullopt;
  if ((status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return std::nullopt;
  std::string contents(status.st_size, '\0');
  if (read(file.get(), contents.data(), contents.size()) != status.st_size) return std::nullopt;
  futimens(file.get(), nullptr);
  return contents;
}

// Nobody ever sees a part of it. On a failure, the old file stays.
void write_private_file(const std::string& path, std::string_view contents) {
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.get() < 0) return;
  const bool is_whole = write(file.get(), contents.data(), contents.size()) == std::ssize(contents);
  if (!is_whole || std::rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
}

// The folder may hold other things, which are not ours to remove.
bool is_cache_file(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kFieldSize && name.substr(kFieldSize).starts_with(kExtension);
}

}  // namespace

std::string digest(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325ULL;  // FNV-1a.
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3ULL;
  return field(hash);
}

std::string BinaryCache::path_of(const std::string& key) const {
  return fmt::format("{}/{}{}", folder_, digest(key), kExtension);
}

std::optional<std::string> BinaryCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string contents = read_private_file(path_of(key), limit_).value_or("");
  if (contents.size() < kFieldSize) return std::nullopt;
  const std::string_view body = std::string_view(contents).substr(kFieldSize);
  const std::string header = field(key.size()) + key;
  if (!contents.starts_with(digest(body)) || !body.starts_with(header)) return std::nullopt;
  return std::string(body.substr(header.size()));
}

void BinaryCache::store(const std::string& key, const std::string& binary) const {
  if (folder_.empty()) return;
  make_private_folders(folder_);
  const std::string body = field(key.size()) + key + binary;
  write_private_file(path_of(key), digest(body) + body);

  static std::atomic<int64_t> stored = 0;
  const int64_t share = limit_ / kTrimsPerLimit + 1;
  const int64_t bytes = std::max(std::ssize(body), kBlockBytes);
  const int64_t before = stored.fetch_add(bytes);
  if (before == 0 || before / share != (before + bytes) / share) trim();
}

void BinaryCache::trim() const {
  namespace fs = std::filesystem;
  struct File {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  // A temporary file that is this old was left by a process that died.
  const fs::file_time_type long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::vector<File> files;
  int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!is_cache_file(entry->path().filename().native())) continue;
    std::error_code gone;
    const auto bytes = static_cast<int64_t>(entry->file_size(gone));
    const fs::file_time_type used = gone ? long_ago : entry->last_write_time(gone);
    if (gone || (entry->path().extension() != kExtension && used < long_ago && fs::remove(*entry, gone))) continue;
    files.push_back({used, std::max(bytes, kBlockBytes), entry->path()});
    total += files.back().bytes;
  }
  std::ranges::sort(files, {}, &File::used);
  // Leaves room for what is stored until the next listing.
  for (auto file = files.begin(); file != files.end() && total > limit_ - limit_ / kTrimsPerLimit; ++file) {
    fs::remove(file->path, error);
    total -= file->bytes;
  }
}

std::string user_cache_folder() {
  if (const auto folder = environment("LITEFUSE_CACHE_DIR")) return *folder;
  if (const auto folder = environment("XDG_CACHE_HOME")) return *folder + "/litefuse";
  if (const auto home = environment("HOME")) return *home + "/.cache/litefuse";
  return {};
}

int64_t user_cache_limit() {
  const std::string text = environment("LITEFUSE_CACHE_MB").value_or("1024");
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (error != std::errc() || *end != '\0') reject("LITEFUSE_CACHE_MB is \"{}\", which is not a whole number", text);
  return int64_t{megabytes} << 20U;
}

}  // namespace litefuse

#include "runtime/exec/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os.h"
#include "base/process.h"

// A file holds a checksum of the rest, the key's length, the whole key and the binary. As the key is compared in
// full, two keys whose file names collide cannot get each other's binary.
namespace litefuse {
namespace {

constexpr size_t kFieldSize = 16;
constexpr std::string_view kExtension = ".bin";
constexpr int64_t kBlockBytes = 4096;  // The least that a file takes of a disk.
// The folder is listed at a process's first store, and whenever it has stored another such share of the limit.
constexpr int64_t kTrimsPerLimit = 8;

// Never freed, since another thread may be reading it. No lock, since a fork may have left one held.
std::atomic<const std::string*> chosen_folder = nullptr;

std::string field(uint64_t value) { return fmt::format("{:016x}", value); }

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

std::string KernelCache::path_of(const std::string& key) const {
  return fmt::format("{}/{}{}", folder_, digest(key), kExtension);
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string contents = os::read_private_file(path_of(key), limit_).value_or("");
  if (contents.size() < kFieldSize) return std::nullopt;
  const std::string_view body = std::string_view(contents).substr(kFieldSize);
  const std::string header = field(key.size()) + key;
  if (!contents.starts_with(digest(body)) || !body.starts_with(header)) return std::nullopt;
  return std::string(body.substr(header.size()));
}

void KernelCache::store(const std::string& key, const std::string& binary) const {
  if (folder_.empty()) return;
  os::make_private_folders(folder_);
  const std::string body = field(key.size()) + key + binary;
  os::write_private_file(path_of(key), digest(body) + body);

  static std::atomic<int64_t> stored = 0;
  const int64_t share = limit_ / kTrimsPerLimit + 1;
  const int64_t bytes = std::max<int64_t>(std::ssize(body), kBlockBytes);
  const int64_t before = stored.fetch_add(bytes);
  if (before == 0 || before / share != (before + bytes) / share) trim();
}

void KernelCache::trim() const {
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
  for (fs::directory_iterator entry(os::native_path(folder_), error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!is_cache_file(os::path_string(entry->path().filename()))) continue;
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

void choose_cache_folder(const std::string& folder) {
  if (const std::string* chosen = chosen_folder; chosen != nullptr && *chosen == folder) return;
  const auto copy = std::make_shared<std::string>(folder);
  abandon(copy);
  chosen_folder = copy.get();
}

std::string user_cache_folder() {
  if (const std::string* chosen = chosen_folder; chosen != nullptr && !chosen->empty()) return *chosen;
  if (const auto folder = os::environment("LITEFUSE_CACHE_DIR")) return *folder;
  if (const auto home = os::cache_home()) return *home + "/litefuse";
  return {};
}

int64_t user_cache_limit() {
  const std::string text = os::environment("LITEFUSE_CACHE_MB").value_or("1024");
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (error != std::errc() || *end != '\0') reject("LITEFUSE_CACHE_MB is \"{}\", which is not an integer", text);
  return int64_t{megabytes} << 20U;
}

}  // namespace litefuse

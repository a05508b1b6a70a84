#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace litefuse {

// A checksum, as 16 hexadecimal digits.
std::string digest(std::string_view text);

// The program's choice, or else LITEFUSE_CACHE_DIR, or else a part of the user's cache folder. Empty if there is none.
std::string user_cache_folder();
void choose_cache_folder(const std::string& folder);
// In bytes, from LITEFUSE_CACHE_MB. Throws an InputError if that is no number.
int64_t user_cache_limit();

// Compiled kernels and choices on disk, one to a file. A damaged, read-only or full cache only misses. Past its limit,
// the least recently used files are evicted. Any number of threads and processes may use one folder.
class KernelCache {
 public:
  // An empty folder name turns the cache off.
  explicit KernelCache(std::string folder, int64_t limit = user_cache_limit())
      : folder_(limit > 0 ? std::move(folder) : ""), limit_(limit) {}

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& binary) const;

 private:
  std::string path_of(const std::string& key) const;
  void trim() const;

  std::string folder_;
  int64_t limit_;
};

}  // namespace litefuse

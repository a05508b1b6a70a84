#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct zip;

namespace litefuse {

// Reads a zip archive in memory, which need not be trusted. It may follow other bytes, as a model's packed files do.
// Bad bytes throw an InputError, and a missing libzip a RunError.
class ZipReader {
 public:
  // Borrows the bytes.
  explicit ZipReader(std::string_view file);

  size_t count() const;
  std::string name(size_t member) const;
  // Stops after `limit` bytes. Memory grows with what really unpacks, whatever size the archive claims.
  std::string read(size_t member, uint64_t limit) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace litefuse

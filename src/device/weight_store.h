#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tensor/bytes.h"

namespace litefuse {

// The constants that are on a device. Programs for other shapes or signatures that need the same bytes share a buffer,
// which is freed with the last of them.
template <typename Buffer>
class WeightStore {
 public:
  // Calls `upload` unless a buffer with these contents is alive.
  std::shared_ptr<Buffer> share(const Bytes& contents, const std::function<std::unique_ptr<Buffer>()>& upload) {
    std::erase_if(entries_, [](const std::weak_ptr<Entry>& entry) { return entry.expired(); });
    for (const std::weak_ptr<Entry>& known : entries_) {
      const std::shared_ptr<Entry> entry = known.lock();
      if (entry && known_equal(entry->contents, contents)) return {entry, entry->buffer.get()};
    }
    const auto entry = std::make_shared<Entry>(Entry{contents, upload()});
    entries_.push_back(entry);
    return {entry, entry->buffer.get()};
  }

 private:
  struct Entry {
    Bytes contents;  // As a rule, a recipe over the model file.
    std::unique_ptr<Buffer> buffer;
  };

  std::vector<std::weak_ptr<Entry>> entries_;
};

}  // namespace litefuse

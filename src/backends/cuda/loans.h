#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/cuda/stream.h"

namespace litefuse::cuda {

// Blocks of one size that downloads land in, and that callers may then keep. They are ordinary memory, pinned only
// while this object lives, so a block stays valid without the driver: at exit, in a fork's child, and after a device
// reset.
class Loans {
 public:
  Loans(Stream& stream, size_t bytes) : stream_(stream), bytes_(bytes) {}
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;
  ~Loans() { unpin_all(); }

  // A block that nobody else holds. Null if too many are held, or none can be pinned.
  std::shared_ptr<std::byte> free_block();

 private:
  void unpin_all();

  Stream& stream_;
  size_t bytes_;
  bool can_pin_ = true;
  uint64_t forks_ = 0;  // When the blocks were pinned.
  std::vector<std::shared_ptr<std::byte>> blocks_;
};

}  // namespace litefuse::cuda

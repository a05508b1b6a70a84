#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace litefuse {

// Host memory, aligned for any number.
struct Block {
  std::shared_ptr<void> owner;
  std::span<std::byte> bytes;
};

// Uses calloc, so that the threads that fill a large block also fault its pages in. A std::vector would zero it on one.
Block zeroed_block(size_t size);

}  // namespace litefuse

#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "base/block.h"
#include "tensor/bytes.h"

namespace litefuse {

// For Buffer::upload: calls `send(offset, bytes)` with consecutive pieces, which reuse one block of host memory.
template <typename Send>
void upload_in_pieces(const Bytes& contents, const Send& send) {
  const size_t piece = std::min(contents.piece_size(size_t{16} << 20U), contents.size());
  const Block block = zeroed_block(piece);
  for (size_t offset = 0; offset < contents.size(); offset += piece) {
    const std::span<std::byte> bytes = block.bytes.first(std::min(piece, contents.size() - offset));
    contents.read_in_parallel(offset, bytes);
    send(offset, bytes);
  }
}

}  // namespace litefuse

#include "runtime/exec/host_buffer.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace litefuse {

void HostBuffer::write(std::span<const std::byte> bytes) { assign(Bytes::of(std::vector(bytes.begin(), bytes.end()))); }

void HostBuffer::read(std::span<std::byte> bytes) {
  const auto end = std::copy_n(contents_.data(), std::min(contents_.size(), bytes.size()), bytes.begin());
  std::fill(end, bytes.end(), std::byte{0});
}

void HostBuffer::assign(Bytes bytes) {
  if (bytes.size() >= contents_.size()) {
    contents_ = std::move(bytes);
    return;
  }
  std::vector merged(contents_.data(), contents_.data() + contents_.size());
  std::copy_n(bytes.data(), bytes.size(), merged.begin());
  contents_ = Bytes::of(std::move(merged));
}

Bytes HostBuffer::first(size_t count) const {
  if (count == contents_.size()) return contents_;
  std::vector<std::byte> bytes(count);
  std::copy_n(contents_.data(), std::min(contents_.size(), count), bytes.begin());
  return Bytes::of(std::move(bytes));
}

}  // namespace litefuse

#pragma once

#include <cstddef>
#include <span>

#include "device/device.h"
#include "tensor/bytes.h"

namespace litefuse {

// The CPU reference's stand-in for device memory. It begins as zeros, and takes memory only when it is used.
class HostBuffer final : public Buffer {
 public:
  void write(std::span<const std::byte> bytes) override;
  void read(std::span<std::byte> bytes) override;

  // As `write` and `read`, but they share the bytes where they can.
  void assign(Bytes bytes);
  Bytes first(size_t count) const;

 private:
  Bytes contents_;  // Zeros follow.
};

}  // namespace litefuse

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cuda/driver.h"
#include "device/device.h"

// A kernel that copies between pinned memory and the device. As a node of a run's graph it adds 1 or 2 µs, where each
// change between the copy engine and kernels takes about 8. It can also raise flags in pinned memory when it ends,
// which the host sees 1.4 µs sooner than the driver reports the end of the stream.
namespace litefuse::cuda {

// Both addresses are multiples of 16.
struct Copy {
  Address to = 0;
  Address from = 0;
  uint64_t bytes = 0;

  bool operator==(const Copy&) const = default;
};

constexpr size_t kMaxCopies = 16;           // In one launch.
constexpr size_t kMaxCopyWorkgroups = 256;  // Likewise.

// The kernel's one argument.
struct CopyTable {
  std::array<Copy, kMaxCopies> copies;
  uint64_t chunk_bytes = 0;  // For each workgroup.
  Address flags = 0;         // One word for each workgroup, or null.
  uint32_t to_host = 0;

  static CopyTable of(std::span<const Copy> copies, bool to_host, Address flags);
  int64_t workgroups() const;
};

KernelSource copy_kernel_source();

}  // namespace litefuse::cuda

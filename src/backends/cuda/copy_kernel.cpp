#include "backends/cuda/copy_kernel.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace litefuse::cuda {
namespace {

constexpr int kThreads = 256;

constexpr const char* kSource = R"(
typedef unsigned long long Size;
struct Copy { char* to; const char* from; Size bytes; };
struct CopyTable { Copy copies[16]; Size chunk_bytes; volatile unsigned* flags; unsigned to_host; };

extern "C" __global__ void __launch_bounds__(256) copy_kernel(const CopyTable table) {
  char* to = nullptr;
  const char* from = nullptr;
  Size bytes = 0;
  Size offset = blockIdx.x * table.chunk_bytes;
#pragma unroll 1
  for (int i = 0; i < 16 && table.copies[i].bytes > 0; ++i) {
    const Size whole = table.copies[i].bytes;
    if (offset < whole) {
      to = table.copies[i].to + offset;
      from = table.copies[i].from + offset;
      bytes = min(whole - offset, table.chunk_bytes);
      break;
    }
    offset -= (whole + table.chunk_bytes - 1) & -table.chunk_bytes;
  }
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const unsigned vectors = bytes / 16;
  for (unsigned first = threadIdx.x; first < vectors; first += 4 * 256) {
    uint4 held[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i * 256 < vectors) held[i] = __ldcg((const uint4*)from + first + i * 256);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i * 256 < vectors) ((uint4*)to)[first + i * 256] = held[i];
    }
  }
  if (threadIdx.x < bytes % 16) to[16 * vectors + threadIdx.x] = __ldcg(from + 16 * vectors + threadIdx.x);
  __syncthreads();
  if (threadIdx.x > 0) return;
  if (table.to_host && bytes > 0) __threadfence_system();
  if (table.flags != nullptr) table.flags[blockIdx.x] = 1;
}
)";
static_assert(kMaxCopies == 16 && kThreads == 256, "the source has these numbers too");

}  // namespace

CopyTable CopyTable::of(std::span<const Copy> copies, bool to_host, Address flags) {
  ensure(copies.size() <= kMaxCopies, "a table has too many copies");
  // Reads across the bus are slow to return, so all start at once. Writes need not, and each workgroup costs a fence.
  CopyTable table{.chunk_bytes = (to_host ? 4U : 1U) * kThreads * 16, .flags = flags, .to_host = to_host ? 1U : 0U};
  std::ranges::copy_if(copies, table.copies.begin(), [](const Copy& copy) { return copy.bytes > 0; });
  while (table.workgroups() > static_cast<int64_t>(kMaxCopyWorkgroups)) table.chunk_bytes *= 2;
  return table;
}

int64_t CopyTable::workgroups() const {
  int64_t count = 0;
  for (const Copy& copy : copies)
    count += ceil_div(static_cast<int64_t>(copy.bytes), static_cast<int64_t>(chunk_bytes));
  return std::max<int64_t>(count, 1);
}

KernelSource copy_kernel_source() { return {"copy_kernel", kSource, kThreads}; }

}  // namespace litefuse::cuda

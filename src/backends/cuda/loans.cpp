#include "backends/cuda/loans.h"

#include <atomic>

#include "base/block.h"
#include "base/process.h"

namespace litefuse::cuda {

std::shared_ptr<std::byte> Loans::free_block() {
  // A loop holds one result while the next lands. A caller that keeps more than two gets copies.
  constexpr size_t kMaxBlocks = 3;
  constexpr size_t kMaxBytes = size_t{256} << 20U;
  // After a fork, a page that either process writes may part from the one that is pinned.
  if (const uint64_t forks = fork_count(); forks != forks_) {
    if (!blocks_.empty()) stream_.wait();
    unpin_all();
    forks_ = forks;
  }
  for (const std::shared_ptr<std::byte>& block : blocks_) {
    if (block.use_count() > 1) continue;
    std::atomic_thread_fence(std::memory_order_acquire);  // Another thread may have been its last user.
    return block;
  }
  if (!can_pin_ || blocks_.size() == kMaxBlocks || bytes_ > kMaxBytes) return nullptr;
  // It shares no page with other data.
  constexpr size_t kMaxPageBytes = size_t{64} << 10U;
  const Block memory = zeroed_block(bytes_ + 2 * kMaxPageBytes);
  std::byte* start = &memory.bytes[-reinterpret_cast<uintptr_t>(memory.bytes.data()) % kMaxPageBytes];
  const CurrentContext current(stream_.context());
  can_pin_ = stream_.driver().pin(start, bytes_, kPinForKernels) == kSuccess;
  return can_pin_ ? blocks_.emplace_back(memory.owner, start) : nullptr;
}

void Loans::unpin_all() {
  if (blocks_.empty()) return;
  const CurrentContext current(stream_.context());
  for (const std::shared_ptr<std::byte>& block : blocks_) stream_.driver().unpin(block.get());
  blocks_.clear();
}

}  // namespace litefuse::cuda

#include "backends/cuda/pool.h"

#include <algorithm>

#include "base/error.h"
#include "base/process.h"

namespace litefuse::cuda {
namespace {

// Retired blocks are reclaimed, with one synchronization, at this many of one size, or this many blocks or bytes in
// all.
constexpr size_t kMaxOfOneSize = 16;
constexpr size_t kMaxBlocks = 1024;
constexpr size_t kMaxBytes = size_t{256} << 20U;

}  // namespace

Pool::~Pool() {
  const CurrentContext current(context_);
  if (!released_.empty()) context_.driver.context_synchronize();
  spare_.merge(released_);
  free_spare();
}

std::shared_ptr<void> Pool::take(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  const Address address = find_or_allocate(bytes);
  const auto release = [pool = weak_from_this(), context = context_, bytes, address,
                        generation = process_generation()](void* /*memory*/) {
    // The driver has shut down, or belongs to the parent of a fork.
    if (is_exiting() || generation != process_generation()) return;
    if (const std::shared_ptr<Pool> alive = pool.lock()) {
      const std::scoped_lock lock(alive->mutex_);
      alive->released_.emplace(bytes, address);
      return;
    }
    const CurrentContext current(context);
    context.driver.context_synchronize();
    context.driver.memory_free(address);
  };
  return {reinterpret_cast<void*>(address), release};  // NOLINT(performance-no-int-to-ptr)
}

Address Pool::find_or_allocate(size_t bytes) {
  const CurrentContext current(context_);
  if (!spare_.contains(bytes)) reclaim_if_due(bytes);
  if (const auto found = spare_.find(bytes); found != spare_.end()) return spare_.extract(found).mapped();
  Address address = 0;
  Result result = context_.driver.memory_allocate(&address, bytes);
  if (result != kSuccess) {
    reclaim();
    free_spare();
    result = context_.driver.memory_allocate(&address, bytes);
  }
  if (result != kSuccess) context_.driver.raise(result, fmt::format("allocate {} bytes for an output", bytes));
  return address;
}

void Pool::reclaim_if_due(size_t bytes) {
  const auto is_too_much = [](const Blocks& blocks) {
    size_t total = 0;
    for (const auto& block : blocks) total += block.first;
    return blocks.size() > kMaxBlocks || total > kMaxBytes;
  };
  if (is_too_much(spare_)) free_spare();  // Sizes that are no longer asked for.
  std::unique_lock lock(mutex_);
  const bool due = released_.count(bytes) >= kMaxOfOneSize || is_too_much(released_);
  lock.unlock();
  if (due) reclaim();
}

void Pool::reclaim() {
  Blocks blocks;
  {
    const std::scoped_lock lock(mutex_);
    blocks.swap(released_);
  }
  const Result result = context_.driver.context_synchronize();
  spare_.merge(blocks);
  if (result != kSuccess) free_spare();
  context_.driver.check(result, "finish its work");
}

void Pool::free_spare() {
  for (const auto& block : spare_) context_.driver.memory_free(block.second);
  spare_.clear();
}

}  // namespace litefuse::cuda

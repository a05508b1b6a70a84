#include "device/copy_threads.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <system_error>

#include "base/process.h"

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace litefuse {
namespace {

void copy_alone(std::byte* to, std::span<const std::byte> from, [[maybe_unused]] CopyFor reader) {
  size_t done = 0;
#if defined(__SSE2__) || defined(_M_X64)
  if (reader == CopyFor::kDevice && reinterpret_cast<uintptr_t>(to) % sizeof(__m128i) == 0) {
    for (; done + sizeof(__m128i) <= from.size(); done += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + done)));
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

// Leaves the core to its other hyperthread for a moment.
void rest_briefly() {
#if defined(__SSE2__) || defined(_M_X64)
  _mm_pause();
#endif
}

std::shared_ptr<CopyThreads> shared_threads() {
  constexpr unsigned kMaxThreads = 7;  // With the caller, they keep up with PCIe 5.
  static std::mutex mutex;
  static std::weak_ptr<CopyThreads> latest;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<CopyThreads> threads = latest.lock();
  if (threads && threads->belongs_to_this_process()) return threads;
  latest = threads = std::make_shared<CopyThreads>(std::min(std::thread::hardware_concurrency() / 2, kMaxThreads));
  return threads;
}

}  // namespace

void HostCopier::copy(std::byte* to, std::span<const std::byte> from, CopyFor reader) {
  constexpr size_t kSmallestSharedCopy = size_t{128} << 10U;
  constexpr size_t kSmallestUncachedCopy = size_t{16} << 10U;
  if (from.empty()) return;
  if (from.size() < kSmallestUncachedCopy) return copy_alone(to, from, CopyFor::kHost);
  if (from.size() < kSmallestSharedCopy) return copy_alone(to, from, reader);
  // Starting the threads takes milliseconds, which would only delay a first result.
  constexpr size_t kBytesBeforeThreads = size_t{4} << 20U;
  if (!threads_) {
    copied_alone_ += from.size();
    if (copied_alone_ < kBytesBeforeThreads) return copy_alone(to, from, reader);
    threads_ = shared_threads();
  }
  threads_->copy(to, from, reader);
}

bool CopyThreads::belongs_to_this_process() const { return generation_ == process_generation(); }

CopyThreads::CopyThreads(unsigned count) : generation_(process_generation()) {
  try {
    while (threads_.size() < count) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): where threads run out, fewer do the work.
  }
}

CopyThreads::~CopyThreads() {
  if (!belongs_to_this_process()) {
    abandon(std::make_shared<std::vector<std::thread>>(std::move(threads_)));
    return;
  }
  ends_ = true;
  ++wakeups_;
  wakeups_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void CopyThreads::copy(std::byte* to, std::span<const std::byte> from, CopyFor reader) {
  constexpr size_t kPageBytes = 4096;
  const std::unique_lock lock(in_use_, std::try_to_lock);
  if (!lock.owns_lock() || threads_.empty()) return copy_alone(to, from, reader);
  to_ = to;
  from_ = from;
  reader_ = reader;
  piece_bytes_ = (from.size() / (2 * (threads_.size() + 1) * kPageBytes) + 1) * kPageBytes;
  unfinished_ = static_cast<int>((from.size() + piece_bytes_ - 1) / piece_bytes_);
  unclaimed_ = unfinished_.load();
  ++wakeups_;
  if (sleepers_ > 0) wakeups_.notify_all();
  while (copy_piece()) {
  }
  // The others have a piece each at most, so this is short unless one of them lost its core.
  for (int spins = 0; unfinished_ > 0; ++spins) {
    if (spins > 100'000) std::this_thread::yield();
  }
}

bool CopyThreads::copy_piece() {
  int left = unclaimed_;
  while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 0) return false;
  const size_t offset = (left - 1) * piece_bytes_;
  copy_alone(to_ + offset, from_.subspan(offset, std::min(piece_bytes_, from_.size() - offset)), reader_);
  --unfinished_;
  return true;
}

void CopyThreads::serve() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kSpinTime{1};
  for (uint32_t seen = wakeups_; !ends_; seen = wakeups_) {
    while (copy_piece()) {
    }
    const Clock::time_point deadline = Clock::now() + kSpinTime;
    while (wakeups_ == seen && Clock::now() < deadline) rest_briefly();
    if (wakeups_ != seen) continue;
    ++sleepers_;
    wakeups_.wait(seen);
    --sleepers_;
  }
}

}  // namespace litefuse

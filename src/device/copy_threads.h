#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace litefuse {

enum class CopyFor : uint8_t {
  kHost,
  kDevice,  // The bus reads lines that lie in a core's cache at a fraction of its speed, so the copy bypasses the
            // caches.
};

// One core copies far more slowly than the bus does, so a few threads share each large copy on the host. Waking one
// takes longer than such a copy, so after each they spin for a millisecond, in case a run's next copy follows.
class CopyThreads {
 public:
  explicit CopyThreads(unsigned count);
  CopyThreads(const CopyThreads&) = delete;
  CopyThreads& operator=(const CopyThreads&) = delete;
  ~CopyThreads();

  bool belongs_to_this_process() const;
  // The caller copies too, and does it all if the threads are asleep or serve another caller.
  void copy(std::byte* to, std::span<const std::byte> from, CopyFor reader);

 private:
  void serve();
  bool copy_piece();

  uint64_t generation_;  // A fork leaves the threads behind.
  std::mutex in_use_;
  std::byte* to_ = nullptr;
  std::span<const std::byte> from_;
  CopyFor reader_ = CopyFor::kHost;
  size_t piece_bytes_ = 0;
  std::atomic<int> unclaimed_ = 0;  // Pieces. While there are any, the fields above stay as they are.
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> wakeups_ = 0;
  std::atomic<bool> ends_ = false;
  std::vector<std::thread> threads_;
};

// Copies between pageable and pinned memory. Once it has made a few large copies, it holds the process's CopyThreads.
class HostCopier {
 public:
  void copy(std::byte* to, std::span<const std::byte> from, CopyFor reader);

 private:
  std::shared_ptr<CopyThreads> threads_;
  size_t copied_alone_ = 0;  // In large copies.
};

}  // namespace litefuse

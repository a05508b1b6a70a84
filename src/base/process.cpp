#include "base/process.h"

#include <atomic>
#include <cstdlib>
#include <utility>

#include "base/os.h"

namespace litefuse {
namespace {

struct Abandoned {
  std::shared_ptr<void> object;
  Abandoned* earlier = nullptr;
};

std::atomic<uint64_t> generation = 0;
std::atomic<uint64_t> forks = 0;
std::atomic<bool> exiting = false;
std::atomic<Abandoned*> abandoned = nullptr;  // No lock, since a fork may have left one held.

void watch_for_forks() {
  [[maybe_unused]] static const bool registered = [] {
    os::on_fork([] { ++forks; }, [] { ++generation; });
    return true;
  }();
}

}  // namespace

uint64_t process_generation() {
  watch_for_forks();
  return generation.load(std::memory_order_relaxed);
}

uint64_t fork_count() {
  watch_for_forks();
  return forks;
}

bool is_exiting() { return exiting; }

void watch_for_exit() {
  static_cast<void>(std::atexit([] { exiting = true; }));
}

void abandon(std::shared_ptr<void> object) {
  auto* latest = new Abandoned{std::move(object)};
  latest->earlier = abandoned.exchange(latest);
}

}  // namespace litefuse

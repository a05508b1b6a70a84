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
std::atomic<bool> exiting = false;
std::atomic<Abandoned*> abandoned = nullptr;  // No lock, since a fork may have left one held.

}  // namespace

uint64_t process_generation() {
  [[maybe_unused]] static const bool registered = [] {
    os::on_fork_in_child([] { ++generation; });
    return true;
  }();
  return generation.load(std::memory_order_relaxed);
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

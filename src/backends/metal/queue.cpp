#include "backends/metal/queue.h"

#include <optional>

namespace litefuse::metal {

Queue::Queue(Object device) : device_(std::move(device)) {
  const AutoreleasePool pool(runtime());
  queue_ = device_.send(kNewQueue);
  if (!queue_) fail("Metal cannot make a command queue");
}

Queue::~Queue() {
  const AutoreleasePool pool(runtime());
  for (const Object& commands : pending_) commands.send(kWaitUntilCompleted);
  pending_.clear();
  queue_ = {};
}

void Queue::commit(Object commands) {
  constexpr size_t kMaxPending = 32;  // Each holds on to its staging memory.
  commands.send(kCommit);
  pending_.push_back(std::move(commands));
  wait_until_pending(kMaxPending);
}

void Queue::wait_until_pending(size_t count) {
  std::optional<std::string> first_error;
  for (; pending_.size() > count; pending_.pop_front()) {
    const Object& commands = pending_.front();
    commands.send(kWaitUntilCompleted);
    if (commands.send(kStatus) != kStatusCompleted && !first_error) first_error = describe_error(commands.send(kError));
  }
  if (first_error) fail("Metal could not finish its work: {}", *first_error);
}

}  // namespace litefuse::metal

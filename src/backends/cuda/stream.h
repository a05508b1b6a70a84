#pragma once

#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cuda/copy_kernel.h"
#include "backends/cuda/driver.h"
#include "device/staging.h"

namespace litefuse::cuda {

// A GPU's primary context, which is the one that other CUDA libraries in the process use too.
struct Context {
  const Driver& driver;
  ContextHandle handle;
};

// Makes a context current for a scope, and then restores the thread's own. A failure shows in the calls in between.
class CurrentContext {
 public:
  explicit CurrentContext(const Context& context)
      : driver_(context.driver), pushed_(driver_.context_push(context.handle) == kSuccess) {}
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    ContextHandle popped = nullptr;
    if (pushed_) driver_.context_pop(&popped);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

// Owns a driver handle. `Release` is the member of Driver that frees it.
template <typename Handle, auto Release>
class Owned {
 public:
  explicit Owned(const Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ == Handle{}) return;
    const CurrentContext current(context_);
    (context_.driver.*Release)(handle_);
  }

  Handle get() const { return handle_; }
  Handle* receive() { return &handle_; }

 private:
  Context context_;
  Handle handle_{};
};

using Event = Owned<EventHandle, &Driver::event_destroy>;

// What goes with one launch of a graph.
struct Transfers {
  std::vector<Copy> uploads;
  std::vector<Copy> downloads;
  Address flags = 0;  // To raise when all has ended; null if the host does not wait for that.

  bool operator==(const Transfers&) const = default;
};

class DeferredGraph {
 public:
  virtual ~DeferredGraph() = default;

  virtual void launch() = 0;
  // Returns how many flags will be raised. Returns nothing, and launches nothing, if it cannot take the transfers in.
  virtual std::optional<int64_t> launch_with(const Transfers& transfers) = 0;
};

// It defers a graph's launch, with the uploads before it and the downloads after it, until other work or a wait
// follows. Then all of them can be one launch.
class Stream final : public Queue {
 public:
  explicit Stream(const Context& context);

  const Context& context() const { return context_; }
  const Driver& driver() const { return context_.driver; }
  StreamHandle handle() const {
    own_used_ = own_used_ || !borrowed_;
    return borrowed_.value_or(stream_.get());
  }
  // The handle, for work that must follow all that was deferred.
  StreamHandle flushed() {
    launch_deferred(0);
    return handle();
  }
  // The host's side is pinned.
  void defer_upload(const Copy& copy);
  void defer_download(const Copy& copy);
  void defer_launch(DeferredGraph& graph);
  void upload(const Copy& copy);
  void download(const Copy& copy);
  // Between these two calls, `handle` is another library's stream. Events keep all work in the order of the calls.
  void borrow(StreamHandle other);
  void give_back() noexcept;
  void copy(Address to, Address from, size_t bytes);
  // For an event that was made with kEventBlockingSync. Later work in the stream goes on.
  void wait_for(EventHandle event) const;
  // Waits before something that queued work may use is freed, and ignores errors.
  void settle() noexcept;

 private:
  // Returns how many of the flags will be raised.
  int64_t launch_deferred(Address flags);
  bool poll_flags(int64_t count, std::chrono::steady_clock::time_point deadline);
  void drain() override;

  Context context_;
  Owned<StreamHandle, &Driver::stream_destroy> stream_;
  Event alarm_;
  Event baton_;  // Marks the end of the work in the stream that was last left.
  std::optional<StreamHandle> borrowed_;
  mutable bool own_used_ = true;              // Since `baton_` was last recorded.
  Owned<void*, &Driver::pinned_free> flags_;  // Words that are zero, except at the end of a wait.
  DeferredGraph* graph_ = nullptr;
  Transfers deferred_;
  Transfers launching_;  // Changes places with `deferred_`, so that a run allocates nothing.
};

}  // namespace litefuse::cuda

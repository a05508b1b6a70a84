#pragma once

#include <optional>
#include <utility>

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

class Stream final : public Queue {
 public:
  explicit Stream(const Context& context);

  const Context& context() const { return context_; }
  const Driver& driver() const { return context_.driver; }
  StreamHandle handle() const {
    own_used_ = own_used_ || !borrowed_;
    return borrowed_.value_or(stream_.get());
  }
  // Between these two calls, `handle` is another library's stream. Events keep all work in the order of the calls.
  void borrow(StreamHandle other);
  void give_back() noexcept;
  void copy(Address to, Address from, size_t bytes);
  // For an event that was made with kEventBlockingSync. Later work in the stream goes on.
  void wait_for(EventHandle event) const;
  // Waits before something that queued work may use is freed, and ignores errors.
  void settle() const noexcept;

 private:
  void drain() override;

  Context context_;
  Owned<StreamHandle, &Driver::stream_destroy> stream_;
  Event alarm_;
  Event baton_;  // Marks the end of the work in the stream that was last left.
  std::optional<StreamHandle> borrowed_;
  mutable bool own_used_ = true;  // Since `baton_` was last recorded.
};

}  // namespace litefuse::cuda

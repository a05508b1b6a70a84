#include "backends/cuda/stream.h"

#include <chrono>

namespace litefuse::cuda {
namespace {

// Waking a thread takes tens of microseconds, which is under 1% of any run that outlasts this.
constexpr std::chrono::milliseconds kSpinTime{5};

}  // namespace

Stream::Stream(const Context& context) : context_(context), stream_(context), alarm_(context), baton_(context) {
  const CurrentContext current(context_);
  driver().check(driver().stream_create(stream_.receive(), kStreamNonBlocking), "create a stream");
  driver().check(driver().event_create(alarm_.receive(), kEventBlockingSync | kEventNoTiming), "create an event");
  driver().check(driver().event_create(baton_.receive(), kEventNoTiming), "create an event");
}

void Stream::borrow(StreamHandle other) {
  const CurrentContext current(context_);
  if (busy()) {
    if (own_used_) driver().check(driver().event_record(baton_.get(), stream_.get()), "record an event");
    driver().check(driver().stream_wait(other, baton_.get(), 0), "order the caller's stream");
  }
  borrowed_ = other;
}

void Stream::give_back() noexcept {
  if (!borrowed_) return;
  const CurrentContext current(context_);
  if (driver().event_record(baton_.get(), *borrowed_) != kSuccess ||
      driver().stream_wait(stream_.get(), baton_.get(), 0) != kSuccess) {
    driver().stream_synchronize(*borrowed_);
  }
  borrowed_.reset();
  own_used_ = false;
}

void Stream::copy(Address to, Address from, size_t bytes) {
  if (bytes == 0) return;
  const CurrentContext current(context_);
  note_submission();  // Like a kernel, it outdates what the host has fetched.
  driver().check(driver().copy(to, from, bytes, handle()), "copy on the device");
}

void Stream::wait_for(EventHandle event) const {
  const CurrentContext current(context_);
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  Result result = driver().event_query(event);
  while (result == kNotReady && std::chrono::steady_clock::now() < deadline) result = driver().event_query(event);
  if (result == kNotReady) result = driver().event_synchronize(event);
  driver().check(result, "finish its work");
}

void Stream::settle() const noexcept {
  if (!busy()) return;
  const CurrentContext current(context_);
  driver().stream_synchronize(handle());
}

void Stream::drain() {
  const CurrentContext current(context_);
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  Result result = driver().stream_query(handle());
  while (result == kNotReady && std::chrono::steady_clock::now() < deadline) result = driver().stream_query(handle());
  if (result == kNotReady) {
    result = driver().event_record(alarm_.get(), handle());
    if (result == kSuccess) result = driver().event_synchronize(alarm_.get());
  }
  driver().check(result, "finish its work");
}

}  // namespace litefuse::cuda

#include "backends/cuda/stream.h"

#include <algorithm>
#include <atomic>

namespace litefuse::cuda {
namespace {

// Waking a thread takes tens of microseconds, which is under 1% of any run that outlasts this.
constexpr std::chrono::milliseconds kSpinTime{5};
// Above this, the copy engine's start hardly counts, and it leaves the multiprocessors to others.
constexpr uint64_t kMaxKernelCopyBytes = uint64_t{4} << 20U;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* on_host(Address address) { return reinterpret_cast<void*>(address); }

}  // namespace

Stream::Stream(const Context& context)
    : context_(context), stream_(context), alarm_(context), baton_(context), flags_(context) {
  const CurrentContext current(context_);
  driver().check(driver().stream_create(stream_.receive(), kStreamNonBlocking), "create a stream");
  driver().check(driver().event_create(alarm_.receive(), kEventBlockingSync | kEventNoTiming), "create an event");
  driver().check(driver().event_create(baton_.receive(), kEventNoTiming), "create an event");
  if (driver().pinned_allocate(flags_.receive(), kMaxCopyWorkgroups * sizeof(uint32_t)) == kSuccess)
    std::fill_n(static_cast<uint32_t*>(flags_.get()), kMaxCopyWorkgroups, 0);
}

void Stream::upload(const Copy& copy) {
  const CurrentContext current(context_);
  driver().check(driver().upload(copy.to, on_host(copy.from), copy.bytes, flushed()), "copy to the device");
}

void Stream::download(const Copy& copy) {
  const CurrentContext current(context_);
  driver().check(driver().download(on_host(copy.to), copy.from, copy.bytes, flushed()), "copy from the device");
}

void Stream::defer_upload(const Copy& copy) {
  if (borrowed_ || copy.bytes > kMaxKernelCopyBytes) return upload(copy);
  if (graph_ != nullptr || deferred_.uploads.size() == kMaxCopies) launch_deferred(0);
  deferred_.uploads.push_back(copy);
}

void Stream::defer_download(const Copy& copy) {
  if (graph_ == nullptr || copy.bytes > kMaxKernelCopyBytes || deferred_.downloads.size() == kMaxCopies)
    return download(copy);
  deferred_.downloads.push_back(copy);
}

void Stream::defer_launch(DeferredGraph& graph) {
  if (graph_ != nullptr) launch_deferred(0);
  note_submission();
  graph_ = &graph;
  if (borrowed_) launch_deferred(0);
}

int64_t Stream::launch_deferred(Address flags) {
  if (graph_ == nullptr && deferred_.uploads.empty()) return 0;
  DeferredGraph* graph = std::exchange(graph_, nullptr);
  std::swap(deferred_, launching_);
  deferred_.uploads.clear();
  deferred_.downloads.clear();
  launching_.flags = flags;
  const CurrentContext current(context_);
  if (graph != nullptr && launching_ != Transfers{}) {
    if (const std::optional<int64_t> raised = graph->launch_with(launching_)) return *raised;
  }
  for (const Copy& copy : launching_.uploads) upload(copy);
  if (graph != nullptr) graph->launch();
  for (const Copy& copy : launching_.downloads) download(copy);
  return 0;
}

void Stream::borrow(StreamHandle other) {
  launch_deferred(0);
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
  driver().check(driver().copy(to, from, bytes, flushed()), "copy on the device");
}

void Stream::wait_for(EventHandle event) const {
  const CurrentContext current(context_);
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  Result result = driver().event_query(event);
  while (result == kNotReady && std::chrono::steady_clock::now() < deadline) result = driver().event_query(event);
  if (result == kNotReady) result = driver().event_synchronize(event);
  driver().check(result, "finish its work");
}

void Stream::settle() noexcept {
  if (!busy()) return;
  const CurrentContext current(context_);
  try {
    launch_deferred(0);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed launch is no work to wait for.
  }
  driver().stream_synchronize(handle());
}

bool Stream::poll_flags(int64_t count, std::chrono::steady_clock::time_point deadline) {
  const volatile uint32_t* flags = static_cast<uint32_t*>(flags_.get());
  for (int64_t raised = 0, polls = 1; raised < count; ++polls) {
    if (flags[raised] != 0) {
      ++raised;
    } else if (polls % 1024 == 0 && std::chrono::steady_clock::now() > deadline) {
      return false;
    }
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

void Stream::drain() {
  const CurrentContext current(context_);
  const int64_t flags = launch_deferred(reinterpret_cast<Address>(flags_.get()));
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  // On Windows, the driver may hold work back until it is asked about it. A kernel that faults raises no flag.
  Result result = driver().stream_query(handle());
  if (result == kNotReady && flags > 0 && poll_flags(flags, deadline)) result = kSuccess;
  while (result == kNotReady && std::chrono::steady_clock::now() < deadline) result = driver().stream_query(handle());
  if (result == kNotReady) {
    result = driver().event_record(alarm_.get(), handle());
    if (result == kSuccess) result = driver().event_synchronize(alarm_.get());
  }
  std::fill_n(static_cast<uint32_t*>(flags_.get()), flags, 0);
  driver().check(result, "finish its work");
}

}  // namespace litefuse::cuda

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "backends/webgpu/api.h"

// WebGPU reports errors and results through callbacks. These turn them into exceptions and waits.
namespace litefuse::webgpu {

// The outcome of an asynchronous call. Its callback may run on any thread that polls, and after its caller has gone.
struct Request {
  std::atomic<bool> has_ended = false;
  bool succeeded = false;
  std::string message;
  void* result = nullptr;

  // The callback's `userdata1`, which keeps the request alive until `end` gets it back.
  static void* share(const std::shared_ptr<Request>& request);
  static void end(void* shared, bool succeeded, WGPUStringView message, void* result = nullptr);

  // Polls until it has ended. A CPU device needs the core, so a wait for it sleeps between polls.
  void wait(bool spins) const;
};

// An open WebGPU device. It is never closed.
struct Context {
  WGPUDevice device = nullptr;
  WGPUQueue queue = nullptr;
  bool is_cpu = false;

  // The device is unusable from then on.
  void lose(const std::string& reason);
  bool is_lost() const { return is_lost_; }
  void check() const;
  // Returns when all that was submitted has ended.
  void wait() const;

 private:
  std::atomic<bool> is_lost_ = false;
  mutable std::mutex mutex_;
  std::string reason_;
};

// Surrounds calls on a device: it holds the library's lock, and takes the errors that they raise on this thread.
class Calls {
 public:
  explicit Calls(const Context& context);
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  ~Calls();

  // Throws a RunError if there was one. It must come before a submission, as wgpu-native aborts on invalid commands.
  void check(std::string_view doing) const;
  bool is_internal_error() const { return type_ == WGPUErrorType_Internal; }

  // For a device descriptor, with the Context as `userdata1`.
  static void on_error(const WGPUDevice* device, WGPUErrorType type, WGPUStringView message, void* context, void*);

 private:
  const Context& context_;
  std::unique_lock<std::recursive_mutex> lock_;
  Calls* outer_;
  WGPUErrorType type_ = WGPUErrorType_NoError;
  std::string message_;
};

}  // namespace litefuse::webgpu

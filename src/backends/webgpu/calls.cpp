#include "backends/webgpu/calls.h"

#include <chrono>
#include <thread>
#include <utility>

#include "base/error.h"

namespace litefuse::webgpu {
namespace {

thread_local Calls* current_calls = nullptr;

}  // namespace

void* Request::share(const std::shared_ptr<Request>& request) { return new std::shared_ptr<Request>(request); }

void Request::end(void* shared, bool succeeded, WGPUStringView message, void* result) {
  const std::unique_ptr<std::shared_ptr<Request>> owner(static_cast<std::shared_ptr<Request>*>(shared));
  Request& request = **owner;
  request.succeeded = succeeded;
  request.message = text_of(message);
  request.result = result;
  request.has_ended = true;
}

// The shortest sleep is as long as a small model's run, so it begins only when it adds little.
void Request::wait(bool spins) const {
  using namespace std::chrono_literals;
  const auto spin_until = std::chrono::steady_clock::now() + (spins ? 20ms : 0ms);
  while (!has_ended) {
    {
      const auto lock = lock_library();
      wgpu().InstanceProcessEvents(wgpu().instance);
    }
    if (!has_ended && std::chrono::steady_clock::now() > spin_until) std::this_thread::sleep_for(100us);
  }
}

void Context::lose(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!is_lost_.exchange(true)) reason_ = reason;
}

void Context::check() const {
  if (!is_lost_) return;
  const std::scoped_lock lock(mutex_);
  fail("the WebGPU device was lost: {}", reason_);
}

void Context::wait() const {
  const auto request = std::make_shared<Request>();
  const auto on_done = [](WGPUQueueWorkDoneStatus status, WGPUStringView message, void* shared, void*) {
    Request::end(shared, status == WGPUQueueWorkDoneStatus_Success, message);
  };
  {
    const Calls calls(*this);
    wgpu().QueueOnSubmittedWorkDone(queue,
                                    {nullptr, WGPUCallbackMode_AllowProcessEvents, on_done, Request::share(request)});
  }
  request->wait(!is_cpu);
  check();
  if (!request->succeeded) fail("WebGPU's queue failed: {}", request->message);
}

Calls::Calls(const Context& context) : context_(context), lock_(lock_library()), outer_(current_calls) {
  context.check();
  current_calls = this;
}

Calls::~Calls() { current_calls = outer_; }

void Calls::check(std::string_view doing) const {
  context_.check();
  if (type_ != WGPUErrorType_NoError) fail("WebGPU cannot {}: {}", doing, message_);
}

// wgpu-native and Dawn report an error from within the call that caused it. Error scopes would not serve: wgpu-native
// keeps one stack of them for all threads. After an error from elsewhere, no result can be trusted.
void Calls::on_error(const WGPUDevice* /*device*/, WGPUErrorType type, WGPUStringView message, void* context, void*) {
  if (current_calls == nullptr) return static_cast<Context*>(context)->lose(text_of(message));
  if (current_calls->type_ != WGPUErrorType_NoError) return;
  current_calls->type_ = type;
  current_calls->message_ = text_of(message);
}

}  // namespace litefuse::webgpu

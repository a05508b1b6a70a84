#include "backends/webgpu/adapter.h"

#include <wgpu.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "target/webgpu.h"

namespace litefuse::webgpu {
namespace {

// Null if there is no such adapter.
Owned<WGPUAdapter> request_adapter(const WGPURequestAdapterOptions& options) {
  const auto request = std::make_shared<Request>();
  const auto on_end = [](WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message, void* shared,
                         void*) { Request::end(shared, status == WGPURequestAdapterStatus_Success, message, adapter); };
  const auto lock = lock_library();
  wgpu().InstanceRequestAdapter(wgpu().instance, &options,
                                {nullptr, WGPUCallbackMode_AllowProcessEvents, on_end, Request::share(request)});
  request->wait(false);
  return Owned(request->succeeded ? static_cast<WGPUAdapter>(request->result) : nullptr);
}

void raise_limits(WGPUAdapter adapter, WGPULimits& limits, WebGpuFacts& facts) {
  WGPULimits most = WGPU_LIMITS_INIT;
  if (wgpu().AdapterGetLimits(adapter, &most) != WGPUStatus_Success) return;
  limits.maxComputeInvocationsPerWorkgroup = most.maxComputeInvocationsPerWorkgroup;
  limits.maxComputeWorkgroupSizeX = most.maxComputeWorkgroupSizeX;
  limits.maxComputeWorkgroupStorageSize = most.maxComputeWorkgroupStorageSize;
  limits.maxStorageBuffersPerShaderStage = most.maxStorageBuffersPerShaderStage;
  limits.maxStorageBufferBindingSize = most.maxStorageBufferBindingSize;
  limits.maxBufferSize = most.maxBufferSize;
  facts.max_workgroup_threads = std::min(most.maxComputeInvocationsPerWorkgroup, most.maxComputeWorkgroupSizeX);
  facts.max_shared_bytes = most.maxComputeWorkgroupStorageSize;
  facts.max_buffers = most.maxStorageBuffersPerShaderStage;
  facts.max_binding_bytes = static_cast<int64_t>(std::min(most.maxStorageBufferBindingSize, most.maxBufferSize));
}

}  // namespace

Adapter::Adapter(WGPURequestAdapterOptions options, Owned<WGPUAdapter> adapter, const Extras& extras)
    : options_(options), adapter_(std::move(adapter)) {
  const auto lock = lock_library();
  WGPUAdapterInfo info{};
  if (wgpu().AdapterGetInfo(adapter_.get(), &info) != WGPUStatus_Success) fail("a WebGPU adapter does not answer");
  WebGpuFacts facts{.name = text_of(info.device),
                    .vendor = text_of(info.vendor),
                    .is_cpu = info.adapterType == WGPUAdapterType_CPU,
                    .is_discrete = info.adapterType == WGPUAdapterType_DiscreteGPU};
  const auto enable = [&](WGPUFeatureName feature) {
    if (wgpu().AdapterHasFeature(adapter_.get(), feature) == 0) return false;
    features_.push_back(feature);
    return true;
  };
  facts.has_f16 = extras.f16 && enable(WGPUFeatureName_ShaderF16);
  const WGPUFeatureName subgroups =
      wgpu().is_wgpu_native ? static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup) : WGPUFeatureName_Subgroups;
  if (extras.subgroups && enable(subgroups)) {
    // wgpu-native gives no sizes, which leaves all that WebGPU allows.
    facts.min_subgroup_size = info.subgroupMinSize > 0 ? static_cast<int>(info.subgroupMinSize) : 4;
    facts.max_subgroup_size = info.subgroupMaxSize > 0 ? static_cast<int>(info.subgroupMaxSize) : 128;
  }
  if (extras.limits) raise_limits(adapter_.get(), limits_, facts);
  target_ = describe_webgpu(facts);
  computes_ = info.backendType != WGPUBackendType_Null;
  driver_ = fmt::format("{}; API {}; {}; {}", wgpu().is_wgpu_native ? "wgpu-native" : "WebGPU",
                        static_cast<int>(info.backendType), facts.name, text_of(info.description));
  wgpu().AdapterInfoFreeMembers(info);
}

const Context& Adapter::context() {
  const std::scoped_lock opening(opening_);
  if (context_ != nullptr && !context_->is_lost()) return *context_;
  const auto lock = lock_library();
  const Owned<WGPUAdapter> adapter = adapter_ ? std::move(adapter_) : request_adapter(options_);
  if (!adapter) fail("{} is no longer there", target_.name);
  context_ = new Context;
  context_->is_cpu = target_.is_cpu;

  const auto on_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message, void* context, void*) {
    static_cast<Context*>(context)->lose(text_of(message));
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features_.size(),
      .requiredFeatures = features_.data(),
      .requiredLimits = &limits_,
      .deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, context_},
      .uncapturedErrorCallbackInfo = {nullptr, Calls::on_error, context_}};
  const auto request = std::make_shared<Request>();
  const auto on_end = [](WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message, void* shared,
                         void*) { Request::end(shared, status == WGPURequestDeviceStatus_Success, message, device); };
  wgpu().AdapterRequestDevice(adapter.get(), &descriptor,
                              {nullptr, WGPUCallbackMode_AllowProcessEvents, on_end, Request::share(request)});
  request->wait(false);
  if (!request->succeeded) {
    context_->lose(request->message);
    fail("WebGPU cannot open {}: {}", target_.name, request->message);
  }
  context_->device = static_cast<WGPUDevice>(request->result);
  context_->queue = wgpu().DeviceGetQueue(context_->device);
  return *context_;
}

// The standard has no list of adapters, only these three ways to ask for one.
std::vector<std::shared_ptr<Adapter>> find_adapters(const Extras& extras) {
  constexpr auto kWishes = std::to_array<WGPURequestAdapterOptions>({
      {.powerPreference = WGPUPowerPreference_HighPerformance},
      {.powerPreference = WGPUPowerPreference_LowPower},
      {.forceFallbackAdapter = 1},
  });
  std::vector<std::shared_ptr<Adapter>> adapters;
  for (const WGPURequestAdapterOptions& wish : kWishes) {
    Owned<WGPUAdapter> found = request_adapter(wish);
    if (!found) continue;
    auto adapter = std::make_shared<Adapter>(wish, std::move(found), extras);
    const auto is_same = [&](const auto& other) { return other->target().name == adapter->target().name; };
    // Dawn's last resort is a back end that takes every call and computes nothing.
    if (adapter->computes() && std::ranges::none_of(adapters, is_same)) adapters.push_back(std::move(adapter));
  }
  if (adapters.empty()) fail("the WebGPU library finds no adapter");
  return adapters;
}

}  // namespace litefuse::webgpu

#pragma once

#include <webgpu.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

// The standard C API of WebGPU, from a library that is loaded at run time: wgpu-native, or any other, such as Dawn.
namespace litefuse::webgpu {

// clang-format off
#define LITEFUSE_WEBGPU_OBJECTS(X) \
  X(Adapter) X(BindGroup) X(BindGroupLayout) X(Buffer) X(CommandBuffer) X(CommandEncoder) X(ComputePassEncoder) \
  X(ComputePipeline) X(PipelineLayout) X(ShaderModule)
// clang-format on

// HasInstanceFeature is never called. Libraries that lack it were built with other layouts of the structures.
// clang-format off
#define LITEFUSE_WEBGPU_FUNCTIONS(X) \
  X(HasInstanceFeature) X(CreateInstance) X(InstanceProcessEvents) X(InstanceRequestAdapter) X(AdapterGetInfo) \
  X(AdapterInfoFreeMembers) X(AdapterGetLimits) X(AdapterHasFeature) X(AdapterRequestDevice) X(DeviceGetQueue) \
  X(DeviceCreateBuffer) X(DeviceCreateShaderModule) X(DeviceCreateBindGroupLayout) X(DeviceCreatePipelineLayout) \
  X(DeviceCreateComputePipeline) X(DeviceCreateBindGroup) X(DeviceCreateCommandEncoder) X(BufferMapAsync) \
  X(BufferGetConstMappedRange) X(BufferUnmap) X(CommandEncoderBeginComputePass) X(CommandEncoderCopyBufferToBuffer) \
  X(CommandEncoderFinish) X(ComputePassEncoderSetPipeline) X(ComputePassEncoderSetBindGroup) \
  X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd) X(QueueSubmit) X(QueueWriteBuffer) \
  X(QueueOnSubmittedWorkDone)
// clang-format on

struct Api {
  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define LITEFUSE_DECLARE(name) decltype(&wgpu##name) name = nullptr;
#define LITEFUSE_DECLARE_RELEASE(type) LITEFUSE_DECLARE(type##Release)
  LITEFUSE_WEBGPU_FUNCTIONS(LITEFUSE_DECLARE)
  LITEFUSE_WEBGPU_OBJECTS(LITEFUSE_DECLARE_RELEASE)
#undef LITEFUSE_DECLARE_RELEASE
#undef LITEFUSE_DECLARE
  // NOLINTEND(bugprone-macro-parentheses)

  WGPUInstance instance = nullptr;
  bool is_wgpu_native = false;
};

// Loads the library on first use, or throws a RunError.
const Api& wgpu();

// Held during every call. The standard promises no safety for threads; wgpu-native has its own, and so is not locked.
std::unique_lock<std::recursive_mutex> lock_library();

#define LITEFUSE_DEFINE_RELEASE(type) \
  inline void release(WGPU##type object) { wgpu().type##Release(object); }
LITEFUSE_WEBGPU_OBJECTS(LITEFUSE_DEFINE_RELEASE)
#undef LITEFUSE_DEFINE_RELEASE

// Owns one reference.
template <typename Handle>
class Owned {
 public:
  explicit Owned(Handle handle = nullptr) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {  // NOLINT(bugprone-exception-escape): the library that made the handle is loaded.
    if (handle_ == nullptr) return;
    const auto lock = lock_library();
    release(handle_);
  }

  Handle get() const { return handle_; }
  explicit operator bool() const { return handle_ != nullptr; }

 private:
  Handle handle_;
};

inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }

inline std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return "";
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

}  // namespace litefuse::webgpu

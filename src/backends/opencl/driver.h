#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

// The part of OpenCL 1.2 that litefuse uses, so that building needs no SDK.
// tests/backends/declarations_test.cpp holds it against the real headers.
namespace litefuse::opencl {

using Status = int32_t;
using PlatformHandle = struct OpaquePlatform*;
using DeviceHandle = struct OpaqueDevice*;
using ContextHandle = struct OpaqueContext*;
using QueueHandle = struct OpaqueQueue*;
using MemoryHandle = struct OpaqueMemory*;
using ProgramHandle = struct OpaqueProgram*;
using KernelHandle = struct OpaqueKernel*;
using EventHandle = struct OpaqueEvent*;

constexpr Status kSuccess = 0;

constexpr uint64_t kTypeCpu = 2;
constexpr uint64_t kTypeGpu = 4;
constexpr uint64_t kTypeAccelerator = 8;

constexpr uint32_t kPlatformVersion = 0x0901;
constexpr uint32_t kDeviceType = 0x1000;
constexpr uint32_t kDeviceComputeUnits = 0x1002;
constexpr uint32_t kDeviceMaxGroupSize = 0x1004;
constexpr uint32_t kDeviceMaxItemSizes = 0x1005;
constexpr uint32_t kDeviceMaxAllocation = 0x1010;
constexpr uint32_t kDeviceFloatConfig = 0x101B;
constexpr uint32_t kDeviceLocalMemory = 0x1023;
constexpr uint32_t kDeviceAvailable = 0x1027;
constexpr uint32_t kDeviceHasCompiler = 0x1028;
constexpr uint32_t kDeviceName = 0x102B;
constexpr uint32_t kDriverVersion = 0x102D;
constexpr uint32_t kDeviceVersion = 0x102F;
constexpr uint32_t kDeviceMaxReadImages = 0x100E;
constexpr uint32_t kDeviceMaxWrittenImages = 0x100F;
constexpr uint32_t kDeviceMaxParameterBytes = 0x1017;
constexpr uint32_t kDeviceProfile = 0x102E;
constexpr uint32_t kDeviceSharesHostMemory = 0x1035;
constexpr uint32_t kDeviceMaxImageWidth = 0x1011;
constexpr uint32_t kDeviceMaxImageHeight = 0x1012;
constexpr uint32_t kDeviceMaxVolumeWidth = 0x1013;
constexpr uint32_t kDeviceMaxVolumeHeight = 0x1014;
constexpr uint32_t kDeviceMaxVolumeDepth = 0x1015;
constexpr uint32_t kDeviceHasImages = 0x1016;
constexpr uint32_t kDeviceMaxConstantBuffer = 0x1020;
constexpr uint32_t kDeviceVendor = 0x102C;
constexpr uint32_t kDeviceExtensions = 0x1030;
constexpr uint32_t kDeviceMaxImageBuffer = 0x1040;
constexpr uint32_t kDeviceMaxImageLayers = 0x1041;
constexpr uint32_t kChannelsRgba = 0x10B5;
constexpr uint32_t kChannelHalf = 0x10DD;
constexpr uint32_t kChannelFloat = 0x10DE;
constexpr uint32_t kImage2d = 0x10F1;
constexpr uint32_t kImage3d = 0x10F2;
constexpr uint32_t kImage2dArray = 0x10F3;
constexpr uint32_t kImageOfBuffer = 0x10F6;
constexpr uint32_t kContextPlatform = 0x1084;
constexpr uint32_t kProgramBinarySizes = 0x1165;
constexpr uint32_t kProgramBinaries = 0x1166;
constexpr uint32_t kProgramBuildLog = 0x1183;
constexpr uint32_t kKernelMaxGroupSize = 0x11B0;
constexpr uint32_t kProfilingStart = 0x1282;
constexpr uint32_t kProfilingEnd = 0x1283;

constexpr uint64_t kFloatExactDivision = 128;
constexpr uint64_t kQueueProfiling = 2;
constexpr uint64_t kMemoryReadWrite = 1;
constexpr uint64_t kMemoryOnHost = 16;
constexpr uint64_t kMapReadWrite = 3;

struct TexelFormat {
  uint32_t channels = 0;
  uint32_t channel_type = 0;
};

struct ImageDescription {
  uint32_t type = 0;
  size_t width = 0;
  size_t height = 0;
  size_t depth = 0;
  size_t layers = 0;
  size_t row_pitch = 0;
  size_t plane_pitch = 0;
  uint32_t mip_levels = 0;
  uint32_t samples = 0;
  MemoryHandle buffer = nullptr;
};

// X(member, symbol, result, parameters...)
// clang-format off
#define LITEFUSE_OPENCL_FUNCTIONS(X)                                                                                   \
  X(platforms, clGetPlatformIDs, Status, uint32_t, PlatformHandle*, uint32_t*)                                         \
  X(platform_info, clGetPlatformInfo, Status, PlatformHandle, uint32_t, size_t, void*, size_t*)                        \
  X(devices, clGetDeviceIDs, Status, PlatformHandle, uint64_t, uint32_t, DeviceHandle*, uint32_t*)                     \
  X(device_info, clGetDeviceInfo, Status, DeviceHandle, uint32_t, size_t, void*, size_t*)                              \
  X(context_create, clCreateContext, ContextHandle, const intptr_t*, uint32_t, const DeviceHandle*, void*, void*,      \
    Status*)                                                                                                           \
  X(queue_create, clCreateCommandQueue, QueueHandle, ContextHandle, DeviceHandle, uint64_t, Status*)                   \
  X(queue_release, clReleaseCommandQueue, Status, QueueHandle)                                                         \
  X(flush, clFlush, Status, QueueHandle)                                                                               \
  X(finish, clFinish, Status, QueueHandle)                                                                             \
  X(memory_create, clCreateBuffer, MemoryHandle, ContextHandle, uint64_t, size_t, void*, Status*)                      \
  X(image_create, clCreateImage, MemoryHandle, ContextHandle, uint64_t, const TexelFormat*, const ImageDescription*,   \
    void*, Status*)                                                                                                    \
  X(image_upload, clEnqueueWriteImage, Status, QueueHandle, MemoryHandle, uint32_t, const size_t*, const size_t*,      \
    size_t, size_t, const void*, uint32_t, const EventHandle*, EventHandle*)                                           \
  X(image_download, clEnqueueReadImage, Status, QueueHandle, MemoryHandle, uint32_t, const size_t*, const size_t*,     \
    size_t, size_t, void*, uint32_t, const EventHandle*, EventHandle*)                                                 \
  X(memory_release, clReleaseMemObject, Status, MemoryHandle)                                                          \
  X(map, clEnqueueMapBuffer, void*, QueueHandle, MemoryHandle, uint32_t, uint64_t, size_t, size_t, uint32_t,           \
    const EventHandle*, EventHandle*, Status*)                                                                         \
  X(unmap, clEnqueueUnmapMemObject, Status, QueueHandle, MemoryHandle, void*, uint32_t, const EventHandle*,            \
    EventHandle*)                                                                                                      \
  X(copy, clEnqueueCopyBuffer, Status, QueueHandle, MemoryHandle, MemoryHandle, size_t, size_t, size_t, uint32_t, \
    const EventHandle*, EventHandle*) \
  X(upload, clEnqueueWriteBuffer, Status, QueueHandle, MemoryHandle, uint32_t, size_t, size_t, const void*, uint32_t,  \
    const EventHandle*, EventHandle*)                                                                                  \
  X(download, clEnqueueReadBuffer, Status, QueueHandle, MemoryHandle, uint32_t, size_t, size_t, void*, uint32_t,       \
    const EventHandle*, EventHandle*)                                                                                  \
  X(program_from_source, clCreateProgramWithSource, ProgramHandle, ContextHandle, uint32_t, const char**,              \
    const size_t*, Status*)                                                                                            \
  X(program_from_binary, clCreateProgramWithBinary, ProgramHandle, ContextHandle, uint32_t, const DeviceHandle*,       \
    const size_t*, const unsigned char**, Status*, Status*)                                                            \
  X(program_build, clBuildProgram, Status, ProgramHandle, uint32_t, const DeviceHandle*, const char*, void*, void*)    \
  X(program_build_info, clGetProgramBuildInfo, Status, ProgramHandle, DeviceHandle, uint32_t, size_t, void*, size_t*)  \
  X(program_info, clGetProgramInfo, Status, ProgramHandle, uint32_t, size_t, void*, size_t*)                           \
  X(program_release, clReleaseProgram, Status, ProgramHandle)                                                          \
  X(kernel_group_info, clGetKernelWorkGroupInfo, Status, KernelHandle, DeviceHandle, uint32_t, size_t, void*, size_t*) \
  X(kernel_create, clCreateKernel, KernelHandle, ProgramHandle, const char*, Status*)                                  \
  X(kernel_set_argument, clSetKernelArg, Status, KernelHandle, uint32_t, size_t, const void*)                          \
  X(kernel_release, clReleaseKernel, Status, KernelHandle)                                                             \
  X(launch, clEnqueueNDRangeKernel, Status, QueueHandle, KernelHandle, uint32_t, const size_t*, const size_t*,         \
    const size_t*, uint32_t, const EventHandle*, EventHandle*)                                                         \
  X(event_time, clGetEventProfilingInfo, Status, EventHandle, uint32_t, size_t, void*, size_t*)                        \
  X(event_release, clReleaseEvent, Status, EventHandle)
// clang-format on

struct Driver {
#define LITEFUSE_MEMBER(member, symbol, result, ...) result (*member)(__VA_ARGS__) = nullptr;
  LITEFUSE_OPENCL_FUNCTIONS(LITEFUSE_MEMBER)
#undef LITEFUSE_MEMBER
};

// The system's OpenCL loader. Throws a RunError if there is none.
const Driver& driver();

// Throws a RunError that says "OpenCL could not `action`" and why.
[[noreturn]] void raise(Status status, const std::string& action);

inline void check(Status status, const char* action) {
  if (status != kSuccess) raise(status, action);
}

// For the functions that give their status through the last parameter.
template <typename Create, typename... Args>
auto create(const char* action, Create function, Args... arguments) {
  Status status = kSuccess;
  auto* handle = function(arguments..., &status);
  check(status, action);
  return handle;
}

// For the queries that give text: `leading` are the parameters before the size.
template <typename Query, typename... Args>
std::string query_text(Query function, Args... leading) {
  size_t size = 0;
  check(function(leading..., 0, nullptr, &size), "answer a query");
  std::string text(size + 1, '\0');
  check(function(leading..., size, text.data(), nullptr), "answer a query");
  return text.substr(0, text.find('\0'));
}

struct Release {
  void operator()(QueueHandle handle) const { driver().queue_release(handle); }
  void operator()(MemoryHandle handle) const { driver().memory_release(handle); }
  void operator()(ProgramHandle handle) const { driver().program_release(handle); }
  void operator()(KernelHandle handle) const { driver().kernel_release(handle); }
  void operator()(EventHandle handle) const { driver().event_release(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace litefuse::opencl

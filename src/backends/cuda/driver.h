#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

// The part of CUDA's driver API that litefuse uses, so that building needs no toolkit.
// tests/backends/declarations_test.cpp holds it against the real headers.
namespace litefuse::cuda {

using Result = int;
using Address = uint64_t;
using ContextHandle = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using NodeHandle = struct OpaqueNode*;
using GraphExecHandle = struct OpaqueGraphExec*;

constexpr Result kSuccess = 0;
constexpr Result kNotReady = 600;

constexpr int kMaxThreadsPerBlock = 1;
constexpr int kMultiprocessorCount = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kSharedPerMultiprocessor = 81;
constexpr int kSameAddressForPinnedPages = 91;
constexpr int kSharedPerBlockOptIn = 97;

constexpr int kFunctionMaxDynamicShared = 8;
constexpr int kFunctionSharedCarveOut = 9;
constexpr int kCarveOutMaxShared = 100;

constexpr unsigned kPinForKernels = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventBlockingSync = 1;
constexpr unsigned kEventNoTiming = 2;

constexpr uint8_t kPortProgrammatic = 1;
constexpr uint8_t kEdgeProgrammatic = 1;

struct KernelNodeParams {
  FunctionHandle function = nullptr;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  void* kernel = nullptr;
  ContextHandle context = nullptr;
};

struct alignas(64) EncodedTensorMap {
  std::array<uint64_t, 16> words{};
};
constexpr int kTensorMapFloat16 = 6;
constexpr int kTensorMapFloat32 = 7;
constexpr int kTensorMapSwizzle128 = 3;
constexpr int kTensorMapPromote128 = 2;

struct EdgeData {
  uint8_t from_port = 0;
  uint8_t to_port = 0;
  uint8_t type = 0;
  std::array<uint8_t, 5> reserved{};
};

// X(member, symbol, parameters...). All return a Result, and every driver from CUDA 12.0 on has them.
// clang-format off
#define LITEFUSE_CUDA_FUNCTIONS(X)                                                                                  \
  X(init, cuInit, unsigned)                                                                                         \
  X(version, cuDriverGetVersion, int*)                                                                              \
  X(error_string, cuGetErrorString, Result, const char**)                                                           \
  X(device_count, cuDeviceGetCount, int*)                                                                           \
  X(device_get, cuDeviceGet, int*, int)                                                                             \
  X(device_name, cuDeviceGetName, char*, int, int)                                                                  \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                                         \
  X(device_memory, cuDeviceTotalMem_v2, size_t*, int)                                                               \
  X(context_retain, cuDevicePrimaryCtxRetain, ContextHandle*, int)                                                  \
  X(context_push, cuCtxPushCurrent_v2, ContextHandle)                                                               \
  X(context_pop, cuCtxPopCurrent_v2, ContextHandle*)                                                                \
  X(context_synchronize, cuCtxSynchronize, void)                                                                    \
  X(stream_create, cuStreamCreate, StreamHandle*, unsigned)                                                         \
  X(stream_destroy, cuStreamDestroy_v2, StreamHandle)                                                               \
  X(stream_query, cuStreamQuery, StreamHandle)                                                                      \
  X(stream_synchronize, cuStreamSynchronize, StreamHandle)                                                          \
  X(stream_wait, cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                                            \
  X(event_create, cuEventCreate, EventHandle*, unsigned)                                                            \
  X(event_destroy, cuEventDestroy_v2, EventHandle)                                                                  \
  X(event_record, cuEventRecord, EventHandle, StreamHandle)                                                         \
  X(event_query, cuEventQuery, EventHandle)                                                                         \
  X(event_synchronize, cuEventSynchronize, EventHandle)                                                             \
  X(event_elapsed, cuEventElapsedTime, float*, EventHandle, EventHandle)                                            \
  X(memory_allocate, cuMemAlloc_v2, Address*, size_t)                                                               \
  X(memory_free, cuMemFree_v2, Address)                                                                             \
  X(pinned_allocate, cuMemAllocHost_v2, void**, size_t)                                                             \
  X(pinned_free, cuMemFreeHost, void*)                                                                              \
  X(pin, cuMemHostRegister_v2, void*, size_t, unsigned)                                                             \
  X(unpin, cuMemHostUnregister, void*)                                                                              \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, StreamHandle)                                       \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, StreamHandle)                                           \
  X(copy, cuMemcpyDtoDAsync_v2, Address, Address, size_t, StreamHandle)                                             \
  X(module_load, cuModuleLoadData, ModuleHandle*, const void*)                                                      \
  X(module_unload, cuModuleUnload, ModuleHandle)                                                                    \
  X(module_function, cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                               \
  X(function_set, cuFuncSetAttribute, FunctionHandle, int, int)                                                     \
  X(tensor_map_encode, cuTensorMapEncodeTiled, EncodedTensorMap*, int, uint32_t, void*, const uint64_t*, const uint64_t*, \
    const uint32_t*, const uint32_t*, int, int, int, int)                                                           \
  X(graph_create, cuGraphCreate, GraphHandle*, unsigned)                                                            \
  X(graph_destroy, cuGraphDestroy, GraphHandle)                                                                     \
  X(graph_add_kernel, cuGraphAddKernelNode_v2, NodeHandle*, GraphHandle, const NodeHandle*, size_t,                 \
    const KernelNodeParams*)                                                                                        \
  X(graph_instantiate, cuGraphInstantiateWithFlags, GraphExecHandle*, GraphHandle, uint64_t)                        \
  X(graph_upload, cuGraphUpload, GraphExecHandle, StreamHandle)                                                     \
  X(graph_launch, cuGraphLaunch, GraphExecHandle, StreamHandle)                                                     \
  X(graph_exec_destroy, cuGraphExecDestroy, GraphExecHandle)

// Null before CUDA 12.3.
#define LITEFUSE_CUDA_OPTIONAL_FUNCTIONS(X)                                                                         \
  X(graph_add_edges, cuGraphAddDependencies_v2, GraphHandle, const NodeHandle*, const NodeHandle*, const EdgeData*, \
    size_t)
// clang-format on

struct Driver {
#define LITEFUSE_MEMBER(member, symbol, ...) Result (*member)(__VA_ARGS__) = nullptr;
  LITEFUSE_CUDA_FUNCTIONS(LITEFUSE_MEMBER)
  LITEFUSE_CUDA_OPTIONAL_FUNCTIONS(LITEFUSE_MEMBER)
#undef LITEFUSE_MEMBER

  // Throws a RunError that says "CUDA could not `action`" and why.
  void check(Result result, const char* action) const {
    if (result != kSuccess) raise(result, action);
  }
  [[noreturn]] void raise(Result result, const std::string& action) const;
};

// Throws a RunError if the library is missing or too old.
Driver load_driver(const std::string& library);

}  // namespace litefuse::cuda

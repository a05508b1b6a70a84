// Holds litefuse's own declarations of CUDA against NVIDIA's headers, where those are installed.
#include <gtest/gtest.h>

#include <type_traits>

#include "backends/cuda/compiler.h"
#include "backends/cuda/driver.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#endif

namespace litefuse {
namespace {

template <typename T>
constexpr bool kIsNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// Whether a value of our type may stand for one of theirs. Structs are compared field by field below.
template <typename Ours, typename Theirs>
constexpr bool interchangeable() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using A = std::remove_pointer_t<Ours>;
    using B = std::remove_pointer_t<Theirs>;
    return std::is_const_v<A> == std::is_const_v<B> &&
           interchangeable<std::remove_const_t<A>, std::remove_const_t<B>>();
  } else if constexpr (kIsNumber<Ours> && kIsNumber<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  } else if constexpr (std::is_void_v<Ours>) {
    return std::is_void_v<Theirs> || std::is_function_v<Theirs>;
  } else {
    return std::is_class_v<Ours> && std::is_class_v<Theirs>;
  }
}

template <typename Ours, typename Theirs>
constexpr bool kSameSignature = false;
template <typename R, typename... A, typename S, typename... B>
constexpr bool kSameSignature<R (*)(A...), S (*)(B...)> = interchangeable<R, S>() && (interchangeable<A, B>() && ...);

static_assert(!kSameSignature<int (*)(int*), int (*)(size_t*)>);
static_assert(!kSameSignature<int (*)(void*), int (*)(void**)>);

#define EXPECT_FIELD(Ours, ours, Theirs, theirs) EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs))

#if defined(CUDA_VERSION) && CUDA_VERSION >= 12030

#define STRINGIFY(text) #text
// The header's macros rename a function to its newest version, so our symbol must be one that they leave alone.
// cuEventElapsedTime's second version has the same signature, and older drivers lack it.
#define CHECK_DRIVER(member, symbol, ...)                                             \
  static_assert(kSameSignature<decltype(cuda::Driver::member), decltype(&(symbol))>); \
  EXPECT_TRUE(std::string(#symbol) == STRINGIFY(symbol) || std::string(#symbol) == "cuEventElapsedTime") << #symbol;
#define CHECK_NVRTC(member, symbol, ...) \
  static_assert(kSameSignature<decltype(cuda::Nvrtc::member), decltype(&(symbol))>);

TEST(Declarations, MatchCuda) {
  using namespace cuda;
  LITEFUSE_CUDA_FUNCTIONS(CHECK_DRIVER)
  LITEFUSE_CUDA_OPTIONAL_FUNCTIONS(CHECK_DRIVER)
  LITEFUSE_NVRTC_FUNCTIONS(CHECK_NVRTC)
  static_assert(kSuccess == CUDA_SUCCESS && kNotReady == CUDA_ERROR_NOT_READY);
  static_assert(kMaxThreadsPerBlock == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  static_assert(kMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  static_assert(kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  static_assert(kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  static_assert(kSharedPerMultiprocessor == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  static_assert(kSharedPerBlockOptIn == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  static_assert(kFunctionMaxDynamicShared == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  static_assert(kFunctionSharedCarveOut == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  static_assert(kCarveOutMaxShared == CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
  static_assert(kSameAddressForPinnedPages == CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  static_assert(kPinForKernels == CU_MEMHOSTREGISTER_DEVICEMAP);
  static_assert(kStreamNonBlocking == CU_STREAM_NON_BLOCKING);
  static_assert(kEventBlockingSync == CU_EVENT_BLOCKING_SYNC && kEventNoTiming == CU_EVENT_DISABLE_TIMING);
  static_assert(kPortProgrammatic == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  static_assert(kEdgeProgrammatic == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);

  EXPECT_EQ(sizeof(KernelNodeParams), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  EXPECT_FIELD(KernelNodeParams, function, CUDA_KERNEL_NODE_PARAMS_v2, func);
  EXPECT_FIELD(KernelNodeParams, grid, CUDA_KERNEL_NODE_PARAMS_v2, gridDimX);
  EXPECT_FIELD(KernelNodeParams, block, CUDA_KERNEL_NODE_PARAMS_v2, blockDimX);
  EXPECT_FIELD(KernelNodeParams, shared_bytes, CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes);
  EXPECT_FIELD(KernelNodeParams, arguments, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams);
  EXPECT_EQ(sizeof(EdgeData), sizeof(CUgraphEdgeData));
  EXPECT_FIELD(EdgeData, from_port, CUgraphEdgeData, from_port);
  EXPECT_FIELD(EdgeData, to_port, CUgraphEdgeData, to_port);
  EXPECT_FIELD(EdgeData, type, CUgraphEdgeData, type);
}

#else
TEST(Declarations, MatchCuda) { GTEST_SKIP() << "built without the headers of CUDA 12.3 or later"; }
#endif

}  // namespace
}  // namespace litefuse

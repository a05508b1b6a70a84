#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace litefuse::cuda {

using NvrtcProgram = struct OpaqueNvrtcProgram*;

// X(member, symbol, parameters...). All return 0 on success.
// clang-format off
#define LITEFUSE_NVRTC_FUNCTIONS(X)                                                                                   \
  X(version, nvrtcVersion, int*, int*)                                                                                \
  X(architecture_count, nvrtcGetNumSupportedArchs, int*)                                                              \
  X(architectures, nvrtcGetSupportedArchs, int*)                                                                      \
  X(create, nvrtcCreateProgram, NvrtcProgram*, const char*, const char*, int, const char* const*, const char* const*) \
  X(destroy, nvrtcDestroyProgram, NvrtcProgram*)                                                                      \
  X(compile, nvrtcCompileProgram, NvrtcProgram, int, const char* const*)                                              \
  X(log_size, nvrtcGetProgramLogSize, NvrtcProgram, size_t*)                                                          \
  X(log, nvrtcGetProgramLog, NvrtcProgram, char*)                                                                     \
  X(cubin_size, nvrtcGetCUBINSize, NvrtcProgram, size_t*)                                                             \
  X(cubin, nvrtcGetCUBIN, NvrtcProgram, char*)                                                                        \
  X(ptx_size, nvrtcGetPTXSize, NvrtcProgram, size_t*)                                                                 \
  X(ptx, nvrtcGetPTX, NvrtcProgram, char*)
// clang-format on

struct Nvrtc {
#define LITEFUSE_MEMBER(member, symbol, ...) int (*member)(__VA_ARGS__) = nullptr;
  LITEFUSE_NVRTC_FUNCTIONS(LITEFUSE_MEMBER)
#undef LITEFUSE_MEMBER
};

// NVRTC, set up for one kind of GPU. It needs no GPU or driver, and any thread may use it.
class Compiler {
 public:
  // Finds an NVRTC that serves this compute capability (as in 90) under this driver (as in 13000), or throws a
  // RunError.
  static Compiler find(int architecture, int driver_version);

  // The GPU's own if NVRTC knows it. Else an older one, whose PTX the driver translates.
  int architecture() const { return architecture_; }
  bool knows_gpu() const { return knows_gpu_; }
  // The version and the options.
  std::string identity() const;
  // Gives a cubin, or PTX. Throws a RunError with the compiler's log.
  std::string compile(const std::string& name, const std::string& text) const;

 private:
  Compiler(const std::string& library, int gpu_architecture);
  std::string architecture_option() const;

  Nvrtc nvrtc_;
  int major_ = 0;
  int minor_ = 0;
  int architecture_ = 0;
  bool knows_gpu_ = false;
};

}  // namespace litefuse::cuda

#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/device.h"
#include "ir/kernel.h"
#include "runtime/exec/kernel_cache.h"

namespace litefuse {

// Prints a kernel, compiles it unless the cache has it, and loads it. Many threads may use it at once.
class KernelLoader {
 public:
  KernelLoader(Device& device, const std::string& cache_folder);

  std::unique_ptr<LoadedKernel> load(const ir::Kernel& kernel);
  std::unique_ptr<LoadedKernel> load(const KernelSource& source);

 private:
  Device& device_;
  std::string identity_;
  KernelCache cache_;
  std::mutex loading_;
};

// Prints and compiles the kernels on all cores, and loads them.
std::vector<std::unique_ptr<LoadedKernel>> load_kernels(Device& device, std::span<const ir::Kernel> kernels,
                                                        const std::string& cache_folder = user_cache_folder());

}  // namespace litefuse

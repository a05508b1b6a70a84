#include "runtime/exec/kernel_loader.h"

#include "base/error.h"
#include "base/parallel.h"
#include "print/print.h"

namespace litefuse {

KernelLoader::KernelLoader(Device& device, const std::string& cache_folder)
    : device_(device),
      identity_(device.compiler_identity()),
      cache_(identity_.empty() ? std::string() : cache_folder) {}

std::unique_ptr<LoadedKernel> KernelLoader::load(const ir::Kernel& kernel) {
  const KernelSource source{kernel.name,       print_kernel(kernel, device_.target()),
                            kernel.threads,    kernel.shared_bytes,
                            kernel.parameters, kernel.tensor_maps};
  const auto load_binary = [&](const std::string& binary) {
    const std::scoped_lock lock(loading_);
    return device_.load(source, binary);
  };
  const std::string key = identity_ + '\n' + source.text;
  if (const auto stored = cache_.find(key)) {
    try {
      return load_binary(*stored);
    } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): a binary that the driver refuses is a miss.
    }
  }
  const std::string binary = device_.compile(source);
  cache_.store(key, binary);
  return load_binary(binary);
}

std::vector<std::unique_ptr<LoadedKernel>> load_kernels(Device& device, std::span<const ir::Kernel> kernels,
                                                        const std::string& cache_folder) {
  KernelLoader loader(device, cache_folder);
  std::vector<std::unique_ptr<LoadedKernel>> loaded(kernels.size());
  parallel_for(kernels.size(), [&](size_t i) { loaded[i] = loader.load(kernels[i]); });
  return loaded;
}

}  // namespace litefuse

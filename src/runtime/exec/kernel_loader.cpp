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
  return load({kernel.name, print_kernel(kernel, device_.target()), kernel.threads, kernel.shared_bytes,
               kernel.parameters, kernel.tensor_maps});
}

std::unique_ptr<LoadedKernel> KernelLoader::load(const KernelSource& source) {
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
  const std::optional<KernelSource> copy_kernel = device.missing_copy_kernel();
  std::vector<std::unique_ptr<LoadedKernel>> loaded(kernels.size() + (copy_kernel ? 1 : 0));
  parallel_for(loaded.size(),
               [&](size_t i) { loaded[i] = i < kernels.size() ? loader.load(kernels[i]) : loader.load(*copy_kernel); });
  if (copy_kernel) device.set_copy_kernel(std::move(loaded.back()));
  loaded.resize(kernels.size());
  return loaded;
}

}  // namespace litefuse

// Has the first Vulkan driver compile each distinct kernel of some models, and runs nothing, so the driver needs no
// GPU. Usage: litefuse_registers PRECISION MODEL... The line "@kernel" comes before whatever the driver prints about
// that kernel. scripts/registers reads both.
#include <cstdio>
#include <exception>

#include "backends/vulkan/backend.h"
#include "base/error.h"
#include "compiler/compile.h"
#include "print/print.h"
#include "runtime/engine.h"
#include "runtime/model_file.h"
#include "runtime/settings.h"

namespace litefuse {
namespace {

void compile_kernels(Device& device, const std::string& path, const Settings& settings) {
  const Engine engine(load_model_file(path), settings);
  const Program program = compile(engine.lower_graph(), device.target(), settings.compile);
  std::vector<bool> is_done(program.kernels.size());
  for (const Dispatch& dispatch : program.dispatches) {
    if (is_done[dispatch.kernel]) continue;
    is_done[dispatch.kernel] = true;
    const ir::Kernel& kernel = program.kernels[dispatch.kernel];
    fmt::print("@kernel {} {} threads, {}\n", dispatch.kernel, kernel.threads, dispatch.variant);
    static_cast<void>(std::fflush(nullptr));
    device.compile({kernel.name, print_kernel(kernel, device.target()), kernel.threads, kernel.shared_bytes,
                    kernel.parameters, kernel.tensor_maps});
    static_cast<void>(std::fflush(nullptr));
  }
}

}  // namespace
}  // namespace litefuse

int main(int count, char** arguments) {
  try {
    if (count < 3) litefuse::reject("usage: litefuse_registers PRECISION MODEL...");
    // The device is not probed, since a driver without its GPU would fail every probe.
    const std::unique_ptr<litefuse::Device> device = litefuse::vulkan::find_devices().at(0).open();
    fmt::print("@device {}\n", device->target().name);
    const litefuse::Settings settings = litefuse::resolve({.backend = "cpu", .precision = arguments[1]});
    for (int i = 2; i < count; ++i) litefuse::compile_kernels(*device, arguments[i], settings);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

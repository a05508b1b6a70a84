#include "backends/opencl/driver.h"

#include <CL/cl_ext.h>

#include <array>
#include <utility>

#include "base/error.h"
#include "base/library.h"

namespace litefuse::opencl {
namespace {

constexpr std::array<std::pair<cl_int, const char*>, 11> kCauses = {{
    {CL_DEVICE_NOT_AVAILABLE, "the device is not available"},
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, "out of device memory"},
    {CL_OUT_OF_RESOURCES, "out of resources"},
    {CL_OUT_OF_HOST_MEMORY, "out of host memory"},
    {CL_BUILD_PROGRAM_FAILURE, "the build failed"},
    {CL_INVALID_COMMAND_QUEUE, "the queue is no longer valid"},
    {CL_INVALID_BINARY, "the binary is not valid"},
    {CL_INVALID_KERNEL_NAME, "there is no such kernel"},
    {CL_INVALID_WORK_GROUP_SIZE, "the device does not take this workgroup size"},
    {CL_INVALID_BUFFER_SIZE, "the size is beyond the device's limit"},
    {CL_PLATFORM_NOT_FOUND_KHR, "no driver is installed"},
}};

Driver bind_driver(const Library& loaded) {
  Driver functions;
#define LITEFUSE_BIND(name) loaded.bind(functions.name, #name);
  LITEFUSE_OPENCL_FUNCTIONS(LITEFUSE_BIND)
  return functions;
}

Driver load_driver() {
  try {
    return bind_driver(Library());  // Tools such as Oclgrind preload an OpenCL of their own.
  } catch (const RunError&) {
    return bind_driver(Library({"libOpenCL.so.1", "libOpenCL.so", "/usr/local/cuda/lib64/libOpenCL.so.1"}));
  }
}

}  // namespace

const Driver& driver() {
  static const Driver functions = load_driver();
  return functions;
}

void raise(cl_int status, const std::string& action) {
  for (const auto& [code, cause] : kCauses) {
    if (code == status) fail("OpenCL could not {}: {} (error {})", action, cause, status);
  }
  fail("OpenCL could not {}: error {}", action, status);
}

}  // namespace litefuse::opencl

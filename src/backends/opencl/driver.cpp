#include "backends/opencl/driver.h"

#include <CL/cl_ext.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/library.h"
#include "base/os.h"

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

std::vector<std::string> library_names() {
  if (os::kIsWindows) return {"OpenCL.dll"};
  // After the usual loaders come Android's on Pixel phones and in cars, and Mali's driver where it has no loader.
  return {"libOpenCL.so.1",     "libOpenCL.so",     "/usr/local/cuda/lib64/libOpenCL.so.1",
          "libOpenCL-pixel.so", "libOpenCL-car.so", "libGLES_mali.so",
          "libmali.so"};
}

// The libraries on Pixel phones and in cars are switched on first, and then give out each function by its name.
Driver bind_through_wrapper(const Library& loaded, void* (*find)(const char*)) {
  void (*enable)() = nullptr;
  loaded.bind(enable, "enableOpenCL");
  enable();
  const auto required = [&](const char* name) {
    void* function = find(name);
    if (function == nullptr) fail("this device's OpenCL lacks {}", name);
    return function;
  };
  Driver functions;
#define LITEFUSE_FIND(name) functions.name = reinterpret_cast<decltype(functions.name)>(required(#name));
  LITEFUSE_OPENCL_FUNCTIONS(LITEFUSE_FIND)
  return functions;
}

Driver bind_driver(const Library& loaded) {
  void* (*find)(const char*) = nullptr;
  loaded.bind_if_present(find, "loadOpenCLPointer");
  if (find != nullptr) return bind_through_wrapper(loaded, find);
  Driver functions;
#define LITEFUSE_BIND(name) loaded.bind(functions.name, #name);
  LITEFUSE_OPENCL_FUNCTIONS(LITEFUSE_BIND)
  return functions;
}

Driver load_driver() {
  try {
    return bind_driver(Library());  // Tools such as Oclgrind preload an OpenCL of their own.
  } catch (const RunError&) {
    return bind_driver(Library(library_names()));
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

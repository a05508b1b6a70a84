#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

// The functions of OpenCL 1.2 that litefuse calls. They are bound at run time, so nothing links to the loader.
namespace litefuse::opencl {

#define LITEFUSE_OPENCL_FUNCTIONS(X) \
  X(clGetPlatformIDs)                \
  X(clGetPlatformInfo)               \
  X(clGetDeviceIDs)                  \
  X(clGetDeviceInfo)                 \
  X(clCreateContext)                 \
  X(clCreateCommandQueue)            \
  X(clReleaseCommandQueue)           \
  X(clFlush)                         \
  X(clFinish)                        \
  X(clCreateBuffer)                  \
  X(clCreateImage)                   \
  X(clEnqueueWriteImage)             \
  X(clEnqueueReadImage)              \
  X(clReleaseMemObject)              \
  X(clEnqueueMapBuffer)              \
  X(clEnqueueUnmapMemObject)         \
  X(clEnqueueCopyBuffer)             \
  X(clEnqueueWriteBuffer)            \
  X(clEnqueueReadBuffer)             \
  X(clCreateProgramWithSource)       \
  X(clCreateProgramWithBinary)       \
  X(clBuildProgram)                  \
  X(clGetProgramBuildInfo)           \
  X(clGetProgramInfo)                \
  X(clReleaseProgram)                \
  X(clGetKernelWorkGroupInfo)        \
  X(clCreateKernel)                  \
  X(clSetKernelArg)                  \
  X(clReleaseKernel)                 \
  X(clEnqueueNDRangeKernel)          \
  X(clGetEventProfilingInfo)         \
  X(clReleaseEvent)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared.
#define LITEFUSE_MEMBER(name) decltype(&::name) name = nullptr;
  LITEFUSE_OPENCL_FUNCTIONS(LITEFUSE_MEMBER)
#undef LITEFUSE_MEMBER
};

// The system's OpenCL loader. Throws a RunError if there is none.
const Driver& driver();

// Throws a RunError that says "OpenCL could not `action`" and why.
[[noreturn]] void raise(cl_int status, const std::string& action);

inline void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) raise(status, action);
}

// For the functions that give their status through the last parameter.
template <typename Create, typename... Args>
auto create(const char* action, Create function, Args... arguments) {
  cl_int status = CL_SUCCESS;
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
  void operator()(cl_command_queue handle) const { driver().clReleaseCommandQueue(handle); }
  void operator()(cl_mem handle) const { driver().clReleaseMemObject(handle); }
  void operator()(cl_program handle) const { driver().clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const { driver().clReleaseKernel(handle); }
  void operator()(cl_event handle) const { driver().clReleaseEvent(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace litefuse::opencl

#include "backends/opencl/queue.h"

namespace litefuse::opencl {

CommandQueue::CommandQueue(const Context& context, uint64_t properties)
    : context_(context),
      queue_(create("create a queue", driver().clCreateCommandQueue, context.handle, context.device, properties)) {}

void CommandQueue::drain() {
  const cl_int status = driver().clFinish(handle());
  if (status != CL_SUCCESS) *context_.is_lost = true;
  check(status, "finish its work");
}

}  // namespace litefuse::opencl

#include "print/print.h"

#include "base/error.h"
#include "print/dialects.h"

namespace litefuse {

std::string print_kernel(const ir::Kernel& kernel, const Target& target) {
  switch (target.language) {
    case Language::kMetal: return print::print_metal(kernel);
    case Language::kOpenCl: return print::print_opencl(kernel, target);
    case Language::kCuda: return print::print_cuda(kernel, target);
    case Language::kSpirv: return print::print_spirv(kernel, target);
    case Language::kWgsl: return print::print_wgsl(kernel, target);
    default: break;
  }
  internal_error("the target's language has no printer");
}

}  // namespace litefuse

#pragma once

#include <string>

#include "ir/kernel.h"
#include "target/target.h"

namespace litefuse::print {

std::string print_spirv(const ir::Kernel& kernel, const Target& target);
std::string print_opencl(const ir::Kernel& kernel, const Target& target);
std::string print_metal(const ir::Kernel& kernel);
std::string print_wgsl(ir::Kernel kernel, const Target& target);
std::string print_cuda(const ir::Kernel& kernel, const Target& target);

}  // namespace litefuse::print

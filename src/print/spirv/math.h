#pragma once

#include "print/spirv/module.h"

// Functions of float32 values, to within a few ulp. Vulkan lacks them, or lets its own be far looser than the IR's.
namespace litefuse::print::spirv {

Id precise_quotient(Module& module, const Words& operands);  // Needs a multiply-add that is fused.
Id precise_exp(Module& module, const Words& operands);
Id precise_log(Module& module, const Words& operands);
Id precise_sin(Module& module, const Words& operands);
Id precise_cos(Module& module, const Words& operands);
Id precise_tanh(Module& module, const Words& operands);
Id precise_erf(Module& module, const Words& operands);
Id precise_pow(Module& module, const Words& operands);

// The nearest fp16 value, as a float32, so that a later conversion is exact however it rounds.
Id round_to_half(Module& module, Id value);

}  // namespace litefuse::print::spirv

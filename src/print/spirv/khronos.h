#pragma once

#include <spirv/unified1/GLSL.std.450.h>

#include <spirv/unified1/spirv.hpp>

// Khronos's declarations of SPIR-V, and SPV_KHR_cooperative_matrix, which is newer than Debian 12's headers.
namespace litefuse::print::spirv {

constexpr auto kCapabilityCooperativeMatrix = static_cast<spv::Capability>(6022);
constexpr auto kOpTypeCooperativeMatrix = static_cast<spv::Op>(4456);
constexpr auto kOpCooperativeMatrixLoad = static_cast<spv::Op>(4457);
constexpr auto kOpCooperativeMatrixStore = static_cast<spv::Op>(4458);
constexpr auto kOpCooperativeMatrixMulAdd = static_cast<spv::Op>(4459);

}  // namespace litefuse::print::spirv

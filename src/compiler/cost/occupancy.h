#pragma once

#include <optional>

#include "kernels/gemm/main_loop.h"
#include "target/target.h"

// How a kernel of the GEMM main loop shares a compute unit's registers.
namespace litefuse::compiler {

struct Residency {
  int workgroups = 1;  // On a compute unit at once.
  kernels::RegisterShares shares;
  int64_t consumer_registers = 0;  // That each consumer thread may then use.
};

// For each thread.
struct RegisterNeeds {
  int64_t consumer = 0;
  int64_t producer = 0;  // 0 where there is no producer warpgroup.
  int64_t wgmma = 0;     // The accumulators of one instruction. ptxas wants room for them before registers are raised.
};

// At most `wanted` workgroups share the unit. Nothing if not even one fits.
std::optional<Residency> find_residency(const Target& target, int64_t shared_bytes, int64_t consumers,
                                        const RegisterNeeds& needs, int wanted);

// What a launch costs on the target beyond what it costs on an H100 under CUDA, where the coefficients were fitted.
double extra_launch_microseconds(const Target& target);

}  // namespace litefuse::compiler

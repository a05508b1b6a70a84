#include "runtime/exec/replanning.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace litefuse {
namespace {

constexpr int kMinThreads = 16;
constexpr int64_t kMinSharedBytes = 16384;  // Every API promises as much.

// False if the refused kernel was as small as any can be.
bool shrink(Target& target, const KernelRefused& refusal) {
  const auto threads = static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::min(refusal.threads, target.max_workgroup_threads) - 1)));
  const bool has_fewer_threads = threads >= std::max(kMinThreads, target.subgroup_size);
  const int64_t shared_bytes = std::min(refusal.shared_bytes, target.max_shared_bytes);
  const bool has_less_memory = shared_bytes > kMinSharedBytes;
  if (has_fewer_threads) target.max_workgroup_threads = threads;
  if (has_less_memory) target.max_shared_bytes = std::max(shared_bytes / 2, kMinSharedBytes);
  return has_fewer_threads || has_less_memory;
}

}  // namespace

LoadedProgram plan_and_load(Device& device, const std::function<Program()>& plan, const ExecutableOptions& options) {
  const Target original = device.target();
  while (true) {
    try {
      Program program = plan();
      auto executable = std::make_unique<Executable>(device, program, options);
      return {std::move(program), std::move(executable)};
    } catch (const KernelRefused& refusal) {
      Target target = device.target();
      const bool has_shrunk = shrink(target, refusal);
      device.set_target(has_shrunk ? target : original);
      if (!has_shrunk) throw;
    }
  }
}

}  // namespace litefuse

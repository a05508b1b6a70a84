#include "compiler/cost/occupancy.h"

#include <algorithm>

#include "compiler/cost/cost.h"
#include "ir/wgmma.h"

namespace litefuse::compiler {

std::optional<Residency> find_residency(const Target& target, int64_t shared_bytes, int64_t consumers,
                                        const RegisterNeeds& needs, int wanted) {
  constexpr int64_t kMaxRaisedRegisters = 240;
  constexpr int64_t kRegistersBesideWgmma = 32;
  const auto whole = [](int64_t registers) { return registers / 8 * 8; };
  const int64_t producers = needs.producer > 0 ? ir::kWarpgroupThreads : 0;
  const int64_t threads = consumers + producers;
  for (int count = std::min(resident_workgroups(target, threads, shared_bytes, 1), wanted); count > 0; --count) {
    const int64_t at_launch = whole(register_budget(target).among(threads * count));
    if (at_launch < needs.wgmma + kRegistersBesideWgmma) continue;
    const int64_t raised =
        std::min(whole((at_launch * threads - needs.producer * producers) / consumers), kMaxRaisedRegisters);
    if (producers > 0 && raised > at_launch && raised >= needs.consumer)
      return Residency{count, {static_cast<int>(needs.producer), static_cast<int>(raised)}, raised};
    if (at_launch >= std::max(needs.consumer, needs.producer)) return Residency{count, {}, at_launch};
  }
  return std::nullopt;
}

double extra_launch_microseconds(const Target& target) {
  constexpr double kFittedLaunch = 1240 * kCycle;
  return cost_coefficients(target, false)[kLaunches] - kFittedLaunch;
}

}  // namespace litefuse::compiler

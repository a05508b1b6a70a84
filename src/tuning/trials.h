#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "compiler/strategy/strategy.h"
#include "device/device.h"

namespace litefuse {

// The time of a kernel that failed to compile or to run.
constexpr double kFailedTrial = 1e12;

struct Trial {
  const compiler::FusionGroup* group = nullptr;
  compiler::Schedule schedule;
  std::shared_ptr<const compiler::KernelPlan> plan;
  double microseconds = 0;
};

// Times kernels outside any program, on memory of its own.
class TrialRunner {
 public:
  explicit TrialRunner(Device& device) : device_(device) {}

  // Generates and compiles them side by side. A time is that of one link in a chain of dependent launches.
  void measure(std::span<Trial> trials);

 private:
  Binding scratch(size_t parameter, int64_t bytes);
  double time(const Trial& trial, const LoadedKernel& kernel);

  Device& device_;
  std::vector<std::unique_ptr<Buffer>> buffers_;  // For each parameter.
  std::vector<int64_t> sizes_;
};

}  // namespace litefuse

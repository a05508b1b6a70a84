#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"

namespace litefuse {

// Consecutive workgroups of a launch.
struct LaunchPart {
  size_t launch = 0;
  int64_t first_workgroup = 0;
  int64_t workgroups = 0;

  bool operator==(const LaunchPart&) const = default;
};

using Submission = std::vector<LaunchPart>;

// Cuts the launches, in order, into one or more submissions within the target's limits.
std::vector<Submission> split_into_submissions(std::span<const Launch> launches, const Target& target);
// Likewise, for an API whose launches always begin at the first workgroup. A long launch gets a submission to itself.
std::vector<Submission> split_between_launches(std::span<const Launch> launches, const Target& target);

}  // namespace litefuse

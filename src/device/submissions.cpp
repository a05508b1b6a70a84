#include "device/submissions.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace litefuse {

std::vector<Submission> split_into_submissions(std::span<const Launch> launches, const Target& target) {
  const double max_flops = target.max_submission_flops > 0 ? target.max_submission_flops : HUGE_VAL;
  std::vector<Submission> submissions(1);
  double flops = 0;
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    const int64_t parts = std::max<int64_t>(static_cast<int64_t>(std::ceil(launch.flops / max_flops)), 1);
    const int64_t step = ceil_div(launch.workgroups, parts);
    for (int64_t first = 0; first < launch.workgroups; first += step) {
      const int64_t workgroups = std::min(step, launch.workgroups - first);
      const double share = launch.flops * static_cast<double>(workgroups) / static_cast<double>(launch.workgroups);
      const int64_t count = std::ssize(submissions.back());
      if (count > 0 && (flops + share > max_flops || count == target.max_submission_launches)) {
        submissions.emplace_back();
        flops = 0;
      }
      submissions.back().push_back({i, first, workgroups});
      flops += share;
    }
  }
  return submissions;
}

std::vector<Submission> split_between_launches(std::span<const Launch> launches, const Target& target) {
  std::vector<Launch> uncut(launches.begin(), launches.end());
  for (Launch& launch : uncut) launch.flops = std::min(launch.flops, target.max_submission_flops);
  return split_into_submissions(uncut, target);
}

}  // namespace litefuse

#include "diagnostics/profiler.h"

#include <algorithm>
#include <numeric>

namespace litefuse {

std::vector<double> added_times(Device& device, std::span<const Launch> launches) {
  constexpr double kSampleMicroseconds = 2000;
  constexpr int kSamples = 3;
  std::vector<double> times;
  for (size_t count = 1; count <= launches.size(); ++count) {
    const std::unique_ptr<Recording> recording = device.record(launches.first(count));
    const int repeats = std::clamp(static_cast<int>(kSampleMicroseconds / (recording->time(1) + 1)), 1, 100);
    double total = recording->time(repeats);
    for (int sample = 1; sample < kSamples && repeats > 1; ++sample) total = std::min(total, recording->time(repeats));
    times.push_back(total);
  }
  // Noise only adds time, so a longer run that was quicker bounds the shorter ones.
  for (size_t i = times.size(); i-- > 1;) times[i - 1] = std::min(times[i - 1], times[i]);
  std::adjacent_difference(times.begin(), times.end(), times.begin());
  return times;
}

}  // namespace litefuse

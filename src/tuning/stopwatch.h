#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace litefuse {

// The wall time since it was made.
class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  double milliseconds() const { return seconds() * 1e3; }
  double microseconds() const { return seconds() * 1e6; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Repeats the work for that long, and at least once.
inline double median_us(double seconds, const std::function<void()>& work) {
  std::vector<double> times;
  for (const Stopwatch all; times.empty() || all.seconds() < seconds;) {
    const Stopwatch one;
    work();
    times.push_back(one.microseconds());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace litefuse

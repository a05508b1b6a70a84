#pragma once

#include <cstddef>

#include "tuning/stopwatch.h"

namespace litefuse {

// The tuner's progress on the standard error, if that is a terminal. It clears its line at the end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double share, size_t trials) const;

 private:
  bool visible_;
  Stopwatch watch_;
};

}  // namespace litefuse

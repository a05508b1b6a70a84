#pragma once

#include <Python.h>

#include "litefuse/litefuse.h"

namespace litefuse {

// Releases the GIL for a scope, within which Ctrl-C still stops long work. Unlike nanobind's guard, it lets Python end
// while a daemon thread is within one.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  InterruptScope interrupts_;
  PyThreadState* thread_;
};

// Once, when the module is imported.
void watch_python_threads();

}  // namespace litefuse

#pragma once

#include <Python.h>

namespace litefuse {

// Releases the GIL for a scope. Unlike nanobind's guard, it lets Python end while a daemon thread is within one.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* thread_;
};

// Lets Ctrl-C stop the tuner and long loops, and the end of Python those of daemon threads. For use without the GIL.
void raise_signals();

// Once, when the module is imported.
void watch_python_threads();

}  // namespace litefuse

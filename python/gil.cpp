#include "gil.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/os.h"
#include "tuning/stopwatch.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

std::atomic<int> working_threads = 0;
std::atomic<uint64_t> main_thread = 0;

// Drivers are torn down soon after, and must not be in use then.
void await_working_threads() {
  constexpr double kPatientSeconds = 10;
  for (const Stopwatch watch; working_threads > 0 && watch.seconds() < kPatientSeconds;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

ReleasedGil::ReleasedGil() {
  ++working_threads;
  thread_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  --working_threads;
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // A Python that is ending unwinds the thread's stack, which a destructor cannot allow.
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void raise_signals() {
  if (PyThread_get_thread_ident() != main_thread) {
    if (Py_IsInitialized() == 0) fail("Python is ending");
    return;
  }
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void watch_python_threads() {
  main_thread = nb::cast<uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  Py_AtExit(await_working_threads);
  os::on_fork_in_child([] {
    working_threads = 0;
    main_thread = PyThread_get_thread_ident();
  });
}

}  // namespace litefuse

#include "gil.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/os.h"
#include "thread_exit.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int> working_threads = 0;
std::atomic<uint64_t> main_thread = 0;

// Drivers are torn down soon after, and must not be in use then.
void await_working_threads() {
  for (const auto deadline = Clock::now() + std::chrono::seconds(10); working_threads > 0 && Clock::now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Raises KeyboardInterrupt in the main thread, and stops a daemon thread when Python ends. Taking the GIL may mean
// waiting for another thread, so it is done only now and then, and never in work that is soon over.
class SignalCheck {
 public:
  void operator()() {
    const Clock::time_point now = Clock::now();
    if (now < due_) return;
    const bool is_first = due_ == Clock::time_point();
    due_ = now + std::chrono::milliseconds(20);
    if (is_first) return;
    if (PyThread_get_thread_ident() != main_thread) {
      if (Py_IsInitialized() == 0) fail("Python is ending");
      return;
    }
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

 private:
  Clock::time_point due_;
};

}  // namespace

ReleasedGil::ReleasedGil() : interrupts_(SignalCheck()) {
  ++working_threads;
  thread_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  --working_threads;
  restore_thread_or_sleep(thread_);
}

void watch_python_threads() {
  main_thread = nb::cast<uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  Py_AtExit(await_working_threads);
  os::on_fork(nullptr, [] {
    working_threads = 0;
    main_thread = PyThread_get_thread_ident();
  });
}

}  // namespace litefuse

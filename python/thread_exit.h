#pragma once

#include <Python.h>

namespace litefuse {

// PyEval_RestoreThread, but a thread that an ending Python would stop sleeps for good. Stopping it would unwind its
// stack, which a destructor cannot allow, and which a C++ library that is linked statically does not survive.
void restore_thread_or_sleep(PyThreadState* thread);

}  // namespace litefuse

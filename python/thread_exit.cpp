// Compiled without exceptions, so that the C library runs the clean-up handler before it unwinds any C++ frame.
#include "thread_exit.h"

#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

namespace litefuse {

void restore_thread_or_sleep(PyThreadState* thread) {
#ifdef _WIN32
  PyEval_RestoreThread(thread);  // Windows ends a thread without unwinding.
#else
  void (*const sleep_for_good)(void*) = [](void*) {
    while (true) pause();
  };
  pthread_cleanup_push(sleep_for_good, nullptr);
  PyEval_RestoreThread(thread);
  pthread_cleanup_pop(0);
#endif
}

}  // namespace litefuse

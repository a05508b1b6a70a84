#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "base/interrupt.h"

namespace litefuse {

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  const auto drain = [&] {
    try {
      for (size_t i = next++; i < count && !failed; i = next++) {
        check_interrupt();
        work(i);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  const size_t workers = std::min<size_t>(count, std::thread::hardware_concurrency());
  std::vector<std::thread> threads;
  threads.reserve(workers);
  try {
    for (size_t i = 1; i < workers; ++i) threads.emplace_back(drain);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): where threads run out, fewer do the work.
  }
  drain();
  for (std::thread& thread : threads) thread.join();
  if (error) std::rethrow_exception(error);
}

}  // namespace litefuse

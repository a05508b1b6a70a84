#include "device/copy_threads.h"

#include <gtest/gtest.h>

#include <chrono>
#include <numeric>
#include <thread>
#include <vector>

namespace litefuse {
namespace {

void expect_copies(CopyThreads& threads) {
  for (const size_t count : {1, 1023, 1024, 40'001, 300'000}) {
    std::vector<int32_t> from(count);
    std::iota(from.begin(), from.end(), 1);
    std::vector<int32_t> to(count + 1);
    threads.copy(std::as_writable_bytes(std::span(to)).data(), std::as_bytes(std::span(from)),
                 count % 2 == 0 ? CopyFor::kHost : CopyFor::kDevice);
    from.push_back(0);
    ASSERT_EQ(to, from);
  }
}

TEST(CopyThreads, CopyEveryByteAwakeOrAsleepAndForSeveralCallers) {
  CopyThreads threads(3);
  expect_copies(threads);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::thread other([&] { expect_copies(threads); });
  expect_copies(threads);
  other.join();
}

}  // namespace
}  // namespace litefuse

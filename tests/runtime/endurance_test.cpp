// What a service asks of sessions. LITEFUSE_TEST_LONG=1 runs a million inferences and a thousand sessions.

#include <array>
#include <fstream>
#include <thread>

#include "base/files.h"
#include "base/library.h"
#include "runtime/backend_fixture.h"
#include "runtime/small_models.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace litefuse::test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#elif defined(__has_feature)
// NOLINTNEXTLINE(misc-redundant-expression): both are 0 without a sanitizer.
constexpr bool kIsSanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
constexpr bool kIsSanitized = false;
#endif

int repeats(int in_full, int briefly) { return environment("LITEFUSE_TEST_LONG") ? in_full : briefly; }

// A CPU driver's device memory is part of it.
int64_t host_bytes() {
#ifdef _WIN32
  return 0;
#else
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
#endif
}

// Of all processes, on the first NVIDIA GPU. 0 without one.
int64_t gpu_bytes() {
  try {
    const Library library({"libnvidia-ml.so.1"});
    int (*start)() = nullptr;
    int (*find)(unsigned, void**) = nullptr;
    int (*query)(void*, uint64_t*) = nullptr;
    library.bind(start, "nvmlInit_v2");
    library.bind(find, "nvmlDeviceGetHandleByIndex_v2");
    library.bind(query, "nvmlDeviceGetMemoryInfo");
    void* gpu = nullptr;
    std::array<uint64_t, 3> total_free_used{};
    if (start() == 0 && find(0, &gpu) == 0) query(gpu, total_free_used.data());
    return static_cast<int64_t>(total_free_used[2]);
  } catch (const RunError&) {
    return 0;
  }
}

// A tenth as many repeats come first, to fill the pools of allocators and drivers.
void expect_flat_memory(const char* what, int count, const std::function<void()>& work) {
  constexpr int64_t kAllowed = int64_t{4} << 20U;
  if (kIsSanitized || host_bytes() == 0) GTEST_SKIP() << "the memory in use cannot be told here";
  for (int i = 0; i < count / 10; ++i) work();
  const int64_t gpu = gpu_bytes();
  const int64_t host = host_bytes();
  for (int i = 0; i < count && !testing::Test::HasFailure(); ++i) work();
  const int64_t host_growth = host_bytes() - host;
  const int64_t gpu_growth = gpu_bytes() - gpu;
  EXPECT_LE(host_growth, kAllowed);
  if (!environment("LITEFUSE_TEST_LONG")) return;  // Other tests may be using the GPU.
  EXPECT_LE(gpu_growth, kAllowed);
  fmt::print("{} {}: {:+} KiB on the host, {:+} KiB on an NVIDIA GPU of {} in use\n", count, what, host_growth / 1024,
             gpu_growth / 1024, gpu / 1024);
}

using Endurance = OnEachBackend;

TEST_P(Endurance, InferencesLeaveMemoryFlat) {
  Engine plain(chain_model(), settings());
  expect_flat_memory("inferences", repeats(1'000'000, 2000), [&] { ASSERT_EQ(run_on(plain, 1), 7); });
  Engine stateful(total_model(), settings());
  float total = 0;
  expect_flat_memory("with state", repeats(1'000'000, 2000), [&] { ASSERT_EQ(run_on(stateful, 1), ++total); });
}

TEST_P(Endurance, SessionsLeaveMemoryFlat) {
  const std::array models = {chain_model(), total_model(), loop_model()};
  size_t made = 0;
  expect_flat_memory("sessions", repeats(1000, 30), [&] {
    Engine engine(models.at(made % 3), settings());
    ASSERT_EQ(run_on(engine, 1), (std::array{7, 1, 11}.at(made++ % 3)));
  });
}

TEST_P(Endurance, FortySessionsRunOnEightThreads) {
  constexpr int kThreads = 8;
  const std::array models = {chain_model(), total_model(), loop_model(), variable_tensor_model(), chain_model(5)};
  const Settings shared = settings();
  std::array<std::vector<Engine>, kThreads> engines;
  const auto on_all_threads = [&](const std::function<void(int)>& work) {
    std::array<std::thread, kThreads> threads;
    for (int i = 0; i < kThreads; ++i) threads.at(i) = std::thread(work, i);
    for (std::thread& thread : threads) thread.join();
  };
  on_all_threads([&](int thread) {
    for (const auto& model : models) engines.at(thread).emplace_back(model, shared).prepare();
  });
  // Each session is made, run and destroyed by another thread.
  on_all_threads([&](int thread) {
    std::vector<Engine>& own = engines.at((thread + 1) % kThreads);
    for (int run = 1; run <= repeats(1000, 10); ++run) {
      const std::array expected = {thread + 6, thread * run, 10 + thread % 2, thread * run, thread + 10};
      for (size_t i = 0; i < own.size(); ++i) ASSERT_EQ(run_on(own[i], static_cast<float>(thread)), expected.at(i));
    }
  });
  on_all_threads([&](int thread) { engines.at(thread).clear(); });
}

#ifndef _WIN32
bool is_refused_after_fork(const std::function<void()>& work) {
  try {
    work();
  } catch (const RunError& error) {
    return std::string_view(error.what()).find("before this process was forked") != std::string_view::npos;
  }
  return false;
}

TEST_P(Endurance, ADriverIsRefusedAfterAForkAndTheParentGoesOn) {
  std::optional<Engine> engine(std::in_place, total_model(), settings());
  EXPECT_EQ(run_on(*engine, 1), 1);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(20);
    const bool is_right = device().open ? is_refused_after_fork([&] { run_on(*engine, 1); }) &&
                                              is_refused_after_fork([&] { Engine(chain_model(), settings()); })
                                        : run_on(*engine, 1) == 2;
    engine.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(run_on(*engine, 1), 2);
}
#endif

// It is made before any driver is loaded, so it is destroyed after them all.
std::optional<Engine> static_engine;

TEST_P(Endurance, AStaticSessionEndsCleanly) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_and_exit = [] {
    std::exit(run_on(static_engine.emplace(total_model(), settings()), 1) == 1 ? 0
                                                                               : 1);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

TEST_P(Endurance, ATensorBeyondTheDeviceIsAnErrorThatTheSessionSurvives) {
  if (!device().open) GTEST_SKIP() << "the reference has no device";
  Engine engine(chain_model(), settings());
  EXPECT_EQ(run_on(engine, 1), 7);
  engine.resize_input(0, {1 << 18, 1 << 18});
  EXPECT_ANY_THROW(engine.prepare());
  engine.resize_input(0, {1, 4});
  EXPECT_EQ(run_on(engine, 2), 8);
}

LITEFUSE_ON_EACH_BACKEND(Endurance);

}  // namespace
}  // namespace litefuse::test

#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/devices.h"
#include "runtime/settings.h"

namespace litefuse::test {

// For tests that run once on each back end.
class OnEachBackend : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::ranges::count(backend_names(), GetParam()) == 0) GTEST_SKIP() << "this build lacks the back end";
    const BackendSurvey& survey = survey_backend(GetParam());
    if (survey.devices.empty()) GTEST_SKIP() << survey.problem;
  }

  static Settings settings() { return {.backend = GetParam()}; }
  static FoundDevice device() { return choose_device(GetParam(), ""); }
};

#define LITEFUSE_ON_EACH_BACKEND(Suite)                                                                            \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, testing::Values("cpu", "opencl", "vulkan", "webgpu", "metal", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace litefuse::test

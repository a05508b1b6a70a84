#pragma once

#include <string>
#include <vector>

#include "compiler/compile.h"
#include "ops/test_devices.h"
#include "selftest/net.h"

// The axes of the test matrix.
namespace litefuse::test {

struct Trial {
  const TestDevice* device;
  CompileOptions options;
};

int exhaustive_seeds();  // LITEFUSE_TEST_ALL, or 0.

// Each device, precision, storage and variant that can matter to the graph, and shuffle seeds 1 to `seeds` on buffers.
std::vector<Trial> all_trials(const Graph& graph, int seeds);

// A few of them, which between all cases touch every value of every axis.
std::vector<Trial> sampled_trials(const Graph& graph, Random random);

std::string describe(const Trial& trial);

}  // namespace litefuse::test

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "passes/passes.h"
#include "selftest/net.h"

namespace litefuse::test {

// Random graphs for one pass: its pattern, repeats of it, and near misses that it must leave alone.
struct PassCase {
  std::string pass;
  std::function<void(Net&)> build;  // It names the outputs too.
  passes::Options options;
  int graphs = 500;
  double tolerance = 0;      // For a pass that reorders float arithmetic; relative to the output's largest element.
  bool finite_only = false;  // The pass may spread an infinity or a NaN to further outputs, so the inputs have none.
};

// Reordered float sums differ by a few units in the last place.
constexpr double kReordered = 1e-5;

std::vector<PassCase> view_pass_cases();
std::vector<PassCase> matmul_pass_cases();
std::vector<PassCase> window_pass_cases();
std::vector<PassCase> quantized_pass_cases();
std::vector<PassCase> recurrence_pass_cases();

// 0 to `count` - 1, in random order.
Axes random_order(Random& random, size_t count);

}  // namespace litefuse::test

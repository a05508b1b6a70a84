#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "selftest/net.h"

// The op cases, which the tests and `litefuse selftest` share.
namespace litefuse::test {

struct Case {
  std::string name;
  // Gives the graph's last output. It may add others with Net::output.
  std::function<TensorId(Net&)> build;
};

inline std::ostream& operator<<(std::ostream& stream, const Case& test_case) { return stream << test_case.name; }

// Single ops, with awkward options.
std::vector<Case> convolution_cases();
std::vector<Case> matmul_cases();
std::vector<Case> elementwise_cases();
std::vector<Case> reduction_cases();
std::vector<Case> movement_cases();

// What networks are made of, and what the compiler fuses.
std::vector<Case> block_cases();
// To more keys than one step takes, and as converters write it.
std::vector<Case> attention_cases();
// Unusual outputs, extreme values and extreme sizes.
std::vector<Case> edge_cases();
// NaN, infinities and masks: where they go, and where they must not.
std::vector<Case> non_finite_cases();
// Random graphs: of floats over images, and of integers of any rank and type.
constexpr int kRandomGraphs = 40;  // Of each kind, unless more are asked for.
std::vector<Case> random_cases(int count);
std::vector<Case> exact_cases(int count);

}  // namespace litefuse::test

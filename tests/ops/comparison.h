#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/compile.h"
#include "device/device.h"
#include "ops/net.h"

// Holds a compiled graph against the reference.
namespace litefuse::test {

double tolerance(Precision precision);
int exhaustive_seeds();  // LITEFUSE_TEST_ALL, or 0.
uint64_t seed_of(std::string_view name);
std::vector<Bytes> inputs_for(const Net& net, Precision precision);

std::string describe(const Program& program);
std::string describe(const Graph& graph);

struct Data {
  std::vector<Bytes> inputs;
  std::vector<Bytes> outputs;
};

// These two give what is wrong, or nothing.
std::string compare(std::span<const float> got, std::span<const float> expected, double tolerance);
std::string run_and_compare(Device& device, const Program& program, const Data& data, double tolerance);

}  // namespace litefuse::test

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/compile.h"
#include "runtime/exec/executable.h"
#include "selftest/net.h"

// Holds a compiled graph against the reference.
namespace litefuse::test {

double tolerance(Precision precision);
uint64_t seed_of(std::string_view name);
std::vector<Bytes> inputs_for(const Net& net, Precision precision);

std::string describe(const Program& program);
std::string describe(const Graph& graph);

struct Data {
  std::vector<Bytes> inputs;
  std::vector<Bytes> outputs;
};

// These give what is wrong, or nothing.
std::string compare(std::span<const float> got, std::span<const float> expected, double tolerance);
std::string run_and_compare(Device& device, const Program& program, const Data& data, double tolerance);
std::string run_and_compare(Executable& executable, const Data& data, double tolerance);

}  // namespace litefuse::test

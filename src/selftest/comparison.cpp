#include "selftest/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/half.h"
#include "base/hash.h"

namespace litefuse::test {

// No element may be further off than this many tolerances, relative to its own size or the tensor's typical one.
constexpr double kElementTolerances = 10;

// In f16 every elementwise step rounds, rather than the last of a fused run alone.
double tolerance(Precision precision) { return std::array{1e-5, 3e-3, 1e-2}.at(static_cast<size_t>(precision)); }

uint64_t seed_of(std::string_view name) {
  uint64_t seed = 0;
  for (const char letter : name) seed = hash_combine(seed, letter);
  return seed;
}

// In the fp16 mode they are exact in fp16 already, so that their rounding cannot move a floor or a softmax.
std::vector<Bytes> inputs_for(const Net& net, Precision precision) {
  std::vector<Bytes> inputs;
  for (std::vector<float> values : net.input_values()) {
    if (precision != Precision::kF32) {
      for (float& value : values) value = half_to_float(float_to_half(value));
    }
    inputs.push_back(Bytes::of(std::move(values)));
  }
  return inputs;
}

std::string compare(std::span<const float> got, std::span<const float> expected, double tolerance) {
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(expected[i])) continue;
    error += std::pow(static_cast<double>(got[i]) - expected[i], 2);
    norm += std::pow(static_cast<double>(expected[i]), 2);
  }
  const double typical = std::sqrt(norm / static_cast<double>(got.size()));
  size_t wrong = 0;
  std::string examples;
  for (size_t i = 0; i < got.size(); ++i) {
    const double bound = kElementTolerances * tolerance * std::max<double>(std::abs(expected[i]), typical);
    if (std::isnan(got[i]) && std::isnan(expected[i])) continue;
    if (got[i] == expected[i] || (std::isfinite(expected[i]) && std::abs(got[i] - expected[i]) <= bound)) continue;
    if (++wrong <= 4) examples += fmt::format("; [{}] is {}, not {}", i, got[i], expected[i]);
  }
  if (wrong == 0 && error <= tolerance * tolerance * norm) return "";
  return fmt::format("relative error {:.3g}; {} of {} elements are off{}", std::sqrt(error / norm), wrong, got.size(),
                     examples);
}

std::string describe(const Program& program) {
  std::string text;
  for (const Dispatch& dispatch : program.dispatches) {
    text += fmt::format("\n  {} [{}]:", program.kernels[dispatch.kernel].name, dispatch.variant);
    for (const Origin& origin : dispatch.ops) text += fmt::format(" {}#{}", origin.name, origin.index);
  }
  return text;
}

std::string describe(const Graph& graph) {
  std::string text = "graph:";
  for (const Op& op : graph.ops) {
    text += fmt::format("\n  #{} t{}{} = {}", op.origin.index, op.output, to_string(graph.shape(op.output)),
                        op.origin.name);
    for (const TensorId id : op.inputs) text += fmt::format(" {}{}", graph.is_constant(id) ? 'c' : 't', id);
  }
  return text;
}

std::string run_and_compare(Device& device, const Program& program, const Data& data, double tolerance) {
  Executable executable(device, program, {.poison = true});
  return run_and_compare(executable, data, tolerance);
}

std::string run_and_compare(Executable& executable, const Data& data, double tolerance) {
  for (size_t i = 0; i < data.inputs.size(); ++i) executable.write_input(i, data.inputs[i].as<std::byte>());
  const auto run = [&] {
    executable.run();
    std::vector<std::vector<std::byte>> outputs;
    for (size_t i = 0; i < data.outputs.size(); ++i)
      executable.read_output(i, outputs.emplace_back(data.outputs[i].size()));
    return outputs;
  };
  const auto outputs = run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string fault = compare(Bytes::of(outputs[i]).as<float>(), data.outputs[i].as<float>(), tolerance);
    if (!fault.empty()) return fmt::format("output {}: {}", i, fault);
  }
  return run() == outputs ? "" : "a second run gives other bits";
}

}  // namespace litefuse::test

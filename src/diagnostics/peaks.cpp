#include "diagnostics/peaks.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "runtime/exec/executable.h"

namespace litefuse {
namespace {

struct KnownDevice {
  std::string_view name;
  double float_teraflops;
  double fp16_mma_teraflops;
  double terabytes;
};

constexpr std::array kKnownDevices = {KnownDevice{"H100 80GB HBM3", 67, 800, 3.0}};

// The microseconds of one run of the graph, in a chain of dependent runs.
double time_in_chain(Device& device, Graph graph, Precision precision, int length) {
  const Executable executable(device, compile(std::move(graph), device.target(), {.precision = precision}));
  std::vector<Launch> chain;
  for (int link = 0; link < length; ++link) {
    chain.insert(chain.end(), executable.launches().begin(), executable.launches().end());
  }
  for (int i = 1; i < std::ssize(chain); ++i) chain[i].after = {i - 1};
  const std::unique_ptr<Recording> recording = device.record(chain);
  return std::min({recording->time(1), recording->time(2), recording->time(2)}) / length;
}

Graph negation(int64_t count) {
  Graph graph;
  graph.outputs = {graph.add_op(op::Elementwise{Function::kNeg}, {graph.add_input(ElementType::kF32, {count})})};
  return graph;
}

Graph gemm(int64_t side) {
  Graph graph;
  const TensorId left = graph.add_input(ElementType::kF32, {side, side});
  const TensorId right =
      graph.add_constant(ElementType::kF32, {side, side}, Bytes::of(std::vector(side * side, 0.01F)));
  graph.outputs = {graph.add_op(op::MatMul{true}, {left, right})};
  return graph;
}

}  // namespace

diagnostics::Peaks find_peaks(Device& device, Precision precision) {
  constexpr int kLongChain = 200;
  constexpr double kTeraPerMicrosecond = 1e6;
  const Target& target = device.target();
  diagnostics::Peaks peaks{.launch_us = time_in_chain(device, negation(4), precision, kLongChain)};
  for (const KnownDevice& known : kKnownDevices) {
    if (target.name.find(known.name) == std::string::npos) continue;
    const bool on_tensor_cores = precision != Precision::kF32 && target.matrix;
    peaks.flops_per_us = (on_tensor_cores ? known.fp16_mma_teraflops : known.float_teraflops) * kTeraPerMicrosecond;
    peaks.bytes_per_us = known.terabytes * kTeraPerMicrosecond;
    return peaks;
  }
  peaks.measured = true;
  const int64_t side = target.is_cpu ? 256 : 2048;
  peaks.flops_per_us = static_cast<double>(2 * side * side * side) / time_in_chain(device, gemm(side), precision, 2);
  const int64_t bytes = std::min(int64_t{target.is_cpu ? 16 : 128} << 20, target.max_allocation_bytes / 2);
  peaks.bytes_per_us = static_cast<double>(2 * bytes) / time_in_chain(device, negation(bytes / 4), precision, 2);
  return peaks;
}

}  // namespace litefuse

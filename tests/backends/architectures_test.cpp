// The kernels of a small network, compiled by NVRTC for each generation of NVIDIA's GPUs. No GPU is needed.
#include <gtest/gtest.h>

#include <optional>

#include "backends/cuda/compiler.h"
#include "base/error.h"
#include "base/parallel.h"
#include "compiler/compile.h"
#include "print/print.h"
#include "selftest/net.h"
#include "target/named_targets.h"

namespace litefuse::test {
namespace {

struct Generation {
  int architecture;
  int64_t shared_kibibytes;  // For one group.
  int driver;                // Jetson's older boards need NVRTC 12.
};

Target target_of(const Generation& generation) {
  const int architecture = generation.architecture;
  Target target = named_target(architecture >= 90 ? "h100" : architecture >= 80 ? "a100" : "t4");
  target.architecture = architecture;
  target.max_shared_bytes = target.shared_bytes_per_unit = generation.shared_kibibytes * 1024;
  target.wgmma = architecture == 90;
  if (architecture < 75) target.matrix.reset();
  return target;
}

// A stem, an inverted residual with squeeze-excite, a wide convolution, attention and a classifier.
Graph network() {
  Net net(0);
  const TensorId stem = net.relu6(net.conv(net.input({1, 64, 64, 3}), 32, {same(3, 2), same(3, 2)}));
  const TensorId wide = net.relu6(net.depthwise(net.relu6(net.pointwise(stem, 96)), {same(3), same(3)}));
  const TensorId gate = net.apply(Function::kSigmoid, net.pointwise(net.mean(wide, {1, 2}), 96));
  const TensorId block = net.add(stem, net.pointwise(net.mul(wide, gate), 32));
  const TensorId pooled = net.pool(Reduction::kMax, block, {same(3, 2), same(3, 2)});
  const TensorId tokens = net.layer_norm(net.reshape(net.conv(pooled, 64, {same(3), same(3)}), {1, 256, 64}));
  const TensorId scores = net.softmax(net.matmul(net.dense(tokens, 64), net.dense(tokens, 64), true), 2);
  net.output(net.dense(net.mean(net.matmul(scores, tokens), {1}), 10));
  return net.graph();
}

class Architectures : public testing::TestWithParam<Generation> {};

TEST_P(Architectures, NvrtcCompilesANetwork) {
  const Generation& generation = GetParam();
  std::optional<cuda::Compiler> compiler;
  try {
    compiler = cuda::Compiler::find(generation.architecture, generation.driver);
  } catch (const RunError& error) {
    GTEST_SKIP() << error.what();
  }
  if (compiler->architecture() != generation.architecture) GTEST_SKIP() << "too new for " << compiler->identity();
  const Target target = target_of(generation);
  for (const Precision precision : {Precision::kF32, Precision::kF32F16, Precision::kF16}) {
    const Program program = compile(network(), target, {.precision = precision});
    ASSERT_FALSE(program.kernels.empty());
    std::vector<std::string> binaries(program.kernels.size());
    parallel_for(binaries.size(), [&](size_t i) {
      binaries[i] = compiler->compile(program.kernels[i].name, print_kernel(program.kernels[i], target));
    });
    for (const std::string& binary : binaries) {
      EXPECT_EQ(binary.substr(1, 3), "ELF");
      EXPECT_EQ(binary.find("__cuda_syscall"), std::string::npos) << "a cubin imports a driver call";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, Architectures,
                         testing::Values(Generation{53, 48, 12000}, Generation{72, 96, 12000},
                                         Generation{75, 64, 13000}, Generation{80, 163, 13000},
                                         Generation{86, 99, 13000}, Generation{89, 99, 13000},
                                         Generation{90, 227, 13000}, Generation{100, 227, 13000},
                                         Generation{120, 99, 13000}, Generation{121, 99, 13000}),
                         [](const auto& test) { return fmt::format("sm_{}", test.param.architecture); });

}  // namespace
}  // namespace litefuse::test

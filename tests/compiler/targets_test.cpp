// What the compiler chooses for devices that are not at hand.
#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "compiler/compile.h"
#include "print/print.h"
#include "selftest/net.h"
#include "target/named_targets.h"
#include "target/vendors.h"

namespace litefuse::test {
namespace {

// Two dense 3x3 convolutions and a depthwise one, kept apart by a mean over each result as one row.
Graph network(int64_t side = 32, int64_t channels = 32) {
  Net n(1);
  const auto centred = [&](TensorId x) { return n.sub(x, n.mean(n.reshape(x, {side * side * channels}), {0})); };
  TensorId x = n.relu(n.conv(n.input({1, side, side, channels}), channels, {same(3), same(3)}));
  x = n.relu(n.conv(centred(x), channels, {same(1), same(1)}));
  x = n.depthwise(centred(x), {same(3), same(3)});
  n.output(n.add(n.apply(Function::kSigmoid, x), n.scalar(1)));
  return n.graph();
}

// As PyTorch writes it, for `x` of [batch, heads, tokens, depth].
TensorId attend_with_joined_heads(Net& n, TensorId x) {
  const Shape shape = n.shape(x);
  const auto joined = [&](TensorId y) { return n.reshape(y, {shape[0] * shape[1], shape[2], n.channels(y)}); };
  const auto parted = [&](TensorId y) { return n.reshape(y, {shape[0], shape[1], shape[2], n.channels(y)}); };
  const TensorId scores = n.add(parted(n.matmul(joined(x), joined(x), true)), n.constant({shape[0], 1, 1, shape[2]}));
  return parted(n.matmul(joined(n.softmax(scores, 3)), joined(x)));
}

Program compile_for(const char* target, Precision precision = Precision::kF32F16, const Graph& graph = network()) {
  return compile(graph, named_target(target), {.precision = precision});
}

bool uses(const Program& program, Variant variant) {
  return std::ranges::any_of(program.dispatches,
                             [&](const Dispatch& d) { return std::ranges::count(d.variants, variant) > 0; });
}

int count(const Program& program, Storage storage) { return program.storage_counts.at(static_cast<size_t>(storage)); }

std::string code_of(const Program& program, const char* target) {
  std::string code;
  for (const ir::Kernel& kernel : program.kernels) code += print_kernel(kernel, named_target(target));
  return code;
}

TEST(Targets, AreRecognisedFromTheDriversWords) {
  EXPECT_EQ(recognize_vendor("QUALCOMM Adreno(TM) 740"), Vendor::kAdreno);
  EXPECT_EQ(recognize_vendor("Mali-G78 r1p0 ARM"), Vendor::kMali);
  EXPECT_EQ(recognize_vendor("Apple M2 Pro"), Vendor::kApple);
  EXPECT_EQ(recognize_vendor("AMD Radeon Pro 5500M Compute Engine Apple"), Vendor::kAmd);
  EXPECT_EQ(recognize_vendor("gfx1100 Advanced Micro Devices, Inc."), Vendor::kAmd);
  EXPECT_EQ(recognize_vendor("Intel(R) Iris(R) Xe Graphics"), Vendor::kIntel);
  EXPECT_EQ(recognize_vendor("NVIDIA GeForce RTX 4090"), Vendor::kNvidia);
  EXPECT_EQ(recognize_vendor("PowerVR B-Series"), Vendor::kUnknown);
}

TEST(Targets, NestedViewsDoNotMultiplyTheCode) {
  Net n(1);
  TensorId x = n.input({1, 5, 5, 4});
  for (int round = 0; round < 8; ++round) x = n.concat(1 + round % 2, {n.slice(x, 1 + round % 2, 1, 1), x, x});
  n.output(n.conv(x, 4, {same(3), same(3)}));
  EXPECT_LT(code_of(compile_for("h100", Precision::kF32, n.graph()), "h100").size(), 100'000U);
}

TEST(Targets, RepeatingBySlicesTakesNoKernel) {
  Net n(1);
  const TensorId x = n.input({1, 100, 8});
  std::vector<TensorId> parts(200);
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = n.slice(x, 1, i / 2, 1);
  n.output(n.conv(n.concat(1, parts), 8, {same(3)}));
  EXPECT_EQ(compile_for("h100", Precision::kF32, n.graph()).dispatches.size(), 1U);
}

TEST(Targets, ManyWorkgroupsShareALongSum) {
  Net n(1);
  n.output(n.reduce(Reduction::kSum, n.input({1, 3, 512, 512}), {1, 2, 3}));
  EXPECT_GE(compile_for("h100", Precision::kF32, n.graph()).kernels.at(0).workgroups, 64);
}

TEST(Targets, SplitKSharesALongMatmul) {
  Net n(1);
  n.output(n.dense(n.input({1, 100'000}), 4));
  EXPECT_GE(compile_for("h100", Precision::kF32, n.graph()).kernels.at(0).workgroups, 64);
}

TEST(Targets, TransposedConvolutionsTakeMatrixUnits) {
  Net n(1);
  n.output(n.transposed_conv(n.input({1, 32, 32, 64}), 64, {same(4, 2), same(4, 2)}, {64, 64}));
  EXPECT_TRUE(uses(compile_for("h100", Precision::kF32F16, n.graph()), Variant::kMatrix));
}

TEST(Targets, TheScoresOfLongAttentionStayOnTheChip) {
  constexpr int64_t kTokens = 2048;
  Net n(1);
  const TensorId x = n.dense(n.input({1, 4, kTokens, 32}), 32);
  n.output(attend_with_joined_heads(n, x));
  EXPECT_LT(compile_for("h100", Precision::kF32F16, n.graph()).arena_bytes, 4 * kTokens * kTokens);
}

TEST(Targets, AttentionWithItsHeadsInTheBatchIsOneKernel) {
  Net n(1);
  n.output(attend_with_joined_heads(n, n.input({4, 6, 128, 64})));
  EXPECT_EQ(compile_for("h100", Precision::kF32F16, n.graph()).dispatches.size(), 1U);
}

TEST(Targets, TransposesAroundAnActivationChangeNoKernel) {
  const auto kernels = [](bool channels_first) {
    Net n(1);
    TensorId x = n.conv(n.input({1, 20, 30, 32}), 64, {same(3), same(3)});
    if (channels_first) x = n.reshape(n.transpose(x, {0, 3, 1, 2}), {1, 64, 600});
    x = n.relu(x);
    if (channels_first) x = n.reshape(n.transpose(x, {0, 2, 1}), {1, 20, 30, 64});
    n.output(n.conv(x, 64, {same(3), same(3)}));
    return code_of(compile_for("h100", Precision::kF32F16, n.graph()), "h100");
  };
  EXPECT_TRUE(kernels(true) == kernels(false));
}

TEST(Targets, MobileGpusTakeTexturesAndTheOthersBuffers) {
  for (const char* target : {"adreno", "mali"}) {
    const Program program = compile_for(target);
    EXPECT_GT(count(program, Storage::kTexture2d), 0) << target;
    EXPECT_EQ(count(program, Storage::kBuffer), 0) << target;
    EXPECT_TRUE(uses(program, Variant::kBlocked)) << target;
  }
  for (const char* target : {"amd", "intel", "h100", "h100-opencl"}) {
    const Program program = compile_for(target);
    EXPECT_GT(count(program, Storage::kBuffer), 0) << target;
    EXPECT_EQ(count(program, Storage::kTexture2d), 0) << target;
  }
}

TEST(Targets, OnlyAdrenoAndAmdLeaveBuffersForWeights) {
  const auto leaves_buffers = [](const Program& p) {
    return uses(p, Variant::kConstantWeights) || uses(p, Variant::kTextureWeights);
  };
  EXPECT_TRUE(leaves_buffers(compile_for("adreno")));
  EXPECT_TRUE(uses(compile_for("adreno", Precision::kF32, network(8, 256)), Variant::kTextureWeights));
  EXPECT_TRUE(uses(compile_for("amd"), Variant::kConstantWeights));
  for (const char* target : {"mali", "intel", "h100"}) EXPECT_FALSE(leaves_buffers(compile_for(target))) << target;
}

TEST(Targets, TensorCoresServeFp16Only) {
  for (const char* target : {"apple", "h100", "a100", "t4", "h100-vulkan"}) {
    EXPECT_TRUE(uses(compile_for(target), Variant::kMatrix)) << target;
    EXPECT_FALSE(uses(compile_for(target, Precision::kF32), Variant::kMatrix)) << target;
  }
}

// Mesa's compiler spills from 32 accumulators on. scripts/registers asks it about whole models.
TEST(Targets, MalisThreadsTakeSmallerBlocksThanNvidias) {
  const auto largest_block = [](Vendor vendor) {
    Target target = named_target("mali-g610");
    target.vendor = vendor;
    Net n(1);
    n.output(n.conv(n.input({1, 56, 56, 64}), 128, {same(1), same(1)}));
    const std::string variant = compile(n.graph(), target, {}).dispatches.at(0).variant;
    std::istringstream block(variant.substr(variant.rfind("conv ") + 5));
    int outputs = 1;
    for (std::string extent; std::getline(block, extent, 'x');) outputs *= std::stoi(extent);
    return outputs;
  };
  EXPECT_GE(largest_block(Vendor::kNvidia), 32);
  EXPECT_LT(largest_block(Vendor::kMali), 32);
}

TEST(Targets, AttentionThatWouldSpillIsFusedOnlyWhereItsScoresAreTooLarge) {
  const auto is_fused = [](const char* target, int64_t tokens) {
    Net n(1);
    n.output(attend_with_joined_heads(n, n.input({1, 2, tokens, 64})));
    return std::ranges::any_of(compile_for(target, Precision::kF32, n.graph()).dispatches,
                               [](const Dispatch& d) { return d.variant.find("flash") != std::string::npos; });
  };
  EXPECT_TRUE(is_fused("amd", 256));
  EXPECT_TRUE(is_fused("mali-g610", 256));
  EXPECT_FALSE(is_fused("mali", 256));
  EXPECT_TRUE(is_fused("mali", 4096));
}

// Its transforms would spread an outlier beyond its window.
TEST(Targets, WinogradIsNeverChosenUnasked) {
  for (const Target& target : named_targets()) {
    EXPECT_FALSE(uses(compile_for(target.name.c_str(), Precision::kF32), Variant::kWinograd)) << target.name;
  }
}

TEST(Targets, HalfArithmeticOnlyInF16AndWhereThereIsSome) {
  EXPECT_NE(code_of(compile_for("mali", Precision::kF16), "mali").find("cl_khr_fp16"), std::string::npos);
  EXPECT_EQ(code_of(compile_for("mali"), "mali").find("cl_khr_fp16"), std::string::npos);
  EXPECT_EQ(compile_for("h100-opencl", Precision::kF16).kernels, compile_for("h100-opencl").kernels);
}

TEST(Targets, AppleTakesBuffersAndComputesInHalfOnlyInF16) {
  const Program program = compile_for("apple");
  EXPECT_GT(count(program, Storage::kBuffer), 0);
  EXPECT_EQ(count(program, Storage::kTexture2d), 0);
  EXPECT_FALSE(uses(program, Variant::kConstantWeights) || uses(program, Variant::kTextureWeights));
  const std::string code = code_of(program, "apple");
  EXPECT_NE(code.find("simdgroup_multiply_accumulate("), std::string::npos);
  EXPECT_EQ(code.find("const half v"), std::string::npos);
  EXPECT_NE(code_of(compile_for("apple", Precision::kF16), "apple").find("const half v"), std::string::npos);
}

TEST(Storages, ATensorThatDoesNotFitIsABufferAlone) {
  const Program program =
      compile(network(), named_target("adreno"), {.storage = Storage::kSingleTexture2d, .stores_io_too = true});
  EXPECT_GT(count(program, Storage::kBuffer), 0);
  Net n(1);
  n.output(n.pointwise(n.input({1, 4, 4, 3}), 9));
  const Program mixed =
      compile(n.graph(), named_target("adreno"), {.storage = Storage::kSingleTexture2d, .stores_io_too = true});
  EXPECT_EQ(count(mixed, Storage::kSingleTexture2d), 1);
  EXPECT_EQ(count(mixed, Storage::kBuffer), 1);
}

TEST(Storages, GuardsVanishOnlyWhereTheImageGivesZeros) {
  Net n(1);
  n.output(n.depthwise(n.input({1, 8, 8, 4}), {same(3), same(3)}));
  const auto selects = [&](Storage storage) {
    const CompileOptions options{.storage = storage, .variant = Variant::kDirect, .stores_io_too = true};
    const Program program = compile(n.graph(), named_target("adreno"), options);
    return std::ranges::count(print_kernel(program.kernels[program.dispatches.at(1).kernel], named_target("adreno")),
                              '?');
  };
  EXPECT_EQ(selects(Storage::kTexture2d), 0);
  EXPECT_GT(selects(Storage::kImageBuffer), 0);
}

TEST(Storages, OneThatTheDeviceLacksIsAnErrorThatListsTheOthers) {
  try {
    compile(network(), named_target("h100"), {.storage = Storage::kTexture3d});
    ADD_FAILURE() << "it compiled";
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "h100 has no storage texture_3d; it has buffer");
  }
}

}  // namespace
}  // namespace litefuse::test

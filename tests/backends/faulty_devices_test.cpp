// Each fault that real GPUs have, on the emulator. The op cases also run there; see ops/test_devices.h.
//
//   LITEFUSE_TEST_MODELS=folder   also runs the models in it whose names contain "int8"
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <map>

#include "backends/run_graph.h"
#include "base/files.h"
#include "base/half.h"
#include "emulator/emulator.h"
#include "emulator/faulty_device.h"
#include "runtime/engine.h"
#include "runtime/exec/probes.h"
#include "selftest/net.h"
#include "tuning/samples.h"

namespace litefuse::test {
namespace {

using emulator::Faults;
using enum ElementType;
using enum Function;

TensorId cast(Net& n, TensorId x, ElementType type) { return n.op(op::Elementwise{kCast, type}, {x}); }

std::vector<float> integers(Net& n, int64_t count, float lowest, float highest) {
  std::vector<float> values = n.random().floats(count, lowest, highest);
  for (float& value : values) value = std::floor(value);
  return values;
}

// As lowering writes QUANTIZE and a quantized CONV_2D. Its sums are outputs too.
void quantized_layer(Net& n) {
  const TensorId steps = n.apply(kRoundAway, n.apply(kDiv, n.input({1, 8, 8, 64}, -12, 12), n.scalar(0.1F)));
  const TensorId x = cast(n, cast(n, cast(n, steps, kI32), kI8), kF32);
  const TensorId filter = n.constant_of({32, 3, 3, 64}, integers(n, 32L * 9 * 64, -127, 128));
  const TensorId sums = n.output(cast(n, n.op(op::Conv{{same(3), same(3)}}, {x, filter}), kI32));
  const TensorId scaled =
      n.op(op::Elementwise{kRescale}, {sums, n.whole(kI32, {1}, {1518500250}), n.whole(kI32, {1}, {-11})});
  n.output(cast(n, scaled, kI8));
}

void quotients(Net& n) {
  const TensorId x = n.input_of({64, 1}, integers(n, 64, 1, 100));
  const TensorId y = n.input_of({4}, {41, 0.1F, -0.3F, 7});
  for (const Function function : {kDiv, kFloorDiv, kFloorMod}) n.output(n.apply(function, x, y));
}

void many_inputs(Net& n) {
  std::vector<TensorId> parts(12);
  for (TensorId& part : parts) part = n.input({4, 8});
  n.output(n.concat(1, parts));
}

// A chain of ops, all of whose results a later kernel reads.
void many_results(Net& n) {
  std::vector<TensorId> chain = {n.apply(kFloor, n.input({1, 32, 32, 8}, -9, 9))};
  while (chain.size() < 7) chain.push_back(n.add(chain.back(), n.scalar(1)));
  TensorId total = n.reduce(Reduction::kMax, chain.back(), {1, 2, 3});
  for (const TensorId link : chain) total = n.add(total, n.transpose(link, {0, 2, 1, 3}));
  n.output(total);
}

struct Job {
  Graph graph;
  std::vector<Bytes> inputs;
  CompileOptions options;
  Outputs expected;
};

Job make_job(const std::function<void(Net&)>& build, const CompileOptions& options = {}) {
  Net net(1);
  build(net);
  Job job{.graph = net.graph(), .options = options};
  for (const std::vector<float>& values : net.input_values()) job.inputs.push_back(Bytes::of(values));
  job.expected = run_on_reference(job.graph, job.inputs);
  return job;
}

// A job that shows the fault.
Job witness_of(const Faults& faults) {
  if (faults.divides_by_reciprocal || faults.splits_fma) return make_job(quotients);
  if (faults.max_buffers > 0) return make_job(many_inputs);
  if (faults.max_written_images > 0) return make_job(many_results, {.storage = Storage::kTexture2d});
  if (faults.drops_nan) return make_job([](Net& n) { n.output(n.relu6(n.input_of({4}, {-1, NAN, 3, 7}))); });
  if (!faults.truncates_texels) return make_job(quantized_layer, {.variant = Variant::kMatrix});
  Job job = make_job(
      [](Net& n) {
        n.output(n.apply(kNeg, n.input({1, 4, 4, 8}, -300, 300)));
      },
      {.precision = Precision::kF32F16, .storage = Storage::kTexture2d, .stores_io_too = true});
  std::vector<float> values;
  for (const float value : job.inputs[0].as<float>()) values.push_back(half_to_float(float_to_half(value)));
  job.expected = run_on_reference(job.graph, {Bytes::of(values)});
  return job;
}

std::unique_ptr<Device> open_probed(const Faults& faults) {
  std::unique_ptr<Device> device = emulator::open_faulty(faults);
  device->set_target(probe(*device));
  return device;
}

class FaultyDevice : public testing::TestWithParam<Faults> {
 protected:
  void SetUp() override {
    if (const auto reason = emulator::why_unavailable()) GTEST_SKIP() << *reason;
    device = open_probed(GetParam());
  }

  bool is_exact(const Job& job) const {
    return run_on_device(*device, job.graph, job.inputs, job.options) == job.expected;
  }

  std::unique_ptr<Device> device;
};

TEST_P(FaultyDevice, ProbesFindThatFaultAlone) {
  const Faults& faults = GetParam();
  const Arithmetic expected = {.float_mma_sums = faults.sums != emulator::MmaSums::kHalf,
                               .integer_mma_sums = faults.sums == emulator::MmaSums::kFloat,
                               .rounded_division = !faults.divides_by_reciprocal,
                               .fused_multiply_add = !faults.splits_fma,
                               .rounded_texels = !faults.truncates_texels,
                               .min_max_keep_nan = !faults.drops_nan};
  EXPECT_EQ(device->target().arithmetic, expected);
  EXPECT_EQ(describe_findings(device->target()).size(), expected == Arithmetic{} ? 0 : 1);
}

TEST_P(FaultyDevice, IsExactWithTheWorkaround) {
  EXPECT_TRUE(is_exact(witness_of(GetParam())));
  EXPECT_TRUE(is_exact(make_job(quantized_layer)));
}

TEST_P(FaultyDevice, FailsWithoutTheWorkaround) {
  const Job job = witness_of(GetParam());
  device->set_target(emulator::healthy_target(GetParam()));
  const Program program = compile(job.graph, device->target(), job.options);
  const Faults& faults = GetParam();
  if (faults.lacks_int64 || faults.max_buffers + faults.max_written_images + faults.max_threads > 0) {
    EXPECT_THROW(Executable(*device, program), RunError);
  } else {
    Executable executable(*device, program);
    EXPECT_FALSE(run_loaded(executable, job.graph, job.inputs) == job.expected);
  }
}

std::vector<Sample> run_model(const std::shared_ptr<const ModelFile>& file, const FoundDevice& found) {
  Engine engine(file, {}, found);
  engine.prepare();
  const std::vector<Sample> inputs = random_samples(engine.inputs());
  for (size_t i = 0; i < inputs.size(); ++i) engine.write_input(i, inputs[i].bytes);
  engine.run();
  std::vector<Sample> outputs = random_samples(engine.outputs());
  for (size_t i = 0; i < outputs.size(); ++i) engine.read_output(i, outputs[i].bytes);
  return outputs;
}

// Float outputs come from ops such as SOFTMAX, which may differ in their last places.
void expect_model_exact(const Faults& faults, const std::string& path) {
  static std::map<std::string, std::vector<Sample>> references;
  const std::shared_ptr<const ModelFile> file = load_model_file(path);
  std::vector<Sample>& expected = references[path];
  if (expected.empty()) expected = run_model(file, {});
  const std::vector<Sample> actual = run_model(file, {.open = [&] { return open_probed(faults); }});
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_LE(relative_error(actual[i], expected[i]), is_float(expected[i].type) ? 1e-6 : 0)
        << path << ", output " << i;
  }
}

TEST_P(FaultyDevice, QuantizedModelsAreExact) {
  const std::optional<std::string> folder = environment("LITEFUSE_TEST_MODELS");
  if (!folder) GTEST_SKIP() << "LITEFUSE_TEST_MODELS names no folder of models";
  for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == ".tflite" && path.stem().string().find("int8") != std::string::npos)
      expect_model_exact(GetParam(), path.string());
  }
}

INSTANTIATE_TEST_SUITE_P(Emulated, FaultyDevice,
                         testing::ValuesIn(emulator::known_faults().begin(), emulator::known_faults().end()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace litefuse::test

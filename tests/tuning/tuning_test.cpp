// The tuner and its store, on a device that only pretends to run.
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <limits>
#include <set>
#include <thread>

#include "base/scratch.h"
#include "runtime/exec/executable.h"
#include "selftest/net.h"
#include "target/named_targets.h"
#include "tuning/chooser.h"

namespace litefuse::test {
namespace {

// A kernel's time is a hash of its text, so that the rules' choices are seldom the best.
class PretendDevice final : public Device {
 public:
  std::set<std::string> trusted;  // The texts of the untuned kernels.
  bool collecting = false;
  bool others_are_wrong = false;
  bool others_do_not_compile = false;
  bool others_do_not_launch = false;
  bool others_are_slow_in_programs = false;

  PretendDevice() : Device(named_target("t4")) {}

  std::string compiler_identity() const override { return {}; }
  std::unique_ptr<Buffer> allocate(int64_t /*bytes*/, BufferUse /*use*/) override {
    return std::make_unique<Memory>(*this);
  }
  void wait() override {}

  std::string compile(const KernelSource& source) const override {
    if (others_do_not_compile && !trusted.contains(source.text)) fail("it does not compile");
    return source.text;
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& /*source*/, const std::string& binary) override {
    if (collecting) trusted.insert(binary);
    return std::make_unique<Kernel>(1 + std::stoull(digest(binary), nullptr, 16) % 16, trusted.contains(binary));
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    auto replay = std::make_unique<Replay>(*this);
    for (const Launch& launch : launches) {
      const auto& kernel = dynamic_cast<const Kernel&>(*launch.kernel);
      replay->microseconds += kernel.microseconds;
      replay->trusted &= kernel.trusted;
    }
    if (others_do_not_launch && !replay->trusted) fail("it does not launch");
    return replay;
  }

 private:
  struct Kernel final : LoadedKernel {
    Kernel(uint64_t time, bool known) : microseconds(static_cast<double>(time)), trusted(known) {}
    double microseconds;
    bool trusted;
  };

  struct Memory final : Buffer {
    explicit Memory(const PretendDevice& owner) : device(owner) {}
    void write(std::span<const std::byte> /*bytes*/) override {}
    void read(std::span<std::byte> bytes) override { std::ranges::fill(bytes, device.result_); }
    const PretendDevice& device;
  };

  struct Replay final : Recording {
    explicit Replay(PretendDevice& owner) : device(owner) {}
    double time(int /*repeats*/) override { return microseconds; }
    void submit() override {
      device.result_ = device.others_are_wrong && !trusted ? std::byte{0x41} : std::byte{0x40};
      if (trusted != device.others_are_slow_in_programs) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    PretendDevice& device;
    double microseconds = 0;
    bool trusted = true;
  };

  std::byte result_{};
};

Graph block(int64_t channels = 16) {
  Net net(0);
  const TensorId wide = net.relu(net.pointwise(net.input({1, 16, 16, channels}), 32));
  net.output(net.pointwise(net.depthwise(wide, {same(3), same(3)}), channels));
  return net.graph();
}

struct Outcome {
  std::vector<std::string> kernels;
  TuningReport report;
  std::string file;
};

class Tuning : public testing::Test {
 protected:
  void SetUp() override {
    const Settings settings;
    device.collecting = true;
    const Executable loaded(device, Chooser(block(), device, settings, "").choose());
    device.collecting = false;
    untuned = choose(Tune::kNone).kernels;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  static Outcome outcome_of(const Chooser& chooser, const Program& program) {
    Outcome outcome{{}, chooser.report(), chooser.export_choice()};
    for (const Dispatch& dispatch : program.dispatches) outcome.kernels.push_back(dispatch.variant);
    return outcome;
  }

  Outcome choose(const Settings& settings) {
    Chooser chooser(block(), device, settings, folder);
    const Program program = chooser.choose();
    return outcome_of(chooser, program);
  }
  Outcome choose(Tune level, double seconds = 1e6) { return choose({.tune = level, .tune_seconds = seconds}); }

  Outcome import_file(const std::string& contents, Graph graph = block()) {
    const Settings settings;
    Chooser chooser(std::move(graph), device, settings, folder);
    const Program program = chooser.import_choice(contents);
    return outcome_of(chooser, program);
  }

  std::string refusal_of(const std::string& contents, Graph graph = block()) {
    try {
      import_file(contents, std::move(graph));
    } catch (const InputError& error) {
      return error.what();
    }
    return "it was taken";
  }

  std::string folder = test::new_folder();
  PretendDevice device;
  std::vector<std::string> untuned;
};

TEST_F(Tuning, IsRememberedForItsLevelAndBelowButNotForNone) {
  const Outcome first = choose(Tune::kFull);
  EXPECT_GT(first.report.trials, 0);
  EXPECT_NE(first.kernels, untuned);
  for (const Tune level : {Tune::kFull, Tune::kFast}) {
    const Outcome again = choose(level);
    EXPECT_EQ(again.kernels, first.kernels);
    EXPECT_EQ(again.report.trials, 0);
    EXPECT_FALSE(again.report.validation);
  }
  EXPECT_EQ(choose(Tune::kNone).kernels, untuned);
}

TEST_F(Tuning, ResumesWhereItWasStopped) {
  const Outcome whole = choose(Tune::kFast);
  std::filesystem::remove_all(folder);
  {
    const InterruptScope once_measured([&] {
      if (std::filesystem::exists(folder)) fail("stop");
    });
    EXPECT_THROW(choose(Tune::kFast), RunError);
  }
  const Outcome resumed = choose(Tune::kFast);
  EXPECT_LT(resumed.report.trials, whole.report.trials);
  EXPECT_EQ(resumed.kernels, whole.kernels);
}

TEST_F(Tuning, GoesOnOnlyUnderALargerBudget) {
  constexpr double kInstant = 1e-9;
  EXPECT_EQ(choose(Tune::kFull, kInstant).kernels, untuned);
  EXPECT_EQ(choose(Tune::kFull, kInstant).report.trials, 0);
  EXPECT_GT(choose(Tune::kFull).report.trials, 0);
}

TEST_F(Tuning, DamagedFilesAreMisses) {
  const Outcome first = choose(Tune::kFast);
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::filesystem::resize_file(file, file.file_size() - 2);
  }
  const Outcome again = choose(Tune::kFast);
  EXPECT_EQ(again.report.trials, first.report.trials);
  EXPECT_EQ(again.kernels, first.kernels);
}

TEST_F(Tuning, RefusesAWinnerWithOtherOutputs) {
  device.others_are_wrong = true;
  const Outcome outcome = choose(Tune::kFull);
  EXPECT_EQ(outcome.kernels, untuned);
  EXPECT_TRUE(outcome.report.validation.value_or(Validation{}).problem.starts_with("its outputs are off"));
  EXPECT_EQ(choose(Tune::kFull).kernels, untuned);
}

TEST_F(Tuning, RefusesAWinnerThatIsSlowerAsAWhole) {
  device.others_are_slow_in_programs = true;
  const Outcome outcome = choose(Tune::kFull);
  EXPECT_TRUE(outcome.report.validation);
  EXPECT_EQ(outcome.kernels, untuned);
}

TEST_F(Tuning, DropsKernelsThatDoNotCompile) {
  device.others_do_not_compile = true;
  EXPECT_EQ(choose(Tune::kFull).kernels, untuned);
}

TEST_F(Tuning, DropsKernelsThatDoNotLaunch) {
  device.others_do_not_launch = true;
  EXPECT_EQ(choose(Tune::kFull).kernels, untuned);
}

TEST_F(Tuning, TravelsToTheSameGpuAlone) {
  const Outcome first = choose(Tune::kFull);
  std::filesystem::remove_all(folder);
  Target smaller = device.target();
  smaller.max_allocation_bytes -= 1 << 20;  // Another driver keeps more for itself.
  device.set_target(smaller);
  EXPECT_EQ(import_file(first.file).kernels, first.kernels);
  const Outcome later = choose(Tune::kFull);
  EXPECT_EQ(later.report.trials, 0);
  EXPECT_EQ(later.kernels, first.kernels);

  EXPECT_TRUE(refusal_of(first.file, block(24)).starts_with("it was tuned for another model"));
  EXPECT_EQ(refusal_of(first.file.substr(0, first.file.size() - 3)), "it is damaged");
  EXPECT_TRUE(refusal_of("litefuse tuning, format 999\n").starts_with("it has format 999"));
  EXPECT_TRUE(refusal_of("").starts_with("it is not a file of"));
  device.set_target(named_target("a100"));
  EXPECT_EQ(refusal_of(first.file), "it was tuned on t4 through CUDA, but this is a100 through CUDA");
}

TEST_F(Tuning, AFileOfAnotherVersionKeepsTheKernelsThatStillExist) {
  const Outcome first = choose(Tune::kFull);
  TuningFile file = from_json(first.file);
  file.compiler = file.graph = "another";
  // That version had a kernel more, for an op that is now folded away.
  file.kernels.insert(file.kernels.begin(), {{{99, "RESHAPE"}}, {4}, 1, compiler::TileSchedule{.tile = {4}}});
  std::filesystem::remove_all(folder);
  const Outcome imported = import_file(to_json(file));
  EXPECT_EQ(imported.kernels, first.kernels);
  EXPECT_EQ(imported.report.imported.value_or(ImportReport{}).kept, file.kernels.size() - 1);
}

TEST_F(Tuning, TheRulesChooseInPlaceOfAnUnknownStrategy) {
  std::string file = choose(Tune::kFull).file;
  for (size_t at = 0; (at = file.find(R"("strategy":")", at)) != std::string::npos;) file.insert(at += 12, "old ");
  std::filesystem::remove_all(folder);
  const Outcome imported = import_file(file);
  EXPECT_EQ(imported.kernels, untuned);
  EXPECT_EQ(imported.report.imported.value_or(ImportReport{.kept = 1}).kept, 0);
}

TEST_F(Tuning, TheStoreKeepsEveryFieldAndBothWritersMeasurements) {
  const compiler::Compilation compilation(block(), device.target(), {});
  const TuningStore store(compilation, {}, folder);
  const compiler::TileSchedule odd{.tile = {1, 2, 3},
                                   .threads = 96,
                                   .matrix = true,
                                   .share_weights = true,
                                   .persistent = true,
                                   .weight_memory = compiler::WeightMemory::kTexture,
                                   .blocking = compiler::Blocking::kOne,
                                   .variation = UINT64_MAX};
  const compiler::GemmSchedule gemm{.rows = 128, .stages = 5, .producer = true};
  store.store_measurements({{" a\n1 ", {{odd, 0.1}}}});
  store.store_measurements({{" a\n1 ", {{gemm, 2.5}}}, {"b", {{odd, 3}, {gemm, kFailedTrial}}}});
  EXPECT_EQ(store.find_measurements(), (Measurements{{" a\n1 ", {{odd, 0.1}, {gemm, 2.5}}}, {"b", {{odd, 3}}}}));
  EXPECT_TRUE(TuningStore(compilation, {.precision = Precision::kF16}, folder).find_measurements().empty());
}

Sample floats(const std::vector<float>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {ElementType::kF32, {bytes.begin(), bytes.end()}};
}

TEST(Samples, DifferWithoutLimitWhereOnlyOneIsFinite) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_DOUBLE_EQ(relative_error(floats({3, 5, kNan}), floats({3, 4, kNan})), 0.2);
  EXPECT_TRUE(std::isinf(relative_error(floats({3, kNan}), floats({3, 4}))));
  EXPECT_TRUE(std::isinf(relative_error(floats({3, 4}), floats({3, kNan}))));
}

}  // namespace
}  // namespace litefuse::test

// State, signatures and kept tensors. The Python tests hold the ops against LiteRT.
#include <limits>

#include "runtime/backend_fixture.h"
#include "runtime/logged_device.h"
#include "runtime/small_models.h"

namespace litefuse::test {
namespace {

using State = OnEachBackend;

float first_of(const HostTensor& tensor) { return tensor.bytes.as<float>()[0]; }

TEST_P(State, IsSharedBySignaturesAndOutlivesEither) {
  std::optional<Engine> adding(std::in_place, total_model(), settings());
  Engine scaling = adding->sibling(1);
  EXPECT_THROW(run_on(scaling, 10), RunError);
  EXPECT_EQ(run_on(*adding, 1), 1);
  EXPECT_EQ(run_on(scaling, 10), 10);
  EXPECT_EQ(run_on(*adding, 2), 3);
  adding.reset();
  EXPECT_EQ(run_on(scaling, 10), 30);
}

TEST_P(State, OfResourcesIsRestoredOnlyByResetState) {
  Engine engine(total_model(), settings());
  EXPECT_EQ(run_on(engine, 1), 1);
  engine.reset_all_variables();
  EXPECT_EQ(run_on(engine, 1), 2);
  engine.reset_state();
  EXPECT_EQ(run_on(engine, 5), 5);
}

TEST_P(State, OfAVariableTensorIsReadWrittenAndReset) {
  Engine engine(variable_tensor_model(), settings());
  EXPECT_EQ(run_on(engine, 1), 1);
  EXPECT_EQ(run_on(engine, 2), 3);
  EXPECT_EQ(first_of(engine.read_tensor(1)), 3);
  engine.write_variable(1, std::as_bytes(std::span<const float>(std::vector<float>(4, 20))));
  EXPECT_EQ(run_on(engine, 1), 21);
  EXPECT_THROW(engine.write_variable(1, {}), InputError);
  EXPECT_THROW(engine.write_variable(0, std::vector<std::byte>(16)), InputError);
  engine.reset_all_variables();
  EXPECT_EQ(run_on(engine, 4), 4);
}

TEST_P(State, OfAVariableTensorIsResetOnlyByAResizeThatChangesAShapeAndSucceeds) {
  Engine engine(variable_tensor_model(), settings());
  EXPECT_EQ(run_on(engine, 1), 1);
  engine.resize_inputs({{1, 4}});
  EXPECT_EQ(run_on(engine, 1), 2);
  EXPECT_THROW(engine.resize_inputs({{1, 3}}), InputError);
  EXPECT_EQ(run_on(engine, 1), 3);
  engine.keep_all_tensors();
  Engine other = engine.sibling(0);
  EXPECT_EQ(run_on(other, 1), 4);
  EXPECT_EQ(run_on(engine, 1), 5);
  for (const Shape& shape : {Shape{4}, Shape{1, 4}, Shape{4}}) {
    engine.resize_inputs({shape});
    EXPECT_EQ(run_on(engine, 1), 1);
    EXPECT_EQ(run_on(engine, 1), 2);
  }
}

TEST_P(State, OfResourcesSurvivesAResize) {
  Engine engine(total_model(), settings());
  EXPECT_EQ(run_on(engine, 1), 1);
  engine.resize_inputs({{4}});
  EXPECT_EQ(run_on(engine, 1), 2);
}

TEST_P(State, IsUntouchedByTuningTracingAndLoadingAgain) {
  Settings tuning = settings();
  tuning.tune = Tune::kFast;
  tuning.tune_seconds = 0.01;
  Engine engine(total_model(), tuning);
  EXPECT_EQ(run_on(engine, 1), 1);
  engine.keep_all_tensors();
  engine.prepare();
  engine.trace(std::vector{Bytes::of(std::vector<float>(4, 100))}, [](const Step&) {});
  EXPECT_EQ(run_on(engine, 1), 2);
  EXPECT_EQ(first_of(engine.read_tensor(2)), 1);
}

TEST_P(State, AndLoopsComeToMakeNothingOnTheDevice) {
  if (!device().open) GTEST_SKIP() << "the reference has no device";
  for (const auto& model : {total_model(), loop_model()}) {
    DeviceLog log;
    Engine engine(model, settings(), logged(device(), log));
    for (int i = 0; i < 4; ++i) run_on(engine, 1);
    const int made = log.made;
    for (int i = 0; i < 9; ++i) run_on(engine, static_cast<float>(i));
    EXPECT_EQ(log.made, made);
  }
}

TEST_P(State, SurvivesMemoryRunningOutAtAnyPoint) {
  if (!device().open) GTEST_SKIP() << "the reference has no device";
  for (int failing = 0, failures = 1; failures > 0; ++failing) {
    DeviceLog log{.fails_at = failing};
    Engine engine(total_model(), settings(), logged(device(), log));
    failures = 0;
    for (int total = 1; total <= 3 && failures < 2;) {
      try {
        ASSERT_EQ(run_on(engine, 1), total) << failing;
        ++total;
      } catch (const RunError& error) {
        EXPECT_STREQ(error.what(), "out of device memory");
        ++failures;
      }
    }
    ASSERT_LE(failures, 1);
  }
}

TEST_P(State, OfALoopThatIsInterruptedIsReadyForTheNextRun) {
  bool is_armed = false;
  const InterruptScope scope([&] {
    if (is_armed) throw std::range_error("stop");
  });
  Engine engine(loop_model(), settings());
  engine.prepare();
  is_armed = true;
  EXPECT_THROW(run_on(engine, -std::numeric_limits<float>::infinity()), std::range_error);
  is_armed = false;
  EXPECT_EQ(run_on(engine, 1), 11);
}

TEST_P(State, OfIntermediatesIsReadableOnlyIfTheyAreKept) {
  Settings batched = settings();
  batched.batch = 2;
  Engine engine(chain_model(3), batched);
  EXPECT_EQ(run_on(engine, 1), 7);
  EXPECT_THROW(engine.read_tensor(2), InputError);
  EXPECT_THROW(engine.keep_tensors({99}), InputError);
  engine.keep_tensors({2});
  EXPECT_EQ(run_on(engine, 1), 7);
  EXPECT_EQ(first_of(engine.read_tensor(2)), 3);
  EXPECT_EQ(engine.read_tensor(2).shape, (Shape{2, 4}));
  EXPECT_THROW(engine.read_tensor(3), InputError);
  EXPECT_EQ(engine.tensor_shape(3), (Shape{2, 4}));
}

LITEFUSE_ON_EACH_BACKEND(State);

}  // namespace
}  // namespace litefuse::test

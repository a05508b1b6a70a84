#include <flatbuffers/flatbuffers.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "litefuse/litefuse.h"
#include "litert/file/schema.h"
#include "runtime/engine.h"
#include "runtime/logged_device.h"

namespace litefuse {
namespace {

// c = a + b, all of shape [1, 2].
std::vector<std::byte> sum_model() {
  namespace schema = tflite::schema;
  flatbuffers::FlatBufferBuilder builder;
  const auto list = [&](auto... items) { return builder.CreateVector(std::vector{items...}); };
  const auto tensor = [&](const char* name) {
    return schema::CreateTensor(builder, list(1, 2), schema::TensorType::FLOAT32, 0, builder.CreateString(name));
  };
  const auto add = schema::CreateOperator(builder, 0, list(0, 1), list(2));
  const auto graph =
      schema::CreateSubGraph(builder, list(tensor("a"), tensor("b"), tensor("c")), list(0, 1), list(2), list(add));
  schema::FinishModelBuffer(builder, schema::CreateModel(builder, 3, list(schema::CreateOperatorCode(builder)),
                                                         list(graph), list(schema::CreateBuffer(builder))));
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

using Floats = std::vector<float>;

void set(Session& session, size_t index, const Floats& values) {
  session.set_input(index, std::as_bytes(std::span(values)));
}

Floats result(Session& session) {
  session.run();
  Floats values(session.outputs()[0].bytes / sizeof(float));
  session.get_output(0, std::as_writable_bytes(std::span(values)));
  return values;
}

class SessionTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const BackendSurvey& survey = survey_backend(GetParam()); survey.devices.empty())
      GTEST_SKIP() << survey.problem;
  }

  Model model = Model::from_bytes(sum_model());
  Options options{GetParam(), "0", "f32"};
};

TEST_P(SessionTest, KeepsInputsAcrossRunsAndResizes) {
  Session session(model, options);
  EXPECT_EQ(session.device().backend, GetParam());
  EXPECT_EQ(session.inputs()[1].name, "b");
  EXPECT_EQ(result(session), (Floats{0, 0}));
  set(session, 0, {1, 2});
  set(session, 1, {10, 20});
  EXPECT_EQ(result(session), (Floats{11, 22}));

  session.resize_inputs({{2, 2}, {1, 2}});
  EXPECT_EQ(session.outputs()[0].shape, (Shape{2, 2}));
  EXPECT_EQ(result(session), (Floats{10, 20, 10, 20}));
  set(session, 1, {30, 40});
  // The first plan is taken up again, and must not bring its old inputs back.
  session.resize_inputs({{1, 2}, {1, 2}});
  EXPECT_EQ(result(session), (Floats{30, 40}));
}

TEST_P(SessionTest, BadArgumentsChangeNothing) {
  Session session(model, options, {{2, 2}, {1, 2}});
  Floats early(4);
  EXPECT_THROW(session.get_output(0, std::as_writable_bytes(std::span(early))), std::invalid_argument);
  set(session, 0, {1, 2, 3, 4});
  EXPECT_THROW(set(session, 0, {9, 9}), std::invalid_argument);
  EXPECT_THROW(set(session, 2, {9, 9}), std::invalid_argument);
  EXPECT_THROW(session.resize_inputs({{1, 2}}), std::invalid_argument);
  EXPECT_THROW(session.resize_inputs({{1, 3}, {1, 2}}), std::invalid_argument);
  EXPECT_THROW(session.resize_inputs({{1, 2}, {-1, 2}}), std::invalid_argument);
  EXPECT_EQ(result(session), (Floats{1, 2, 3, 4}));
}

INSTANTIATE_TEST_SUITE_P(Backends, SessionTest, testing::Values("cpu", "opencl", "vulkan", "metal", "cuda"),
                         [](const auto& test) { return test.param; });

TEST(Engine, NeitherARunNorAnEarlierShapeMakesAnythingOnTheDevice) {
  const FoundDevice real = choose_device("", "");
  if (!real.open) GTEST_SKIP() << "only the reference is present";
  test::DeviceLog log;
  Engine engine(load_model_bytes(sum_model()), Settings{}, test::logged(real, log));
  const auto run_with_rows = [&](int64_t rows) {
    engine.resize_input(0, {rows, 2});
    engine.prepare();
    std::vector<std::byte> bytes(rows * 8);
    engine.write_input(0, bytes);
    engine.run();
    engine.read_output(0, bytes);
  };
  run_with_rows(1);
  run_with_rows(2);
  const int made_at_first = log.made;
  EXPECT_GT(made_at_first, 0);
  for (const int64_t rows : {2, 2, 1, 1, 2}) run_with_rows(rows);
  EXPECT_EQ(log.made, made_at_first);
}

class ChoiceTest : public testing::Test {
 protected:
  std::string choose(const std::string& backend, const std::string& device) {
    return choose_device(backend, device, [&](std::string_view name) -> const BackendSurvey& { return machine[name]; })
        .name;
  }

  std::map<std::string_view, BackendSurvey> machine = {
      {"cuda", {{{"cuda", 0, "Big 4090", true}, {"cuda", 1, "Small", true}}}},
      {"vulkan", {{{"vulkan", 0, "Discrete", true}, {"vulkan", 1, "Software", false}}}},
      {"opencl", {{{"opencl", 0, "Built-in", true}, {"opencl", 1, "Host driver", false}}}},
      {"cpu", {{{"cpu", 0, "Reference", false}}}},
  };
};

TEST_F(ChoiceTest, PrefersAGpuThenACpuDriverThenTheReference) {
  EXPECT_EQ(choose("", ""), "Big 4090");
  machine["cuda"].devices.clear();
  EXPECT_EQ(choose("", ""), "Discrete");
  machine["vulkan"].devices.erase(machine["vulkan"].devices.begin());
  EXPECT_EQ(choose("", ""), "Built-in");
  machine["opencl"].devices.erase(machine["opencl"].devices.begin());
  EXPECT_EQ(choose("", ""), "Host driver");
  machine["opencl"].devices.clear();
  EXPECT_EQ(choose("", ""), "Software");
  machine["vulkan"].devices.clear();
  EXPECT_EQ(choose("", ""), "Reference");
}

TEST_F(ChoiceTest, TakesWebGpuOnlyForAGpuThatNoOtherBackEndFinds) {
  if (std::ranges::count(backend_names(), "webgpu") == 0) GTEST_SKIP() << "this build lacks the back end";
  machine["webgpu"].devices = {{"webgpu", 0, "Through Direct3D", true}, {"webgpu", 1, "Fallback", false}};
  machine["cuda"].devices.clear();
  machine["vulkan"].devices.clear();
  EXPECT_EQ(choose("", ""), "Built-in");
  machine["opencl"].devices.erase(machine["opencl"].devices.begin());
  EXPECT_EQ(choose("", ""), "Through Direct3D");
  machine["webgpu"].devices.erase(machine["webgpu"].devices.begin());
  EXPECT_EQ(choose("", ""), "Host driver");
}

TEST_F(ChoiceTest, TakesAnIndexOrPartOfAName) {
  EXPECT_EQ(choose("", "1"), "Small");
  EXPECT_EQ(choose("opencl", "1"), "Host driver");
  EXPECT_EQ(choose("", "HOST"), "Host driver");
  EXPECT_EQ(choose("", "4090"), "Big 4090");
}

TEST_F(ChoiceTest, NeverSwapsWhatWasAskedFor) {
  EXPECT_THROW(choose("cuda", "host"), InputError);
  EXPECT_THROW(choose("", "2"), InputError);
  EXPECT_THROW(choose("metal2", ""), InputError);
  machine["cuda"].devices.pop_back();
  EXPECT_THROW(choose("", "1"), InputError);
  machine["cuda"].devices.clear();
  EXPECT_THROW(choose("cuda", ""), RunError);
}

TEST(Printable, EscapesControlsAndBrokenUtf8) {
  EXPECT_EQ(printable("caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x99\x82\n"), "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x99\x82\n");
  EXPECT_EQ(printable("\x1b[2J\xff\xc3"), "\\x1b[2J\\xff\\xc3");
  EXPECT_EQ(printable("\xc2\x9b\xc0\x80\xed\xa0\x80"), "\\xc2\\x9b\\xc0\\x80\\xed\\xa0\\x80");
}

}  // namespace
}  // namespace litefuse

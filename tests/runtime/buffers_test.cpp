// Buffers that the caller owns, through the public API.
#include <algorithm>
#include <array>
#include <cstring>

#include "api/access.h"
#include "runtime/backend_fixture.h"
#include "runtime/logged_device.h"
#include "runtime/small_models.h"

namespace litefuse::test {
namespace {

using Floats = std::array<float, 4>;

TensorBuffer filled(const DeviceContext& context, float value, BufferKind kind = BufferKind::kDevice) {
  TensorBuffer buffer(context, sizeof(Floats), kind);
  const Floats values = {value, value, value, value};
  buffer.write(std::as_bytes(std::span(values)));
  return buffer;
}

float last_of(const TensorBuffer& buffer) {
  Floats values{};
  buffer.read(std::as_writable_bytes(std::span(values)));
  return values.back();
}

float last_output(Session& session) {
  Floats values{};
  session.get_output(0, std::as_writable_bytes(std::span(values)));
  return values.back();
}

class Buffers : public OnEachBackend {
 protected:
  static DeviceContext open() { return DeviceContext({.backend = GetParam()}); }
  const Model adds_six = ApiAccess::model(chain_model(3));
};

TEST_P(Buffers, PassFromOneModelToTheNext) {
  const DeviceContext context = open();
  Session first(context, adds_six);
  Session second(context, ApiAccess::model(chain_model(5)));
  for (const BufferKind kind : {BufferKind::kDevice, BufferKind::kPinned}) {
    const TensorBuffer between = filled(context, 0, kind);
    first.bind_input(0, filled(context, 1, kind));
    first.bind_output(0, between);
    second.bind_input(0, between);
    first.start();
    second.run();
    EXPECT_EQ(last_output(second), 17);
    EXPECT_EQ(last_output(first), 7);
    EXPECT_EQ(last_of(between), 7);
  }
}

TEST_P(Buffers, ThatArePinnedAreUsedInPlace) {
  Session session(open(), adds_six);
  const TensorBuffer input(session.context(), 64, BufferKind::kPinned);
  const TensorBuffer output(session.context(), sizeof(Floats), BufferKind::kPinned);
  session.bind_input(0, input);
  session.bind_output(0, output);
  std::byte* const from = input.host_memory().data();
  const std::byte* const to = output.host_memory().data();
  for (float value : {1.0F, 2.0F, 3.0F}) {
    const float expected = value + 6;
    std::memcpy(from, &value, sizeof(value));
    if (expected == 8) {
      session.start();
      session.wait();
    } else {
      session.run();
    }
    std::memcpy(&value, to, sizeof(value));
    EXPECT_EQ(value, expected);
  }
}

TEST_P(Buffers, MayBeBothAnInputAndAnOutput) {
  const DeviceContext context = open();
  // One step; state, which doubles the total; and a loop that the host drives, which ends at 11.
  for (const auto& [file, expected] : {std::pair(chain_model(3), 19), {total_model(), 4}, {loop_model(), 11}}) {
    for (const BufferKind kind : {BufferKind::kDevice, BufferKind::kPinned}) {
      Session session(context, ApiAccess::model(file));
      const TensorBuffer both = filled(context, 1, kind);
      session.bind_input(0, both);
      session.bind_output(0, both);
      for (int run = 0; run < 3; ++run) session.start();
      EXPECT_EQ(last_of(both), expected);
    }
  }
}

TEST_P(Buffers, NeverBecomeTheStateOrAnUnboundOutput) {
  const DeviceContext context = open();
  const Floats zeros{};
  Session total(context, ApiAccess::model(total_model()));
  TensorBuffer output = filled(context, 0);
  total.bind_input(0, filled(context, 2));
  total.bind_output(0, output);
  total.run();
  output.write(std::as_bytes(std::span(zeros)));
  total.run();
  EXPECT_EQ(last_of(output), 4);

  // With no iteration, the loop gives its input back.
  Session loop(context, ApiAccess::model(loop_model()));
  TensorBuffer input = filled(context, 20);
  loop.bind_input(0, input);
  loop.run();
  input.write(std::as_bytes(std::span(zeros)));
  EXPECT_EQ(last_output(loop), 20);
}

TEST_P(Buffers, ThatAlternateComeToMakeNothingOnTheDevice) {
  if (!device().open) GTEST_SKIP() << "the reference has no device";
  DeviceLog log;
  const DeviceContext context = ApiAccess::context(std::make_shared<OpenDevice>(logged(device(), log)));
  Session session(context, adds_six);
  int made = log.made;
  session.run();
  EXPECT_EQ(log.made, made);
  const std::array pair = {filled(context, 0), filled(context, 0)};
  for (size_t run = 0; run < 6; ++run) {
    if (run == 2) made = log.made;
    session.bind_input(0, pair.at(run % 2));
    session.bind_output(0, pair.at(1 - run % 2));
    session.start();
  }
  EXPECT_EQ(last_of(pair[0]), 36);
  EXPECT_EQ(log.made, made);
}

TEST_P(Buffers, ThatDoNotFitAreRefusedAndCanBeUnbound) {
  Session session(open(), adds_six);
  const Floats ones = {1, 1, 1, 1};
  session.set_input(0, std::as_bytes(std::span(ones)));
  EXPECT_THROW(session.bind_input(0, filled(open(), 1)), std::invalid_argument);
  EXPECT_THROW(session.bind_output(1, filled(session.context(), 1)), std::invalid_argument);
  TensorBuffer small(session.context(), 8);
  EXPECT_THROW(small.write(std::as_bytes(std::span(ones))), std::invalid_argument);
  EXPECT_THROW(small.host_memory(), std::invalid_argument);
  for (const auto bind : {&Session::bind_input, &Session::bind_output}) {
    (session.*bind)(0, small);
    EXPECT_THROW(session.run(), std::invalid_argument);
    (session.*bind)(0, std::nullopt);
    session.run();
    EXPECT_EQ(last_output(session), 7);
  }
}

TEST_P(Buffers, OutliveTheirSessionAndContext) {
  std::optional<Session> session(std::in_place, open(), adds_six);
  const TensorBuffer output = filled(session->context(), 0);
  session->bind_output(0, output);
  session->start();
  session.reset();
  EXPECT_EQ(last_of(output), 6);
}

LITEFUSE_ON_EACH_BACKEND(Buffers);

TEST(TensorInfo, AcceptsFreeDeclaredAndPresentExtents) {
  const TensorInfo info{.shape = {1, 7, 5}, .shape_signature = {1, -1, 3}};
  EXPECT_TRUE(info.accepts(Shape{1, 9, 3}));
  EXPECT_TRUE(info.accepts(Shape{1, 9, 5}));
  EXPECT_FALSE(info.accepts(Shape{2, 7, 5}));
  EXPECT_FALSE(info.accepts(Shape{7, 5}));
}

TEST(Interrupt, StopsCompilingAndLeavesTheSessionUsable) {
  Session session = Session::deferred(DeviceContext(), ApiAccess::model(chain_model(7)));
  // Stopping at the first check, then at the second and so on, reaches every phase.
  int stops = 0;
  while (!session.is_prepared()) {
    const InterruptScope scope([left = stops]() mutable {
      if (left-- == 0) throw std::range_error("stop");
    });
    try {
      session.prepare();
    } catch (const std::range_error&) {
      ++stops;
    }
  }
  EXPECT_GE(stops, 7);
  session.run();
  EXPECT_EQ(last_output(session), 14);
}

}  // namespace
}  // namespace litefuse::test

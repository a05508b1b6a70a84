// Holds padded graphs against exact ones: seeded random sequence models, at random batches and lengths, with NaN in
// the padding of their inputs.
#include "graph/pad/pad.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "backends/run_graph.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/build/recurrence.h"
#include "graph/text.h"
#include "ops/test_devices.h"
#include "passes/passes.h"
#include "selftest/net.h"

namespace litefuse::test {
namespace {

using lowering::concatenate;
using lowering::counting;
using lowering::Term;
using enum Function;

constexpr int64_t kChannels = 4;

// Each layer takes and gives [batch, time, kChannels]. The choices depend on the seed alone.
class SequenceModel {
 public:
  SequenceModel(uint64_t seed, int64_t batch, int64_t length) : random_(seed) {
    builder_.keeps_structure = true;
    x_ = {&builder_, builder_.graph.add_input(ElementType::kF32, {batch, length, kChannels})};
  }

  Graph build() {
    const Term input = x_;
    using Layer = Term (SequenceModel::*)();
    const std::vector<Layer> layers = {&SequenceModel::dense,    &SequenceModel::window,    &SequenceModel::window,
                                       &SequenceModel::upsample, &SequenceModel::attention, &SequenceModel::normalize,
                                       &SequenceModel::move,     &SequenceModel::move,      &SequenceModel::join,
                                       &SequenceModel::encode,   &SequenceModel::recur,     &SequenceModel::look_up};
    for (int64_t i = random_.between(1, 5); i > 0; --i) x_ = (this->*random_.pick(layers))();
    const Term summary = x_.reduce(random_.pick<Reduction>({Reduction::kSum, Reduction::kMax, Reduction::kMin}), 1);
    Graph graph = builder_.finish(
        {x_.id, (summary + input.reduce(Reduction::kMean, 0).slice(1, 0, 1)).id, x_.swap_last_axes().id});
    remove_unused(graph);
    return graph;
  }

  Term attention() {
    const auto heads = [&](Term y) { return y.reshape({batch(), time(), 2, 2}).emit(op::Transpose{{0, 2, 1, 3}}); };
    Term scores = heads(dense()).emit(op::MatMul{true}, heads(dense())) * 0.7;
    if (random_.one_in(2))
      scores = select(counting(builder_, time(), 1) < counting(builder_, time()), scores.scalar(-1e9), scores);
    Term weights = softmax(scores, 3);
    Term values = heads(dense());
    if (random_.one_in(2)) {
      weights = weights.reshape({batch() * 2, time(), time()});
      values = values.reshape({batch() * 2, time(), 2});
    }
    const Term mixed = weights.emit(op::MatMul{}, values).reshape({batch(), 2, time(), 2});
    return mixed.emit(op::Transpose{{0, 2, 1, 3}}).reshape(x_.shape());
  }

  Term recur() {
    const Term recurrent = weights({kChannels, kChannels});
    const Term start = x_.reduce(Reduction::kMean, 1).reshape({batch(), kChannels});
    const lowering::Recurrence result = lowering::recur(
        x_, {.is_reversed = random_.one_in(2)}, {start}, [&](Term step, const lowering::RecurrentState& last) {
          return lowering::RecurrentState{(last[0].emit(op::MatMul{true}, recurrent) + step).apply(kTanh)};
        });
    return result.outputs + result.state[0].reshape({batch(), 1, kChannels});
  }

  Graph finish(Term output) {
    Graph graph = builder_.finish({output.id});
    remove_unused(graph);
    return graph;
  }

 private:
  int64_t batch() const { return x_.shape()[0]; }
  int64_t time() const { return x_.shape()[1]; }
  Term weights(const Shape& shape) {
    return lowering::float_constant(builder_, shape, random_.floats(element_count(shape), -0.6F, 0.6F));
  }
  static Term softmax(Term x, int64_t axis) {
    const Term powers = (x - x.reduce(Reduction::kMax, axis)).apply(kExp);
    return powers / powers.reduce(Reduction::kSum, axis);
  }

  Term dense() {
    const Term rows = random_.one_in(2) ? x_ : x_.reshape({batch() * time(), kChannels});
    return (rows.emit(op::MatMul{true}, weights({kChannels, kChannels})) + weights({kChannels})).reshape(x_.shape());
  }

  Term window() {
    WindowAxis axis{random_.between(1, 4), random_.between(1, 3), random_.between(1, 2)};
    const int64_t kind = random_.between(0, 3);
    if (kind > 0) axis.dilation = 1;
    if (!random_.one_in(4)) {
      const int64_t total =
          std::max<int64_t>((ceil_div(time(), axis.stride) - 1) * axis.stride + axis.span() - time(), 0);
      axis.pad_before = total / 2;
      axis.pad_after = total - axis.pad_before;
    }
    if (kind == 0) return x_.emit(op::Conv{{axis}}, weights({kChannels, axis.size, kChannels}));
    return x_.emit(op::Pool{std::array{Reduction::kMean, Reduction::kMax, Reduction::kSum}.at(kind - 1), {axis}});
  }

  Term upsample() {
    if (random_.one_in(2))
      return x_.emit(op::TransposedConv{{{4, 2, 1, 1}}, {2 * time()}}, weights({kChannels, 4, kChannels}));
    const int64_t axis = random_.between(1, 2);  // Tiles the sequence, or repeats each step.
    Shape copies = x_.shape();
    copies.insert(copies.begin() + axis, 1);
    Shape repeated = copies;
    repeated[axis] = 2;
    return x_.reshape(copies).emit(op::Broadcast{repeated}).reshape({batch(), 2 * time(), kChannels});
  }

  Term normalize() {
    const int64_t axis = random_.between(0, 1);
    switch (random_.between(0, 3)) {
      case 0: return softmax(x_, axis);
      case 1: return x_ - x_.with(builder_.reduce(Reduction::kMean, x_.id, {0, 1}));
      case 2: return x_ + (x_.apply(kSin) * 0.1 + 1).reduce(Reduction::kProduct, axis);
      default: return x_ / ((x_ * x_).reduce(Reduction::kMean, axis) + 0.5).apply(kSqrt);
    }
  }

  Term move() {
    switch (random_.between(0, 7)) {
      case 0: return x_.slice(1, time() - 1, time(), -1);
      case 1: return x_.slice(1, 1, time() - 1) - x_.slice(1, 0, time() - 1);
      case 2: return x_.slice(1, 0, ceil_div(time(), 2), 2);
      case 3: return x_ - x_.slice(1, time() - 1, 1);
      case 4: return x_.pad(1, random_.between(0, 2), round_up(time(), 4) - time(), 0.5);
      case 5: return x_.pad(1, time() % 3, 2, -1);
      case 6: return x_.swap_last_axes().reshape(x_.shape());
      default: return x_.slice(0, batch() - 1, batch(), -1) + x_;
    }
  }

  Term join() {
    const Term token = weights({1, 1, kChannels}).emit(op::Broadcast{{batch(), 1, kChannels}});
    switch (random_.between(0, 2)) {
      case 0: return concatenate({token, x_}, 1);
      case 1: return concatenate({x_, token, x_.apply(kNeg)}, 1);
      default: return concatenate({x_, x_.apply(kSin)}, 0);
    }
  }

  // Constants that follow from the length.
  Term encode() {
    const Term positions = counting(builder_, time(), 1).to(ElementType::kF32);
    switch (random_.between(0, 2)) {
      case 0: return x_ + (positions * weights({kChannels})).apply(kSin);
      case 1: return x_ + positions / time();
      default: return x_ * (1 + 1 / std::sqrt(time() + batch()));
    }
  }

  // With indices beyond both ends, and a run-time check that the padding would fail.
  Term look_up() {
    builder_.forbid(equal(equal(x_, x_), 0).id, "a value is NaN");
    const Term indices = counting(builder_, time(), 1).reshape({1, time(), 1}) * 2 - 1;
    return x_ + x_.emit(op::Gather{1}, indices);
  }

  Random random_;
  GraphBuilder builder_;
  Term x_;
};

using Runner = std::function<Outputs(const Graph&, const std::vector<Bytes>&)>;

void expect_same_results(const Graph& exact, const padding::PaddedGraph& padded, Random& random, const Runner& run) {
  std::vector<float> values = random.floats(element_count(exact.shape(exact.inputs[0])), -1, 1);
  const Outputs expected = run_on_reference(exact, {Bytes::of(values)});
  values.resize(element_count(padded.graph.shape(padded.graph.inputs[0])), NAN);
  std::vector<Bytes> inputs = {Bytes::of(values)};
  inputs.insert(inputs.end(), padded.parameters.begin(), padded.parameters.end());
  const Outputs actual = run(padded.graph, inputs);
  for (size_t output = 0; output < expected.size(); ++output) {
    const bool is_flag = output + exact.faults.size() >= expected.size();
    const Bytes wanted = Bytes::of(expected[output]);
    const Bytes got = Bytes::of(actual[output]);
    if (is_flag) {
      ASSERT_EQ(got.as<int32_t>()[0], wanted.as<int32_t>()[0]) << to_string(padded.graph);
      continue;
    }
    for (size_t i = 0; i < wanted.as<float>().size(); ++i) {
      ASSERT_NEAR(got.as<float>()[i], wanted.as<float>()[i], 2e-4 * (1 + std::abs(wanted.as<float>()[i])))
          << "at " << i << " of output " << output << " of\n"
          << to_string(exact) << "as\n"
          << to_string(padded.graph);
    }
  }
}

struct Tally {
  int shapes = 0;
  int refused = 0;
  int graphs = 0;
};

void check_seed(uint64_t seed, int shapes, const Runner& run, Tally& tally) {
  SCOPED_TRACE(fmt::format("seed {}", seed));
  Random random(seed + 1'000'000);
  const auto max_batch = random.pick<int64_t>({1, 1, 3, 4});
  const auto max_length = random.pick<int64_t>({12, 16, 24});
  const bool batch_is_free = random.one_in(2);
  Graph largest;
  padding::Measures measures;
  std::set<std::string> graphs;
  for (int i = 0; i < shapes && !testing::Test::HasFailure(); ++i) {
    const int64_t batch = !batch_is_free ? max_batch : i == 0 ? max_batch / 2 + 1 : random.between(1, max_batch);
    const int64_t length = i == 0 ? max_length / 2 + 1 : i == 1 ? max_length : random.between(1, max_length);
    Graph exact;
    try {
      if (i == 0) largest = SequenceModel(seed, max_batch, max_length).build();
      exact = SequenceModel(seed, batch, length).build();
    } catch (const InputError&) {
      if (largest.ops.empty()) return;
      continue;  // Too short for its windows.
    }
    if (std::ranges::any_of(exact.outputs, [&](TensorId id) { return exact.is_constant(id); })) continue;
    ++tally.shapes;
    padding::PaddedGraph padded;
    try {
      padded = padding::pad_graph(exact, largest, measures);
    } catch (const InputError&) {
      ++tally.refused;
      continue;
    }
    verify(padded.graph);
    graphs.insert(to_string(padded.graph));
    expect_same_results(exact, padded, random, run);
  }
  tally.graphs += static_cast<int>(graphs.size());
}

TEST(Padding, NeverReachesAResult) {
  constexpr int kSeeds = 150;
  Tally tally;
  for (int seed = 0; seed < kSeeds; ++seed) check_seed(seed, 6, run_on_reference, tally);
  // Few shapes are refused, and those of a range mostly come to one graph.
  EXPECT_GT(tally.shapes, kSeeds * 5);
  EXPECT_LT(tally.refused, tally.shapes / 20);
  EXPECT_LT(tally.graphs, kSeeds * 11 / 10);
}

#ifndef LITEFUSE_HOST_TESTS
TEST(Padding, NeverReachesAResultOnADevice) {
  uint64_t seed = 500;
  for (const TestDevice& device : test_devices()) {
    if (!device.name.ends_with("-0")) continue;
    SCOPED_TRACE(device.name);
    const Runner run = [&](const Graph& graph, const std::vector<Bytes>& inputs) {
      return run_on_device(*device.device, graph, inputs);
    };
    Tally tally;
    for (int i = 0; i < (device.target.is_cpu ? 2 : 40); ++i) check_seed(seed++, 1, run, tally);
    EXPECT_GT(tally.shapes, tally.refused);
  }
}

// A GPU leaves the steps on padding unwritten, and so poisoned.
TEST(Padding, ARecurrenceSkipsItsPadding) {
  for (const TestDevice& device : test_devices()) {
    const bool is_gpu = device.name.ends_with("-0") && !device.target.is_cpu;
    if (!is_gpu && device.name != "emulated-h100") continue;
    for (const uint64_t seed : {0, 1, 2}) {
      SCOPED_TRACE(fmt::format("{}, seed {}", device.name, seed));
      const auto build = [&](int64_t length) {
        SequenceModel model(seed, 2, length);
        return model.finish(model.recur());
      };
      padding::Measures measures;
      Random random(seed);
      expect_same_results(build(5), padding::pad_graph(build(5), build(12), measures), random,
                          [&](const Graph& graph, const std::vector<Bytes>& inputs) {
                            return run_on_device(*device.device, graph, inputs);
                          });
    }
  }
}
#endif

TEST(Padding, LeavesAttentionFused) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const auto build = [&](int64_t batch, int64_t length) {
      SequenceModel model(seed, batch, length);
      return model.finish(model.attention());
    };
    padding::Measures measures;
    Graph graph = padding::pad_graph(build(3, 130), build(4, 192), measures).graph;
    passes::run_all(graph, {.attention = passes::AttentionLimits{}});
    EXPECT_TRUE(std::ranges::any_of(graph.ops, [](const Op& op) { return op.as<op::Attention>() != nullptr; }))
        << to_string(graph);
  }
}

TEST(Padding, NamesTheOpThatItCannotPass) {
  const auto build = [](int64_t height) {
    Graph graph;
    const TensorId image = graph.add_input(ElementType::kF32, {1, height, 4, 1});
    graph.outputs = {graph.add_op(op::Resize{{}, {2 * height, 8}}, {image}, {7, "RESIZE_BILINEAR"})};
    return graph;
  };
  padding::Measures measures;
  try {
    padding::pad_graph(build(5), build(8), measures);
    FAIL();
  } catch (const InputError& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("RESIZE_BILINEAR (op 7): ")) << error.what();
  }
}

}  // namespace
}  // namespace litefuse::test

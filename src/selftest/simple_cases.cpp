#include <fmt/core.h>

#include <cmath>

#include "selftest/cases.h"

namespace litefuse::test {
namespace {

Case single(std::string name, const Shape& shape, const op::Attributes& attributes, float lowest = -1,
            float highest = 1) {
  return {std::move(name), [=](Net& n) { return n.op(attributes, {n.input(shape, lowest, highest)}); }};
}

Case unary(const char* name, Function function, float lowest = -6, float highest = 6) {
  return single(name, {3, 67}, op::Elementwise{function}, lowest, highest);
}

Case binary(const char* name, Function function, float lowest = -3, float highest = 3) {
  return {name, [=](Net& n) {
            const TensorId x = n.input({5, 24}, lowest, highest);
            n.output(n.apply(function, x, n.constant({24}, lowest, highest)));
            n.output(n.apply(function, n.scalar(1.5F), x));
            return n.apply(function, x, n.input({5, 24}, lowest, highest));
          }};
}

Case broadcast(const char* name, const Shape& a, const Shape& b) {
  return {name, [=](Net& n) {
            const TensorId x = n.input(a);
            n.output(n.sub(n.constant(b), x));
            return n.sub(x, n.input(b));
          }};
}

Case reduce(const char* name, Reduction reduction, const Shape& shape, const Axes& axes) {
  // A maximum of negative numbers or a minimum of positive ones shows any zero that strays in.
  const float center = reduction == Reduction::kMax ? -1 : 1;
  return single(name, shape, op::Reduce{reduction, axes}, center - 0.5F, center + 0.5F);
}

TensorId cast(Net& n, TensorId x, ElementType type) { return n.op(op::Elementwise{Function::kCast, type}, {x}); }

TensorId integers(Net& n, const Shape& shape, ElementType type, float lowest, float highest) {
  return cast(n, cast(n, n.input(shape, lowest, highest), ElementType::kI32), type);
}

// Only the lowest byte is kept, so that an error of one is not lost in the tolerance.
TensorId low_byte(Net& n, TensorId x) { return cast(n, cast(n, x, ElementType::kI8), ElementType::kF32); }

TensorId integer_arithmetic(Net& n) {
  for (const ElementType type : {ElementType::kI64, ElementType::kI16}) {
    const TensorId x = integers(n, {3, 21}, type, -2000, 2000);
    const TensorId y = integers(n, {21}, type, -9, 9);
    const TensorId mixed =
        n.apply(Function::kXor, n.apply(Function::kFloorDiv, x, y), n.apply(Function::kFloorMod, x, y));
    n.output(low_byte(n, n.apply(Function::kShiftRight, n.mul(mixed, x), n.apply(Function::kAbs, y))));
  }
  const TensorId bits = n.op(op::Elementwise{Function::kBitcast, ElementType::kI32}, {n.input({5, 200})});
  return low_byte(n, n.reduce(Reduction::kSum, bits, {1}));
}

TensorId gather_and_compare(Net& n) {
  const TensorId picked = n.op(op::Gather{1}, {n.input({2, 7, 12}), integers(n, {2, 9, 1}, ElementType::kI32, -1, 9)});
  const TensorId is_largest = n.apply(Function::kEqual, picked, n.reduce(Reduction::kMax, picked, {1}));
  return n.op(op::Elementwise{Function::kSelect}, {is_largest, n.scalar(5), picked});
}

TensorId whole_constant(Net& n, const Shape& shape, float lowest, float highest) {
  std::vector<float> values = n.random().floats(element_count(shape), lowest, highest);
  for (float& value : values) value = std::floor(value);
  return n.constant_of(shape, values);
}

TensorId quantized_conv(Net& n) {
  const auto whole = [&](const Shape& shape, float lowest, float highest) {
    return whole_constant(n, shape, lowest, highest);
  };
  const TensorId image =
      n.sub(cast(n, integers(n, {1, 9, 7, 40}, ElementType::kU8, 0, 255), ElementType::kF32), n.scalar(3));
  const TensorId sums =
      cast(n, n.op(op::Conv{{same(3), same(3)}}, {image, whole({24, 3, 3, 40}, -100, 128)}), ElementType::kI32);
  const TensorId mantissas = cast(n, whole({24}, 0x1p30F, 0x1.fp30F), ElementType::kI32);
  n.output(low_byte(
      n, n.op(op::Elementwise{Function::kRescale}, {sums, mantissas, cast(n, whole({24}, -9, 2), ElementType::kI32)})));
  return low_byte(n, sums);
}

// As lowering writes them. Clamps at the zero point alternate with ones below it, and the last two layers have large
// sums.
TensorId quantized_layers(Net& n) {
  constexpr int64_t kChannels = 24;
  constexpr float kZeroPoint = -100;
  const auto between = [&](int64_t count, int64_t lowest, int64_t highest) {
    std::vector<int64_t> values(count);
    for (int64_t& value : values) value = n.random().between(lowest, highest);
    return n.whole(ElementType::kI32, {count}, values);
  };
  TensorId x = integers(n, {1, 9, 7, kChannels}, ElementType::kI8, -128, 127);
  for (int layer = 0; layer < 4; ++layer) {
    const TensorId centred = n.sub(cast(n, x, ElementType::kF32), n.scalar(kZeroPoint));
    const float most = layer < 2 ? 4 : 2000;
    const int64_t shift = layer < 2 ? -1 : -10;
    const TensorId sums =
        n.op(op::Conv{Window(2)}, {centred, whole_constant(n, {kChannels, 1, 1, kChannels}, -most, most)});
    const TensorId biased = n.add(cast(n, sums, ElementType::kI32), between(kChannels, -300, 300));
    const TensorId scaled = n.op(op::Elementwise{Function::kRescale}, {biased, between(kChannels, 1 << 30, INT32_MAX),
                                                                       between(kChannels, shift - 3, shift)});
    const int64_t lowest = layer % 2 == 0 ? -100 : -128;
    const TensorId raised = n.apply(Function::kMax, n.add(scaled, between(1, -100, -100)), between(1, lowest, lowest));
    x = cast(n, n.apply(Function::kMin, raised, between(1, 120, 120)), ElementType::kI8);
  }
  // An error of one step is then no small one.
  return low_byte(n, n.mul(cast(n, x, ElementType::kI32), between(1, 97, 97)));
}

Case unpool(const char* name, const Window& window, ElementType index_type) {
  return {name, [=](Net& n) {
            const TensorId indices = n.op(op::PoolIndex{window, index_type}, {n.input({2, 8, 6, 7})});
            return n.bias(n.op(op::Unpool{window, {8, 6}}, {n.input(n.shape(indices)), indices}));
          }};
}

Case pool(const char* name, Reduction reduction, const Shape& shape, const Window& window) {
  const float center = reduction == Reduction::kMax ? -1 : 1;
  return single(name, shape, op::Pool{reduction, window}, center - 0.5F, center + 0.5F);
}

Case softmax(const char* name, const Shape& shape, int64_t axis) {
  return {name, [=](Net& n) { return n.softmax(n.input(shape, -4, 4), axis); }};
}

Case concat(const char* name, int64_t axis, const std::vector<Shape>& shapes) {
  return {name, [=](Net& n) {
            std::vector<TensorId> parts;
            parts.reserve(shapes.size());
            for (const Shape& shape : shapes) parts.push_back(n.input(shape));
            return n.concat(axis, parts);
          }};
}

void add_resizes(std::vector<Case>& cases) {
  for (const Interpolation interpolation : {Interpolation::kBilinear, Interpolation::kNearest}) {
    for (const int mode : {0, 1, 2, 3}) {
      const Sampling sampling = {interpolation, mode % 2 == 1, mode >= 2};
      const bool bilinear = interpolation == Interpolation::kBilinear;
      if (bilinear && sampling.align_corners && sampling.half_pixel_centers) continue;  // LiteRT refuses it.
      const std::string name =
          fmt::format("{}{}{}", bilinear ? "bilinear" : "nearest", sampling.align_corners ? "_corners" : "",
                      sampling.half_pixel_centers ? "_centers" : "");
      cases.push_back(single(name + "_doubling", {1, 6, 7, 8}, op::Resize{sampling, {12, 14}}));
      cases.push_back({name + "_uneven", [=](Net& n) {
                         const TensorId x = n.input({2, 14, 6, 3});
                         n.output(n.resize(x, {1, 1}, sampling));
                         return n.resize(x, {6, 41}, sampling);
                       }});
    }
  }
  cases.push_back(single("resize_one_pixel", {1, 1, 1, 16}, op::Resize{{}, {5, 4}}));
  cases.push_back(single("resize_same_size", {1, 5, 4, 6}, op::Resize{{}, {5, 4}}));
}

}  // namespace

std::vector<Case> elementwise_cases() {
  using enum Function;
  return {
      unary("abs", kAbs),
      unary("neg", kNeg),
      unary("square", kSquare),
      unary("sqrt", kSqrt, 0, 9),
      unary("rsqrt", kRsqrt, 0.01F, 9),
      unary("exp", kExp),
      unary("log", kLog, 0.01F, 9),
      unary("sin", kSin, -100, 100),
      unary("cos", kCos, -100, 100),
      unary("floor", kFloor),
      unary("ceil", kCeil),
      unary("tanh", kTanh),
      unary("tanh_near_zero", kTanh, -1e-3F, 1e-3F),
      unary("sigmoid", kSigmoid),
      unary("hard_swish", kHardSwish),
      unary("elu", kElu),
      unary("gelu", kGelu),
      unary("gelu_tanh", kGeluTanh),
      {"round",
       [](Net& n) {
         return n.apply(kRound, n.input_of({8}, {-2.5F, -1.5F, -0.5F, 0.5F, 1.5F, 2.5F, 0.7F, -3.2F}));
       }},
      binary("add", kAdd),
      binary("sub", kSub),
      binary("mul", kMul),
      binary("div", kDiv, 0.25F, 4),
      binary("min", kMin),
      binary("max", kMax),
      binary("pow", kPow, 0.25F, 2),
      binary("squared_difference", kSquaredDifference),
      binary("prelu", kPrelu),
      {"pow_of_negatives",
       [](Net& n) {
         const TensorId x = n.input({40}, -3, -0.5F);
         for (const float exponent : {0.0F, 1.0F, 2.0F, 3.0F}) n.output(n.apply(kPow, x, n.scalar(exponent)));
         return n.apply(kPow, x, n.scalar(-1));
       }},
      broadcast("rank_zero", {}, {}),
      broadcast("scalar_right", {3, 5}, {}),
      broadcast("scalar_left", {}, {3, 16}),
      broadcast("one_element", {1, 1}, {1, 1, 1}),
      broadcast("channels", {2, 3, 4, 16}, {16}),
      broadcast("pixels", {2, 3, 4, 16}, {2, 3, 4, 1}),
      broadcast("left_grows", {1, 1, 1, 12}, {2, 3, 5, 12}),
      broadcast("both_grow", {7, 1}, {1, 9}),
      broadcast("rank_five", {2, 1, 3, 1, 8}, {4, 1, 5, 1}),
      broadcast("long_odd", {100003}, {100003}),
  };
}

std::vector<Case> reduction_cases() {
  using enum Reduction;
  return {
      reduce("sum_rows", kSum, {9, 70}, {1}),
      reduce("sum_columns", kSum, {70, 9}, {0}),
      reduce("sum_all", kSum, {3, 11, 13}, {0, 1, 2}),
      reduce("sum_long", kSum, {2, 50001}, {1}),
      reduce("sum_long_and_prime", kSum, {2, 20011}, {1}),
      reduce("mean_of_a_sequence", kMean, {2, 1, 601, 36}, {2}),
      reduce("mean_long_in_groups", kMean, {2, 42, 50, 3, 9}, {1, 2, 4}),
      reduce("max_long_by_whole_axes", kMax, {4, 31, 2, 149}, {0, 1, 3}),
      reduce("sum_no_axis", kSum, {3, 4}, {}),
      reduce("sum_unit_axis", kSum, {3, 1, 8}, {1}),
      reduce("mean_pixels", kMean, {2, 7, 7, 64}, {1, 2}),
      reduce("mean_many_pixels", kMean, {1, 56, 56, 12}, {1, 2}),
      reduce("mean_apart", kMean, {3, 4, 5, 2, 7}, {0, 2, 4}),
      reduce("max_rows", kMax, {5, 1001}, {1}),
      reduce("max_middle", kMax, {3, 17, 8}, {1}),
      reduce("min_rows", kMin, {130, 3}, {1}),
      reduce("min_batch", kMin, {5, 3, 6}, {0}),
      reduce("product", kProduct, {6, 11}, {1}),
      pool("max_pool", kMax, {1, 12, 12, 16}, {valid(2, 2), valid(2, 2)}),
      pool("max_pool_padded", kMax, {2, 11, 10, 5}, {{3, 2, 1, 1, 1}, same(3, 2)}),
      pool("max_pool_dilated", kMax, {1, 11, 10, 8}, {same(3, 1, 2), valid(2, 1, 3)}),
      pool("max_pool_large", kMax, {2, 11, 10, 6}, {same(9), same(7, 2, 2)}),
      pool("min_pool", kMin, {1, 6, 7, 4}, {same(3), same(2)}),
      pool("sum_pool", kSum, {1, 6, 7, 6}, {same(3), same(2)}),
      pool("mean_pool", kMean, {1, 8, 8, 24}, {valid(2, 2), valid(2, 2)}),
      pool("mean_pool_padded", kMean, {2, 9, 8, 7}, {same(3), same(4, 3)}),
      pool("mean_pool_dilated", kMean, {1, 9, 8, 8}, {same(3, 1, 2), same(3, 2, 3)}),
      pool("mean_pool_whole", kMean, {1, 33, 33, 16}, {valid(33, 33), valid(33, 33)}),
      pool("mean_pool_almost_whole", kMean, {1, 9, 9, 16}, {valid(7, 7), valid(7, 7)}),
      pool("mean_pool_beyond_image", kMean, {1, 3, 4, 8}, {same(9), same(9, 2)}),
      pool("pool_single_tap", kMax, {1, 7, 7, 8}, {valid(1, 2), valid(1, 2)}),
      pool("pool_one_axis", kMean, {2, 19, 6}, {same(5, 2)}),
      pool("pool_three_axes", kMax, {1, 4, 5, 6, 4}, {same(2, 2), same(3), valid(2, 2)}),
      softmax("softmax_classes", {1, 1001}, 1),
      softmax("softmax_rows", {3, 37, 37}, 2),
      softmax("softmax_pairs", {1, 9, 9, 2}, 3),
      softmax("softmax_of_one", {5, 1}, 1),
      softmax("softmax_middle", {2, 13, 8}, 1),
      softmax("softmax_long", {2, 70000}, 1),
  };
}

std::vector<Case> movement_cases() {
  std::vector<Case> cases = {
      single("reshape", {2, 3, 20}, op::Reshape{{5, 24}}),
      single("reshape_to_scalar", {1, 1}, op::Reshape{{}}),
      single("reshape_from_scalar", {}, op::Reshape{{1, 1, 1}}),
      single("transpose", {37, 50}, op::Transpose{{1, 0}}),
      single("transpose_to_planes", {2, 5, 6, 8}, op::Transpose{{0, 3, 1, 2}}),
      single("transpose_outer", {4, 5, 16}, op::Transpose{{1, 0, 2}}),
      single("transpose_rank_five", {2, 3, 4, 5, 6}, op::Transpose{{4, 2, 0, 3, 1}}),
      single("slice_aligned", {6, 32}, op::Slice{{1, 8}, {1, 1}, {4, 16}}),
      single("slice_unaligned", {6, 32}, op::Slice{{0, 3}, {1, 1}, {6, 16}}),
      single("slice_strided", {9, 10, 11}, op::Slice{{1, 0, 2}, {3, 2, 4}, {3, 5, 3}}),
      single("slice_reversed", {5, 16}, op::Slice{{4, 15}, {-1, -1}, {5, 16}}),
      single("slice_backwards", {9, 7, 8}, op::Slice{{7, 6, 0}, {-3, -2, 1}, {3, 4, 8}}),
      single("slice_one_element", {4, 5}, op::Slice{{3, 4}, {1, 1}, {1, 1}}),
      single("pad_pixels", {1, 5, 6, 8}, op::Pad{{0, 1, 2, 0}, {0, 3, 0, 0}}),
      single("pad_channels", {1, 5, 6, 24}, op::Pad{{0, 0, 0, 0}, {0, 0, 0, 4}}),
      single("pad_everywhere", {2, 3, 1, 4, 5}, op::Pad{{1, 0, 2, 1, 3}, {1, 1, 0, 0, 2}, -2.5}),
      single("broadcast", {3, 1, 8}, op::Broadcast{{2, 3, 5, 8}}),
      single("broadcast_last", {7, 1}, op::Broadcast{{7, 12}}),
      single("broadcast_scalar", {}, op::Broadcast{{3, 5}}),
      single("pool_index", {2, 7, 9, 5}, op::PoolIndex{{same(3, 2), same(2, 2)}}),
      single("pool_index_3d", {1, 4, 5, 4, 6}, op::PoolIndex{{valid(2, 2), same(2), valid(3)}}),
      unpool("unpool", {valid(2, 2), valid(2, 2)}, ElementType::kF32),
      unpool("unpool_overlapping", {same(3, 2), same(3, 1)}, ElementType::kI32),
      {"integers", integer_arithmetic},
      {"gather_and_compare", gather_and_compare},
      {"quantized_conv", quantized_conv},
      {"quantized_layers", quantized_layers},
      single("unfold", {1, 4, 11, 3}, op::Unfold{same(3, 2)}),
      single("unfold_dilated", {9, 8}, op::Unfold{same(4, 1, 2)}),
      concat("concat_channels", 3, {{1, 4, 5, 16}, {1, 4, 5, 8}}),
      concat("concat_odd", 1, {{6, 3}, {6, 8}, {6, 1}, {6, 4}}),
      concat("concat_rows", 1, {{2, 1, 24}, {2, 9, 24}}),
      concat("concat_batch", 0, {{1, 3, 5}, {2, 3, 5}}),
      concat("concat_one", 0, {{7}}),
      concat("concat_many", 1, std::vector<Shape>(70, {2, 3})),
      {"concat_repeated_and_constant",
       [](Net& n) {
         const TensorId x = n.apply(Function::kTanh, n.input({3, 8}));
         return n.apply(Function::kAbs, n.concat(1, {x, n.constant({3, 8}), x}));
       }},
      {"chain_of_views",
       [](Net& n) {
         const TensorId x = n.pad(n.transpose(n.input({3, 4, 10}), {2, 0, 1}), {1, 0, 1}, {1, 0, 0}, 7);
         return n.pad(n.slice(n.reshape(x, {9, 20}), 1, 18, 8, -2), {0, 2}, {1, 0}, -3);
       }},
  };
  add_resizes(cases);
  return cases;
}

}  // namespace litefuse::test

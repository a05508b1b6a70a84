#include "selftest/cases.h"

namespace litefuse::test {
namespace {

Case conv(const char* name, const Shape& image, int64_t outputs, const Window& window, int64_t groups = 1) {
  return {name, [=](Net& n) { return n.conv(n.input(image), outputs, window, groups); }};
}

Case depthwise(const char* name, const Shape& image, const Window& window, int64_t multiplier = 1) {
  return conv(name, image, image.back() * multiplier, window, image.back());
}

Case transposed(const char* name, const Shape& image, int64_t outputs, const Window& window, const Shape& size) {
  return {name, [=](Net& n) { return n.transposed_conv(n.input(image), outputs, window, size); }};
}

Case of_inputs(const char* name, const op::Attributes& attributes, const Shape& a, const Shape& b) {
  return {name, [=](Net& n) { return n.op(attributes, {n.input(a), n.input(b)}); }};
}

Case constant_right(const char* name, const op::Attributes& attributes, const Shape& a, const Shape& b) {
  return {name, [=](Net& n) { return n.op(attributes, {n.input(a), n.constant(b)}); }};
}

Case constant_left(const char* name, const op::Attributes& attributes, const Shape& a, const Shape& b) {
  return {name, [=](Net& n) { return n.op(attributes, {n.constant(a), n.input(b)}); }};
}

Case dense(const char* name, const Shape& rows, int64_t outputs) {
  return {name, [=](Net& n) { return n.dense(n.input(rows), outputs); }};
}

}  // namespace

std::vector<Case> convolution_cases() {
  const Window three = {same(3), same(3)};
  return {
      conv("pointwise", {1, 14, 14, 32}, 64, Window(2)),
      conv("pointwise_odd", {1, 5, 7, 13}, 11, Window(2)),
      conv("pointwise_strided", {1, 9, 10, 24}, 40, {valid(1, 2), valid(1, 2)}),
      conv("pointwise_padded", {1, 4, 5, 16}, 8, {{1, 1, 1, 1, 2}, {1, 1, 1, 0, 1}}),
      conv("pointwise_deep", {1, 4, 4, 520}, 136, Window(2)),
      conv("one_pixel", {1, 1, 1, 72}, 18, three),
      conv("one_channel", {1, 9, 9, 1}, 1, three),
      conv("one_output", {1, 8, 8, 16}, 1, three),
      conv("three", {1, 12, 12, 32}, 32, three),
      conv("three_odd", {2, 7, 9, 5}, 7, three),
      conv("three_even", {1, 6, 11, 6}, 10, three),
      conv("three_deep", {1, 7, 7, 128}, 72, three),
      conv("strided", {1, 15, 16, 16}, 24, {same(3, 2), same(3, 2)}),
      conv("stride_above_size", {1, 14, 13, 8}, 8, {valid(2, 3), valid(2, 5)}),
      conv("dilated", {1, 13, 13, 16}, 16, {same(3, 1, 2), same(3, 1, 4)}),
      conv("dilated_strided", {1, 17, 14, 12}, 20, {same(3, 2, 3), valid(2, 3, 2)}),
      conv("asymmetric_padding", {1, 8, 9, 8}, 12, {{3, 1, 1, 0, 2}, {4, 2, 1, 3, 0}}),
      conv("padding_beyond_window", {1, 5, 5, 8}, 8, {{2, 1, 1, 3, 4}, {3, 1, 1, 5, 0}}),
      conv("negative_padding", {1, 9, 9, 8}, 8, {{3, 1, 1, -1, 0}, {3, 2, 1, -2, -1}}),
      conv("row_window", {1, 6, 12, 16}, 16, {same(1), same(7)}),
      conv("column_window", {1, 12, 6, 16}, 16, {same(7), same(1)}),
      conv("big_window", {1, 20, 20, 4}, 6, {same(11), same(11)}),
      conv("whole_image", {3, 7, 7, 24}, 10, {valid(7), valid(7)}),
      conv("stem", {1, 32, 32, 3}, 32, {same(3, 2), same(3, 2)}),
      conv("stem_seven", {1, 30, 31, 3}, 64, {{7, 2, 1, 3, 3}, {7, 2, 1, 3, 3}}),
      conv("stem_dilated", {2, 15, 15, 3}, 8, {same(3, 1, 2), same(5, 2, 2)}),
      conv("patches", {1, 32, 48, 3}, 48, {valid(16, 16), valid(16, 16)}),
      conv("groups", {1, 8, 8, 32}, 64, three, 2),
      conv("groups_of_four", {1, 8, 8, 32}, 32, three, 8),
      conv("groups_odd", {2, 6, 7, 15}, 21, {same(3, 2), same(2)}, 3),
      conv("groups_pointwise", {1, 6, 6, 48}, 24, Window(2), 3),
      conv("groups_of_one_output", {1, 6, 6, 16}, 4, three, 4),
      conv("one_axis", {2, 37, 12}, 20, {same(5, 2)}),
      conv("three_axes", {1, 5, 6, 7, 8}, 8, {same(3), same(2, 2), valid(3)}),
      conv("batch", {9, 6, 6, 16}, 24, three),

      depthwise("depthwise", {1, 14, 14, 32}, three),
      depthwise("depthwise_odd", {2, 7, 9, 7}, three),
      depthwise("depthwise_strided", {1, 15, 14, 24}, {same(5, 2), same(5, 2)}),
      depthwise("depthwise_dilated", {1, 12, 12, 12}, {same(3, 1, 3), same(3, 2, 2)}),
      depthwise("depthwise_single_tap", {1, 5, 5, 16}, Window(2)),
      depthwise("depthwise_big_window", {1, 16, 16, 8}, {same(31), same(31)}),
      depthwise("depthwise_doubling", {1, 8, 8, 8}, three, 2),
      depthwise("depthwise_tripling", {1, 7, 6, 5}, {same(3, 2), valid(2)}, 3),
      depthwise("depthwise_eightfold", {1, 9, 9, 3}, three, 8),
      depthwise("depthwise_one_axis", {1, 50, 16}, {{4, 1, 1, 3, 0}}),

      transposed("transposed_doubling", {1, 8, 8, 16}, 1, {valid(2, 2), valid(2, 2)}, {16, 16}),
      transposed("transposed_overlapping", {1, 6, 5, 16}, 24, {{4, 2, 1, 1, 0}, {4, 2, 1, 1, 0}}, {12, 10}),
      transposed("transposed_odd", {2, 4, 5, 5}, 3, {valid(3, 2), {3, 3, 1, 1, 0}}, {8, 14}),
      transposed("transposed_unstrided", {1, 6, 6, 8}, 8, {{3, 1, 1, 1, 0}, valid(3)}, {6, 8}),
      transposed("transposed_with_gaps", {1, 4, 4, 8}, 4, {valid(2, 3), valid(1, 2)}, {13, 8}),
      transposed("transposed_dilated", {1, 5, 4, 4}, 6, {{3, 2, 2, 1, 0}, {2, 2, 3, 0, 0}}, {11, 10}),
      transposed("transposed_wide_odd", {2, 4, 5, 17}, 3, {{3, 2, 1, 1, 0}, {5, 3, 1, 4, 0}}, {7, 12}),
      transposed("transposed_wide_past_input", {1, 3, 3, 16}, 8, {valid(2, 2), {3, 1, 1, 2, 0}}, {9, 2}),
      transposed("transposed_one_axis", {1, 11, 8}, 8, {{5, 4, 1, 2, 0}}, {41}),

      of_inputs("run_time_filter", op::Conv{three, 1}, {1, 8, 8, 16}, {24, 3, 3, 16}),
      of_inputs("run_time_filter_odd", op::Conv{three, 1}, {1, 6, 5, 3}, {5, 3, 3, 3}),
      of_inputs("run_time_filter_groups", op::Conv{three, 2}, {1, 6, 5, 8}, {12, 3, 3, 4}),
      of_inputs("run_time_filter_depthwise", op::Conv{three, 8}, {1, 6, 5, 8}, {8, 3, 3, 1}),
      of_inputs("run_time_filter_transposed", op::TransposedConv{{valid(3, 2), valid(2, 2)}, {9, 8}}, {1, 4, 4, 8},
                {4, 3, 2, 8}),
      constant_left("constant_image", op::Conv{three, 1}, {1, 6, 6, 8}, {8, 3, 3, 8}),
  };
}

std::vector<Case> matmul_cases() {
  const op::MatMul plain = {false};
  const op::MatMul transposing = {true};
  return {
      dense("one_row", {1, 256}, 1001),
      dense("one_row_odd", {1, 37}, 5),
      dense("one_number", {1, 1}, 1),
      dense("one_output", {19, 64}, 1),
      dense("few_rows", {3, 100}, 50),
      dense("many_rows", {197, 48}, 72),
      dense("few_tiles_deep", {70, 1100}, 48),
      dense("rank_four", {2, 3, 5, 24}, 16),
      dense("long_inner_product", {2, 20000}, 9),
      dense("long_inner_product_many_rows", {20, 20000}, 16),
      constant_right("constant_untransposed", plain, {17, 40}, {40, 24}),
      constant_right("constant_with_leading_ones", plain, {9, 16}, {1, 1, 16, 8}),
      constant_right("constant_batched", plain, {3, 9, 16}, {3, 16, 8}),
      constant_right("constant_batched_transposed", transposing, {2, 1, 9, 16}, {3, 8, 16}),
      constant_left("constant_left", plain, {12, 32}, {2, 32, 20}),
      of_inputs("inputs", plain, {33, 32}, {32, 40}),
      of_inputs("inputs_transposed", transposing, {33, 32}, {40, 32}),
      of_inputs("inputs_odd", plain, {7, 13}, {13, 5}),
      of_inputs("inputs_odd_transposed", transposing, {7, 13}, {5, 13}),
      of_inputs("outer_product", plain, {18, 1}, {1, 22}),
      of_inputs("inputs_long", transposing, {3, 20000}, {4, 20000}),
      of_inputs("inputs_long_broadcast", plain, {2, 1, 16411}, {16411, 3}),
      of_inputs("batched", plain, {2, 3, 17, 17}, {2, 3, 17, 16}),
      of_inputs("batched_transposed", transposing, {6, 17, 16}, {6, 17, 16}),
      of_inputs("broadcast_left", plain, {5, 8}, {3, 8, 6}),
      of_inputs("broadcast_right", plain, {3, 5, 8}, {1, 8, 6}),
      of_inputs("broadcast_both", transposing, {2, 1, 3, 4, 8}, {4, 1, 6, 8}),
      {"with_itself",
       [](Net& n) {
         const TensorId x = n.apply(Function::kTanh, n.input({20, 24}));
         return n.matmul(x, x, true);
       }},
      {"transposed_left",
       [](Net& n) {
         return n.dense(n.transpose(n.input({2, 24, 18}), {0, 2, 1}), 16);
       }},
  };
}

}  // namespace litefuse::test

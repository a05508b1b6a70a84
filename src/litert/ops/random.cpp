// The random ops. They give LiteRT's streams, from a counter that lives in a variable tensor; see model/prepare.h.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/build/indexing.h"
#include "graph/build/random_bits.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

using enum Function;
constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;

// The next `blocks` blocks of the op's stream, which then moves on by `advance` blocks.
std::vector<Term> draw(const Node& node, size_t state_input, int64_t blocks, int64_t advance) {
  GraphBuilder& b = node.builder;
  const Term state = input_term(node, state_input);
  node.assign(state_input, (state + integer_constant(b, kI64, {3}, {0, advance, 0})).id);
  // Added to the state, the seeds stay out of the generated code, which can then be cached whatever they are.
  const Term seeded = state + integer_constant(b, kI64, {3}, {node.options.seed, 0, node.options.seed2});
  return philox(seeded.slice(0, 0, 1), seeded.slice(0, 1, 1), seeded.slice(0, 2, 1), blocks);
}

// Joins the columns of blocks, and takes the first elements.
Term in_order(const std::vector<Term>& columns, const Shape& shape) {
  const Term all = concatenate(columns, 1);
  return all.reshape({element_count(all.shape())}).slice(0, 0, element_count(shape)).reshape(shape);
}

// Uniform in [0, 1).
Term to_unit(Term word) { return low_bits(word, 23).to(kF32) * 0x1p-23; }

std::array<Term, 2> box_muller(Term first, Term second) {
  constexpr double kMinUnit = 1e-7;
  const Term radius = (max(to_unit(first), kMinUnit).apply(kLog) * -2).apply(kSqrt);
  const Term angle = to_unit(second) * (2 * std::numbers::pi);
  return {angle.apply(kSin) * radius, angle.apply(kCos) * radius};
}

template <bool kIsNormal>
Results random_floats(const Node& node) {
  const Shape shape = node.integers(0);
  check_stored_shape(shape);
  const int64_t blocks = ceil_div(element_count(shape), 4);
  std::vector<Term> columns = draw(node, 1, blocks, blocks);
  if (kIsNormal) {
    for (const size_t i : {0, 2}) std::ranges::copy(box_muller(columns[i], columns[i + 1]), &columns[i]);
  } else {
    std::ranges::transform(columns, columns.begin(), to_unit);
  }
  return in_order(columns, shape).id;
}

// Inverts each row's cumulative distribution. A logit that is not finite is never drawn.
Results multinomial(const Node& node) {
  constexpr int64_t kBlocksReservedPerSample = 512;  // As TensorFlow's kernel skips, whatever it uses.
  GraphBuilder& b = node.builder;
  const Shape logit_shape = b.shape(node.input(0, 2));
  const int64_t batch = logit_shape[0];
  const int64_t classes = logit_shape[1];
  const Shape shape = {batch, node.integer(1)};
  check_stored_shape(shape);
  if (classes == 0) reject("it has no classes to draw from");

  const Term logits = in_full_precision(input_term(node, 0)).reshape({batch, classes, 1});
  const Term finite = select(logits.apply(kAbs) < HUGE_VAL, logits, -HUGE_VAL);
  const Term weights =
      (finite - max(finite.reduce(Reduction::kMax, 1), std::numeric_limits<float>::lowest())).apply(kExp);
  // Sums of different blocks round differently, so a class of weight zero could seem to have a share.
  const Term ends = select(weights > 0, running_sums(weights, false), 0).reshape({batch, 1, classes});

  // LiteRT makes a double of two words. These are its leading 23 bits.
  const auto leading_bits = [](Term high, Term low) { return to_unit(high * 8 + low_bits(low >> 29, 3)); };
  const std::vector<Term> words =
      draw(node, 2, ceil_div(element_count(shape), 2), batch * round_up(shape[1], 4) * kBlocksReservedPerSample);
  const Term units =
      in_order({leading_bits(words[0], words[1]), leading_bits(words[2], words[3])}, {batch, shape[1], 1});
  const Term is_past = ends > units * ends.reduce(Reduction::kMax, 2);
  return select(is_past, counting(b, classes), classes)
      .reduce(Reduction::kMin, 2)
      .reshape(shape)
      .to(node.output_type())
      .id;
}

// The state is a key and a counter, and for Philox perhaps the counter's upper half.
Results bit_generator(const Node& node) {
  constexpr int32_t kThreefry = 2;
  const Term state = input_term(node, 0);
  const bool is_threefry = node.options.algorithm == kThreefry;
  if (node.options.algorithm < 0 || node.options.algorithm > kThreefry)
    reject("algorithm {} is unknown", node.options.algorithm);
  if (state.type() != kI64 || (state.shape() != Shape{2} && (is_threefry || state.shape() != Shape{3})))
    reject("its state is {} {}", node.declared_input(0).type_name, to_string(state.shape()));
  if (node.output_count() != 2) reject("it has {} outputs but makes 2", node.output_count());
  const model::Tensor& output = node.declared_output(1);
  if (output.type != kI32 && output.type != kI64) reject("it cannot make {}", output.type_name);

  const int64_t words_per_element = output.type == kI64 ? 2 : 1;
  const int64_t blocks = ceil_div(element_count(output.shape) * words_per_element, is_threefry ? 2 : 4);
  const int64_t length = state.shape()[0];
  const Term key = state.slice(0, 0, 1);
  const Term counter = state.slice(0, 1, 1);
  std::vector<Term> columns =
      is_threefry ? threefry(key, counter, blocks) : philox(key, counter, state.slice(0, 2 % length, 1), blocks);
  if (output.type == kI64) {
    for (size_t i = 0; i < columns.size() / 2; ++i) {
      const Term low = low_bits(columns[2 * i].to(kI64), 32);
      columns[i] = columns[2 * i + 1].to(kI64) * 0x1p32 + low;
    }
    columns.resize(columns.size() / 2);
  }
  std::vector<int64_t> advance(length);
  advance[1] = blocks;
  return std::vector{(state + integer_constant(node.builder, kI64, {length}, advance)).id,
                     in_order(columns, output.shape).id};
}

constexpr auto kRules = std::to_array<Rule>({
    {"MULTINOMIAL", multinomial},
    {"RANDOM_STANDARD_NORMAL", random_floats<true>},
    {"RANDOM_UNIFORM", random_floats<false>},
    {"STABLEHLO_RNG_BIT_GENERATOR", bit_generator},
});

}  // namespace

std::span<const Rule> random_rules() { return kRules; }

}  // namespace litefuse::lowering

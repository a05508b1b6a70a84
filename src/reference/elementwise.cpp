// Floats compute in double, and integers in int64, from which they wrap around.
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/error.h"
#include "base/half.h"
#include "reference/kernels.h"
#include "tensor/elements.h"
#include "tensor/fixed_point.h"

namespace litefuse::reference {
namespace {

double floor_mod(double x, double y) {
  const double rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// A function of one input ignores `y`.
double apply(Function function, double x, double y) {
  using std::numbers::pi;
  switch (function) {
    case Function::kAbs: return std::abs(x);
    case Function::kNeg: return -x;
    case Function::kSquare: return x * x;
    case Function::kSqrt: return std::sqrt(x);
    case Function::kRsqrt: return 1 / std::sqrt(x);
    case Function::kExp: return std::exp(x);
    case Function::kLog: return std::log(x);
    case Function::kSin: return std::sin(x);
    case Function::kCos: return std::cos(x);
    case Function::kFloor: return std::floor(x);
    case Function::kCeil: return std::ceil(x);
    case Function::kRound: return std::nearbyint(x);
    case Function::kRoundAway: return std::round(x);
    case Function::kRoundToFp16: return half_to_float(float_to_half(static_cast<float>(x)));
    case Function::kRoundToBf16: return round_to_bfloat16(static_cast<float>(x));
    case Function::kSign: return x > 0 ? 1 : x < 0 ? -1 : std::abs(x);
    case Function::kTanh: return std::tanh(x);
    case Function::kSigmoid: return 1 / (1 + std::exp(-x));
    case Function::kHardSwish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case Function::kElu: return x < 0 ? std::expm1(x) : x;
    case Function::kGelu: return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Function::kGeluTanh: return 0.5 * x * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x)));
    case Function::kAdd: return x + y;
    case Function::kSub: return x - y;
    case Function::kMul: return x * y;
    case Function::kDiv: return x / y;
    case Function::kMin: return y < x || std::isnan(y) ? y : x;
    case Function::kMax: return x < y || std::isnan(y) ? y : x;
    case Function::kPow: return std::pow(x, y);
    case Function::kAtan2: return std::atan2(x, y);
    case Function::kSquaredDifference: return (x - y) * (x - y);
    case Function::kPrelu: return x >= 0 ? x : x * y;
    case Function::kFloorDiv: return std::floor(x / y);
    case Function::kFloorMod: return floor_mod(x, y);
    case Function::kEqual: return x == y ? 1 : 0;
    case Function::kLess: return x < y ? 1 : 0;
    case Function::kLessEqual: return x <= y ? 1 : 0;
    default: internal_error("a function has no reference for floats");
  }
}

// Lowering reports a division by zero; here it divides by one.
int64_t divide(int64_t x, int64_t y, bool rounds_down) {
  if (y == 0 || y == 1) return x;
  if (y == -1) return static_cast<int64_t>(-static_cast<uint64_t>(x));
  return x / y - (rounds_down && x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
}

// Lowering reports a negative exponent; here it counts as 0. Only an exponent's lower 31 bits count.
uint64_t power(uint64_t base, int64_t exponent) {
  uint64_t result = 1;
  for (int64_t rest = std::max<int64_t>(exponent, 0) & INT32_MAX; rest > 0; rest /= 2, base *= base) {
    if (rest % 2 != 0) result *= base;
  }
  return result;
}

template <typename Apply>
void for_each_broadcast(const Call& call, const Apply& visit) {
  const size_t rank = call.output.size();
  walk(call.output, broadcast_strides(call.shapes.front(), rank), broadcast_strides(call.shapes.back(), rank), visit);
}

template <typename Result>
Bytes on_floats(Function function, const Call& call) {
  const float* x = call.floats(0);
  const float* y = call.floats(call.values.size() - 1);
  std::vector<Result> result(element_count(call.output));
  Result* next = result.data();
  for_each_broadcast(call, [&](int64_t i, int64_t j) { *next++ = static_cast<Result>(apply(function, x[i], y[j])); });
  return Bytes::of(std::move(result));
}

Bytes on_integers(Function function, const Call& call) {
  const std::vector<int64_t> x = to_integers(call.types[0], call.values.front());
  const std::vector<int64_t> y = to_integers(call.types[0], call.values.back());
  std::vector<int64_t> result;
  result.reserve(element_count(call.output));
  for_each_broadcast(call, [&](int64_t i, int64_t j) { result.push_back(apply_to_integers(function, x[i], y[j])); });
  return from_integers(call.type, result);
}

Bytes broadcast_input(const Call& call, size_t input) {
  const Call part{
      {call.shapes[input]}, call.values.subspan(input, 1), {call.types[input]}, call.types[input], call.output};
  return compute(op::Broadcast{call.output}, part);
}

Bytes select(const Call& call) {
  const std::array<Bytes, 3> inputs = {broadcast_input(call, 0), broadcast_input(call, 1), broadcast_input(call, 2)};
  const auto pick = [&]<typename Word>(Word /*of_its_size*/) {
    std::vector<Word> result(inputs[0].size());
    for (size_t i = 0; i < result.size(); ++i) {
      const Bytes& source = inputs[0].data()[i] != std::byte{0} ? inputs[1] : inputs[2];
      std::memcpy(&result[i], source.data() + i * sizeof(Word), sizeof(Word));
    }
    return Bytes::of(std::move(result));
  };
  switch (byte_size(call.type)) {
    case 1: return pick(uint8_t{});
    case 2: return pick(uint16_t{});
    case 4: return pick(uint32_t{});
    default: return pick(uint64_t{});
  }
}

Bytes rescale(const Call& call) {
  const std::array<Bytes, 3> inputs = {broadcast_input(call, 0), broadcast_input(call, 1), broadcast_input(call, 2)};
  std::vector<int32_t> result(element_count(call.output));
  for (size_t i = 0; i < result.size(); ++i) {
    const auto input = [&](size_t which) { return inputs.at(which).as<int32_t>()[i]; };
    result[i] = static_cast<int32_t>(fixed_point::rescale(input(0), {input(1), input(2)}));
  }
  return Bytes::of(std::move(result));
}

Bytes scale_down(const Call& call, bool twice) {
  const std::array<Bytes, 3> inputs = {broadcast_input(call, 0), broadcast_input(call, 1), broadcast_input(call, 2)};
  std::vector<int64_t> result(element_count(call.output));
  for (size_t i = 0; i < result.size(); ++i) {
    const auto input = [&](size_t which) { return inputs.at(which).as<int64_t>()[i]; };
    const int64_t product = int64_t{static_cast<int32_t>(input(0))} * static_cast<int32_t>(input(1));
    const int64_t sum = apply_to_integers(Function::kAdd, product, input(2));
    const int64_t more = input(1) >> 32 & 31;
    const int64_t high = static_cast<int32_t>(sum >> 31);
    result[i] = twice ? (high + (int64_t{1} << more) - (high < 0 ? 1 : 0)) >> (more + 1) : sum >> (32 + more);
  }
  return Bytes::of(std::move(result));
}

template <typename To, typename From>
Bytes convert_each(std::span<const From> values, To (*convert)(From)) {
  std::vector<To> result(values.size());
  std::ranges::transform(values, result.begin(), convert);
  return Bytes::of(std::move(result));
}

Bytes cast_fp16(const Call& call) {
  ensure(is_float(call.types[0]) && is_float(call.type), "float16 is cast to or from an integer");
  return call.type == ElementType::kF16 ? convert_each(call.values[0].as<float>(), float_to_half)
                                        : convert_each(call.values[0].as<uint16_t>(), half_to_float);
}

Bytes cast(const Call& call) {
  if (call.types[0] == call.type) return call.values[0];
  if (call.types[0] == ElementType::kF16 || call.type == ElementType::kF16) return cast_fp16(call);
  std::vector<int64_t> values;
  if (is_float(call.types[0])) {
    for (const float value : call.values[0].as<float>()) {
      const bool fits = std::abs(value) < 0x1p63F;  // The result is arbitrary for one that does not.
      values.push_back(call.type == ElementType::kBool ? (value != 0 ? 1 : 0) : static_cast<int64_t>(fits ? value : 0));
    }
  } else {
    values = to_integers(call.types[0], call.values[0]);
  }
  if (is_float(call.type)) return Bytes::of(std::vector<float>(values.begin(), values.end()));
  if (call.type == ElementType::kBool) {
    for (int64_t& value : values) value = value != 0 ? 1 : 0;
  }
  return from_integers(call.type, values);
}

}  // namespace

int64_t apply_to_integers(Function function, int64_t x, int64_t y) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  switch (function) {
    case Function::kAbs: return static_cast<int64_t>(x < 0 ? -a : a);
    case Function::kNeg: return static_cast<int64_t>(-a);
    case Function::kSign: return std::clamp<int64_t>(x, -1, 1);
    case Function::kSquare: return static_cast<int64_t>(a * a);
    case Function::kAdd: return static_cast<int64_t>(a + b);
    case Function::kSub: return static_cast<int64_t>(a - b);
    case Function::kMul: return static_cast<int64_t>(a * b);
    case Function::kSquaredDifference: return static_cast<int64_t>((a - b) * (a - b));
    case Function::kMin: return std::min(x, y);
    case Function::kMax: return std::max(x, y);
    case Function::kDiv: return divide(x, y, false);
    case Function::kFloorDiv: return divide(x, y, true);
    case Function::kFloorMod:
      return y == 0 ? 0 : static_cast<int64_t>(a - b * static_cast<uint64_t>(divide(x, y, true)));
    case Function::kPow: return static_cast<int64_t>(power(a, y));
    case Function::kXor: return static_cast<int64_t>(a ^ b);
    case Function::kShiftRight: return x >> std::clamp<int64_t>(y, 0, 63);
    case Function::kEqual: return x == y ? 1 : 0;
    case Function::kLess: return x < y ? 1 : 0;
    case Function::kLessEqual: return x <= y ? 1 : 0;
    default: internal_error("a function has no reference for integers");
  }
}

Bytes compute(const op::Elementwise& op, const Call& call) {
  switch (op.function) {
    case Function::kCast: return cast(call);
    case Function::kBitcast: return call.values[0];
    case Function::kSelect: return select(call);
    case Function::kScaleDown: return scale_down(call, false);
    case Function::kScaleDownTwice: return scale_down(call, true);
    case Function::kRescale: return rescale(call);
    default: break;
  }
  if (!is_float(call.types[0])) return on_integers(op.function, call);
  return is_float(call.type) ? on_floats<float>(op.function, call) : on_floats<uint8_t>(op.function, call);
}

}  // namespace litefuse::reference

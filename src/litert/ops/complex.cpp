// The Fourier transform, and arithmetic on complex numbers. The graph holds each as the int64 that has its bytes.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "litert/lower/rule_tables.h"
#include "litert/ops/fourier.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;

struct Complex {
  Term real;
  std::optional<Term> imaginary;  // Empty stands for zeros.

  template <typename Move>
  Complex moved(const Move& move) const {
    return {move(real), imaginary ? std::optional(move(*imaginary)) : std::nullopt};
  }
  Term imaginary_or_zero() const { return imaginary ? *imaginary : real.scalar(0); }
};

Complex operator*(const Complex& x, const Complex& y) {
  const std::array products = {x.real * y.real, x.imaginary_or_zero() * y.imaginary_or_zero(),
                               x.real * y.imaginary_or_zero(), x.imaginary_or_zero() * y.real};
  return {products[0] - products[1], products[2] + products[3]};
}

bool is_complex(const model::Tensor& tensor) { return tensor.kind == model::Kind::kComplex; }

Complex unpack(const Node& node, size_t input) {
  const Term x = input_term(node, input);
  if (!is_complex(node.declared_input(input))) reject("input {} must be complex64", input);
  return {x.to(kI32).bits_as(kF32), (x >> 32).to(kI32).bits_as(kF32)};
}

TensorId pack(const Node& node, const Complex& x) {
  if (!is_complex(node.declared_output())) reject("the output must be complex64");
  const Term low = x.real.bits_as(kI32).to(kI64);
  const Term high = x.imaginary_or_zero().bits_as(kI32).to(kI64);
  // A negative low word has borrowed one from the high word.
  return ((high - (low >> 32)) * 0x1p32 + low).id;
}

// e^(-2 pi i * row * column / length), times `gain`.
Complex roots_of_unity(GraphBuilder& b, int64_t rows, int64_t columns, int64_t length, double gain) {
  std::vector<float> cosines(length);
  std::vector<float> sines(length);
  for (int64_t i = 0; i < length; ++i) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
    cosines[i] = i * 4 % length == 0 && i * 2 % length != 0 ? 0 : static_cast<float>(gain * std::cos(angle));
    sines[i] = i * 2 % length == 0 ? 0 : static_cast<float>(gain * std::sin(angle));
  }
  const Term indices = apply(Function::kFloorMod, counting(b, rows, 1) * counting(b, columns), length);
  return {look_up(float_constant(b, {length}, cosines), indices), look_up(float_constant(b, {length}, sines), indices)};
}

// The first `count` frequencies along the last axis, as one matmul.
Complex transform_directly(const Complex& x, int64_t count) {
  // The gain takes the matrix out of fp16's range, which makes the half modes keep it and the matmul in float32.
  constexpr double kGain = 0x1p16;
  const int64_t length = x.real.shape().back();
  const Complex roots = roots_of_unity(*x.real.builder, count, length, length, kGain);
  const Term sines = roots.imaginary_or_zero();
  Term matrix = concatenate({roots.real, sines}, 0);
  if (x.imaginary) matrix = concatenate({matrix, concatenate({sines.apply(Function::kNeg), roots.real}, 0)}, 1);
  const Term rows = x.imaginary ? concatenate({x.real, *x.imaginary}, -1) : x.real;
  const Term both = rows.emit(op::MatMul{.transpose_b = true}, matrix) * (1 / kGain);
  return {both.slice(-1, 0, count), both.slice(-1, count, count)};
}

// Cooley-Tukey: a long transform is two passes of short ones, over the columns and the rows of its values as a matrix.
Complex transform(const Complex& x, int64_t count) {
  constexpr int64_t kMaxDirectLength = 512;
  const Shape shape = x.real.shape();
  const int64_t length = shape.back();
  if (length == 1) return x;
  if (length <= kMaxDirectLength) return transform_directly(x, count);
  const int64_t rows = int64_t{1} << (std::countr_zero(static_cast<uint64_t>(length)) / 2);
  const int64_t columns = length / rows;
  const auto swapped = [](Term part) { return part.swap_last_axes(); };
  const Shape folded = {element_count(shape) / length, rows, columns};
  const Complex first = transform(x.moved([&](Term part) { return swapped(part.reshape(folded)); }), rows);
  const Complex twiddled = first * roots_of_unity(*x.real.builder, columns, rows, length, 1);
  return transform(twiddled.moved(swapped), columns).moved([&](Term part) {
    return swapped(part).reshape(shape).slice(-1, 0, count);
  });
}

Results real_fourier_2d(const Node& node) {
  Term x = input_term(node, 0);
  if (x.type() != kF32 || x.rank() < 2) reject("the input must be float32 and have rank 2 or more");
  const Shape lengths = node.integers(1, 2);
  x = in_full_precision(x);
  for (const int64_t axis : {-2, -1}) {
    const int64_t length = lengths[axis + 2];
    if (length < 1 || length > kMaxFourierLength || !std::has_single_bit(static_cast<uint64_t>(length)))
      reject("the length is {} but must be a power of two up to {}", length, kMaxFourierLength);
    const int64_t extent = x.shape()[x.rank() + axis];
    x = extent < length ? x.pad(axis, 0, length - extent) : x.slice(axis, 0, length);
  }
  // All rows go through one matmul.
  Shape shape = x.shape();
  shape.back() = lengths[1] / 2 + 1;
  const Complex rows =
      transform({x.reshape({element_count(x.shape()) / lengths[1], lengths[1]})}, shape.back()).moved([&](Term part) {
        return part.reshape(shape);
      });
  if (lengths[0] == 1) return pack(node, rows);
  const auto swapped = [](Term part) { return part.swap_last_axes(); };
  return pack(node, transform(rows.moved(swapped), lengths[0]).moved(swapped));
}

Results real_part(const Node& node) { return unpack(node, 0).real.id; }
Results imaginary_part(const Node& node) { return unpack(node, 0).imaginary_or_zero().id; }

Results magnitude(const Node& node) {
  const Complex x = unpack(node, 0);
  const Term size = max(x.real.apply(Function::kAbs), x.imaginary_or_zero().apply(Function::kAbs));
  // A power of two keeps the squares from overflowing and from vanishing.
  const Term exponent = clamp(size.bits_as(kI32) >> 23, 1, 253);
  const auto power = [](Term biased) { return (biased * 0x1p23).bits_as(kF32); };
  const Complex squares =
      x.moved([&, down = power(254 - exponent)](Term part) { return (part * down).apply(Function::kSquare); });
  const Term root = (squares.real + squares.imaginary_or_zero()).apply(Function::kSqrt);
  return (root * power(exponent)).id;
}

Results cast(const Node& node) {
  if (!is_complex(node.declared_input(0))) return pack(node, {input_term(node, 0).to(kF32)});
  return is_complex(node.declared_output()) ? node.input(0) : unpack(node, 0).real.to(node.output_type()).id;
}

Results multiply(const Node& node) {
  const Complex x = unpack(node, 0);
  return pack(node, x * unpack(node, 1));
}

constexpr auto kRules = std::to_array<Rule>({
    {"CAST", cast},
    {"COMPLEX_ABS", magnitude},
    {"IMAG", imaginary_part},
    {"MUL", multiply},
    {"REAL", real_part},
    {"RFFT2D", real_fourier_2d},
});

}  // namespace

Term power_spectrum(Term rows) {
  const Complex squares =
      transform({rows}, rows.shape().back() / 2 + 1).moved([](Term part) { return part.apply(Function::kSquare); });
  return squares.real + squares.imaginary_or_zero();
}

std::span<const Rule> complex_rules() { return kRules; }

}  // namespace litefuse::lowering

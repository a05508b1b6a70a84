// WGSL bounds the errors of its functions loosely, and leaves open what they do with infinities and NaN. These keep the
// promises of ir/kernel.h, by the formulas that print/spirv/math.cpp explains. They find NaN by its bits.
#include "print/wgsl/helpers.h"

#include <array>

namespace litefuse::print::wgsl {
namespace {

// Each calls only those after it.
constexpr auto kHelpers = std::to_array<std::string_view>({
    R"(fn precise_pow(x: f32, y: f32) -> f32 {
  let is_one = (y == 0f && !is_nan(y)) || (abs(x) == 1f && !is_nan(x));
  let size = select(precise_exp(opaque(y * precise_log(abs(x)))), 1f, is_one);
  let with_whole_power = select(flip_sign(size, bitcast<u32>(x)), size, floor(y * 0.5f) == y * 0.5f);
  let with_fraction = select(size, from_bits(0x7fc00000u), x < 0f && is_finite(x));
  return select(with_fraction, with_whole_power, floor(y) == y);
})",
    R"(fn precise_exp(x: f32) -> f32 {
  let bounded = clamp(x, -104f, 90f);
  let twos = clamp(round(bounded * 1.442695f), -126f, 127f);
  let rest = opaque(fma(twos, -1.4286068e-6f, opaque(fma(twos, -0.69314575f, bounded))));
  return unless_nan(x, opaque(exp(rest)) * bitcast<f32>((i32(twos) + 127i) << 23u));
})",
    R"(fn precise_log(x: f32) -> f32 {
  let s = opaque(x - 1f) / (x + 1f);
  let q = s * s;
  let series = s * fma(fma(fma(fma(fma(fma(0.15384616f, q, 0.18181819f), q, 0.22222222f), q, 0.2857143f), q, 0.4f),
                           q, 0.6666667f), q, 2f);
  let positive = select(x, select(log(x), series, abs(x - 1.25f) < 0.75f), is_finite(x));
  return unless_nan(x, select(select(positive, from_bits(0xff800000u), x == 0f), from_bits(0x7fc00000u), x < 0f));
})",
    R"(fn precise_sin(x: f32) -> f32 { return flip_sign(turned_sine(abs(x), 0u), bitcast<u32>(x)); })",
    R"(fn precise_cos(x: f32) -> f32 { return turned_sine(abs(x), 0x40000000u); })",
    R"(fn turned_sine(x: f32, more_quarters: u32) -> f32 {
  let first_bit = max(bitcast<u32>(x) >> 23u, 118u) - 118u;
  let significand = (bitcast<u32>(x) & 0x7fffffu) | 0x800000u;
  let low = turns_in_radian(first_bit + 32u);
  let carried = ((significand >> 16u) * (low >> 16u)) +
                (((significand >> 16u) * (low & 0xffffu) + (((significand & 0xffffu) * (low & 0xffffu)) >> 16u) +
                  (((significand & 0xffffu) * (low >> 16u)) & 0xffffu)) >> 16u) +
                (((significand & 0xffffu) * (low >> 16u)) >> 16u);
  let turns = carried + significand * turns_in_radian(first_bit);
  let whole = (turns + 0x20000000u) & 0xc0000000u;
  let is_small = x < 0.7853982f;
  let r = select(fma(f32(significand * low), 0x1p-32f, f32(i32(turns - whole))) * 1.4629181e-9f, x, is_small);
  let quarters = select(whole, 0u, is_small) + more_quarters;
  let q = r * r;
  let sine = r * fma(fma(fma(fma(2.7557319e-6f, q, -1.984127e-4f), q, 8.333334e-3f), q, -0.16666667f), q, 1f);
  let cosine = fma(fma(fma(fma(fma(-2.755732e-7f, q, 2.4801588e-5f), q, -1.3888889e-3f), q, 0.041666668f), q, -0.5f),
                   q, 1f);
  let result = flip_sign(select(cosine, sine, (quarters & 0x40000000u) == 0u), quarters);
  return select(from_bits(0x7fc00000u), result, is_finite(x));
})",
    R"(fn turns_in_radian(first_bit: u32) -> u32 {
  var bits = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
  let shift = first_bit & 31u;
  return (bits[first_bit >> 5u] << shift) | ((bits[(first_bit >> 5u) + 1u] >> 1u) >> (shift ^ 31u));
})",
    R"(fn precise_tanh(x: f32) -> f32 {
  let q = x * x;
  let near = x * fma(q + 105f, q, 945f) / fma(fma(15f, q, 420f), q, 945f);
  let far = 1f - 2f / (exp(2f * min(abs(x), 10f)) + 1f);
  return unless_nan(x, select(near, flip_sign(far, bitcast<u32>(x)), abs(x) > 0.75f));
})",
    R"(fn precise_erf(x: f32) -> f32 {
  let q = x * x;
  let series = fma(fma(fma(fma(fma(fma(fma(-1.3227513e-5f, q, 1.0683761e-4f), q, -7.5757573e-4f), q, 4.6296297e-3f),
                               q, -0.023809524f), q, 0.1f), q, -0.33333334f), q, 1f);
  let size = min(abs(x), 5f);
  let t = 1f / fma(0.3275911f, size, 1f);
  let tail = t * fma(fma(fma(fma(1.0614054f, t, -1.4531521f), t, 1.4214138f), t, -0.28449672f), t, 0.2548296f);
  let far = fma(-tail, exp(-size * size), 1f);
  return unless_nan(x, select(x * 1.1283792f * series, flip_sign(far, bitcast<u32>(x)), size > 0.75f));
})",
    R"(fn precise_quotient(a: f32, b: f32) -> f32 {
  let rough = opaque(a / b);
  let correction = opaque(fma(-rough, b, a)) * (1f / b);
  return select(rough, rough + correction, is_finite(correction) && abs(correction) < abs(rough));
})",
    R"(fn flip_sign(x: f32, word: u32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ (word & 0x80000000u)); })",
    R"(fn unless_nan(x: f32, y: f32) -> f32 { return bitcast<f32>(select(bitcast<u32>(y), 0x7fc00000u, is_nan(x))); })",
    R"(fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; })",
    R"(fn is_finite(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u; })",
    // No constant expression may be infinite or NaN.
    R"(fn from_bits(word: u32) -> f32 { return bitcast<f32>(word ^ hidden_zero); })",
    R"(fn opaque(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ hidden_zero); })",
    R"(fn at_run_time(x: i32) -> i32 { return x; })",
    R"(fn broadcast_from_first(value: bool, thread: u32) -> bool {
  if (thread == 0u) { broadcast_word = u32(value); }
  return workgroupUniformLoad(&broadcast_word) != 0u;
}
var<workgroup> broadcast_word: u32;)",
});

}  // namespace

std::string helpers_for(std::string_view code) {
  std::string helpers;
  for (const std::string_view helper : kHelpers) {
    const std::string_view call = helper.substr(0, helper.find('(') + 1).substr(std::string_view("fn ").size());
    if (code.find(call) != std::string_view::npos || helpers.find(call) != std::string::npos)
      helpers.append(helper).push_back('\n');
  }
  return helpers;
}

}  // namespace litefuse::print::wgsl

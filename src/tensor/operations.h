#pragma once

#include <cstdint>

// The functions, reductions and windows that graph ops and kernels share.
namespace litefuse {

enum class Function : uint8_t {
  // One input.
  kAbs,
  kNeg,
  kSquare,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kFloor,
  kCeil,
  kRound,  // Ties to even.
  kTanh,
  kSigmoid,
  kHardSwish,
  kElu,
  kGelu,
  kGeluTanh,
  kRoundAway,    // Ties away from zero.
  kRoundToFp16,  // To the nearest value of that type, ties to even. The result is still a float32.
  kRoundToBf16,
  kSign,
  kCast,  // As in C: floats are truncated and integers wrap.
  kBitcast,
  // Two inputs.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,  // Of bools: and.
  kMax,  // Of bools: or.
  kPow,
  kAtan2,  // Of y and x.
  kSquaredDifference,
  kPrelu,     // x >= 0 ? x : x * y
  kFloorDiv,  // An integer division by zero divides by one. Lowering reports it.
  kFloorMod,
  kXor,
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  // Three inputs.
  kSelect,
  // Requantization, of int64 x, factor and offset: (x * m + offset) >> (32 + n), where x and m are the low int32 of x
  // and the factor,
  // and n, from 0 to 31, is the factor's high word.
  kScaleDown,
  kScaleDownTwice,  // Likewise, but by 31 bits to an int32, and then by n + 1 more with ties away from zero.
  kRescale,         // Of a value, a mantissa and a shift; see fixed_point::rescale.
};

constexpr int input_count(Function function) {
  return function < Function::kAdd ? 1 : function < Function::kSelect ? 2 : 3;
}

enum class Reduction : uint8_t { kSum, kMean, kMax, kMin, kProduct };

// How a window slides along one axis: tap t of output o reads input o * stride + t * dilation - pad_before.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
  int64_t output_extent(int64_t input) const { return (input + pad_before + pad_after - span()) / stride + 1; }
  bool operator==(const WindowAxis&) const = default;
};

enum class Interpolation : uint8_t { kBilinear, kNearest };

// LiteRT's ways to position the output pixels of a resize.
struct Sampling {
  Interpolation interpolation = Interpolation::kBilinear;
  bool align_corners = false;
  bool half_pixel_centers = false;
};

}  // namespace litefuse

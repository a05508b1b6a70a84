#pragma once

#include <cstdint>
#include <string_view>

namespace litefuse::op {

// How a kernel computes an op.
enum class Form : uint8_t {
  kView,        // Its readers do its work as they load, so its result is seldom stored.
  kExpression,  // Each element is a short formula.
  kAnchor,      // It needs a loop or a block of outputs, and so a stage of its own.
};

// The element types of an op's inputs and result.
enum class Types : uint8_t {
  kFloats,
  kAnyOne,   // All have the same type.
  kSpecial,  // See graph/types.cpp.
};

// Whether the half modes may store an op's result as fp16.
enum class ResultRange : uint8_t {
  kOfInputs,      // Unless an input is too large for fp16.
  kOfFirstInput,  // Unless the first one is. The others are indices.
  kFp16,
  kFloat32,
  kSpecial,  // See compiler/memory/ranges.cpp.
};

constexpr int kAnyCount = -1;

// All that general code needs to know about a kind of op.
struct Traits {
  std::string_view name;
  Form form = Form::kExpression;
  int inputs = 1;
  Types types = Types::kFloats;
  ResultRange range = ResultRange::kOfInputs;
  bool is_contraction = false;  // It sums products of its two inputs.
  bool on_images = false;       // Axis 0 of its first input counts images, which it treats apart.
};

}  // namespace litefuse::op

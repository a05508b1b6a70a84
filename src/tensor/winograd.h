#pragma once

#include <cstdint>
#include <vector>

// Winograd's F(4x4, 3x3): a 3x3 convolution of a 6x6 patch is 36 multiplications between three linear transforms, each
// of which applies one small matrix along both axes.
namespace litefuse::winograd {

constexpr int64_t kOutputs = 4;  // Along one axis.
constexpr int64_t kTaps = 3;
constexpr int64_t kPoints = kOutputs + kTaps - 1;

using Matrix = std::vector<std::vector<double>>;

const Matrix& input_matrix();   // [kPoints][kPoints]
const Matrix& filter_matrix();  // [kPoints][kTaps]
const Matrix& output_matrix();  // [kOutputs][kPoints]

}  // namespace litefuse::winograd

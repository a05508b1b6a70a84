#pragma once

#include <cstddef>
#include <vector>

#include "tensor/element_type.h"
#include "tensor/shape.h"

// Random inputs, and the comparison of two programs' outputs on them.
namespace litefuse {

struct Sample {
  ElementType type = ElementType::kF32;
  std::vector<std::byte> bytes;
};

// Floats are uniform in [0, 1), and 8-bit integers over their range. Others are zero, which is valid as an index too.
Sample random_sample(ElementType type, const Shape& shape, uint64_t seed);

// A sample for each tensor, which is any struct with a type and a shape.
template <typename IoTensors>
std::vector<Sample> random_samples(const IoTensors& tensors) {
  std::vector<Sample> samples;
  samples.reserve(tensors.size());
  for (const auto& tensor : tensors) samples.push_back(random_sample(tensor.type, tensor.shape, samples.size()));
  return samples;
}

// The L2 distance relative to `expected`. It is infinite unless both have their infinities and NaNs at the same
// indices.
double relative_error(const Sample& actual, const Sample& expected);

}  // namespace litefuse

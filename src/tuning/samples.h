#pragma once

#include <cstddef>
#include <vector>

#include "tensor/element_type.h"
#include "tensor/shape.h"

// Made-up inputs, and the comparison of what two programs make of them.
namespace litefuse {

struct Sample {
  ElementType type = ElementType::kF32;
  std::vector<std::byte> bytes;
};

// Floats are uniform in [0, 1), and 8-bit integers over their range. Others are zero, which is valid as an index too.
Sample random_sample(ElementType type, const Shape& shape, uint64_t seed);

// One for each of these, which are anything with a type and a shape.
template <typename IoTensors>
std::vector<Sample> random_samples(const IoTensors& ports) {
  std::vector<Sample> samples;
  samples.reserve(ports.size());
  for (const auto& port : ports) samples.push_back(random_sample(port.type, port.shape, samples.size()));
  return samples;
}

// The L2 distance relative to `expected`. It is infinite unless both have their infinities and NaNs in equal places.
double relative_error(const Sample& actual, const Sample& expected);

}  // namespace litefuse

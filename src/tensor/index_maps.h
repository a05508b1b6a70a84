#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tensor/operations.h"
#include "tensor/shape.h"

namespace litefuse {

// Axes [from_begin, from_end) of one shape hold the same elements as [to_begin, to_end) of another.
struct AxisGroup {
  size_t from_begin = 0;
  size_t from_end = 0;
  size_t to_begin = 0;
  size_t to_end = 0;

  bool is_one_to_one() const { return from_end - from_begin == 1 && to_end - to_begin == 1; }
};

// The smallest such groups for a reshape. Axes of extent 1 between groups belong to none.
std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to);

// Output pixel o of a resize samples the input at (o * factor + offset) / divisor. A nearest resize rounds that down.
struct SamplePositions {
  int64_t factor = 1;
  int64_t offset = 0;
  int64_t divisor = 1;
};

SamplePositions sample_positions(const Sampling& sampling, int64_t input, int64_t output);

// A tensor's position within a concatenation: runs of `run` contiguous elements, `stride` apart, from `offset` on.
struct Embedding {
  int64_t run = 1;
  int64_t stride = 1;
  int64_t offset = 0;
};

}  // namespace litefuse

#pragma once

#include <optional>
#include <vector>

#include "passes/rewrite.h"

namespace litefuse::passes {

// (input - mean) / sqrt(variance + epsilon) * gains + biases, along the last axis. Without `centers` it is an RMS
// norm, whose mean counts as zero.
struct Norm {
  TensorId input = -1;
  bool centers = true;
  float epsilon = 0;
  std::vector<float> gains;
  std::vector<float> biases;
};

// Converters order and group a norm's arithmetic in many ways. This finds it in any of them.
std::optional<Norm> match_norm(const Graph& graph, TensorId result, const ProducerOf& producer_of);

}  // namespace litefuse::passes

#pragma once

#include <functional>
#include <optional>

#include "kernels/attention/attention_config.h"

// Flash attention: keys and values stream through the GEMM main loop, and an online softmax keeps a running maximum
// and sum for each query. The scores never reach global memory.
namespace litefuse::kernels {

// Keys or values. Coordinates before the last two are those of the output's batch axes.
struct AttentionOperand {
  // Zero beyond the keys and beyond the head's channels.
  std::function<Value(const Coords& batch, const Index& key, const Index& channel)> at;
  // For TMA, in place of `at`. Its first two axes are those of the tile, and `map_batch` gives the others.
  std::optional<int> tensor_map;
  std::function<Coords(const Coords& batch)> map_batch;
};

struct AttentionProblem {
  std::function<Value(const Coords& batch, const Index& query, const Index& channel)> query;
  AttentionOperand keys;
  AttentionOperand values;
  // Masks, biases and soft caps, if there are any. It also gets queries and keys beyond the last.
  std::function<Value(const Coords& batch, const Index& query, const Index& key, const Value& score)> modify_score;
  std::optional<Value> key_limit;  // An int32, at least 1: later keys have no weight.
  float scale = 1;                 // Of the modified scores. It is positive.
  Sink sink;
};

void flash_attention(KernelBuilder& k, const AttentionConfig& config, const AttentionProblem& problem,
                     const std::function<void()>& await_inputs);

}  // namespace litefuse::kernels

#pragma once

#include <functional>

#include "kernels/access/source.h"

// Attention for few queries: a workgroup takes one query and one part of the keys. It computes all their scores into
// shared memory, then the softmax, then the weighted sum of the values. It reads no key that the mask excludes, and no
// value before the first or after the last weight that is not zero, so a KV cache costs only its valid length.
namespace litefuse::kernels {

struct DecodeAttentionConfig {
  int64_t keys = 1;  // In a part.
  int64_t head_size = 1;
  int64_t value_size = 1;
  bool values_by_channel = false;  // In memory, a channel's keys are neighbours.
  // It loads the first chunk of keys and values without waiting for the mask. In a KV cache that chunk is in use.
  bool loads_first_chunk_early = false;
  bool prefetches_first_chunk = false;  // Into the cache, while the kernel before still runs.
  int threads = 32;
  int subgroup_size = 0;

  // For the scores: threads that share a key, the channels that each takes, and the keys of one pass.
  int64_t key_team() const;
  int64_t team_channels() const { return head_size / key_team(); }
  int64_t score_chunk() const { return threads / key_team(); }
  // For the sum: a thread takes runs of keys by channels, and `value_lanes` threads share its channels.
  int64_t key_run() const;
  int64_t channel_run() const;
  int64_t value_lanes() const;
  int64_t value_chunk() const;
  int64_t shared_bytes() const;
};

// Keys count from the start of the part. All functions must be safe beyond its end.
struct DecodeAttentionProblem {
  std::function<Value(const Index& channel)> query;
  std::function<Value(const Index& key, const Index& channel)> key;
  std::function<Value(const Index& key, const Index& channel)> value;
  std::function<Value(const Index& key)> exists;  // The last part may be short.
  // Whether the key's score depends on its dot product with the query. If not, that is taken as zero.
  std::function<Value(const Index& key)> is_attended;
  std::function<Value(const Index& key, const Value& dot)> score;
  // Writes what `key` and `value` read from shared memory. A barrier follows.
  std::function<void()> stage;
  // Takes a channel's sum of exp(score - maximum) * value, the maximum, and the sum of the exponentials.
  std::function<void(const Index& channel, const Value& sum, const Value& maximum, const Value& denominator)> finish;
};

// It uses the first `shared_bytes` of shared memory. `await_inputs` is called once the first keys are on their way.
void decode_attention(KernelBuilder& k, const DecodeAttentionConfig& config, const DecodeAttentionProblem& problem,
                      const std::function<void()>& await_inputs);

}  // namespace litefuse::kernels

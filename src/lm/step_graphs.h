#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "lm/sampling.h"
#include "lm/signatures.h"

// The graphs that the engine runs: a signature's own, with ops before it that make positions and masks, and for
// `decode` ops after it that sample. Inputs and outputs 1 to n are the n tensors of the KV cache.
namespace litefuse::generation {

// All that a decode step reads beside the cache. It writes the next step's, so generating uploads nothing.
struct Cursor {
  int32_t token = 0;  // Or kLogitsNotFinite, or kFirstFault - i for the graph's fault i.
  int32_t position = 0;
  float inverse_temperature = 0;
  int32_t top_k = 0;
  float top_p = 1;
  uint32_t seed_low = 0;
  uint32_t seed_high = 0;
  int32_t padding = 0;
};

constexpr int32_t kFirstFault = -2;

Cursor make_cursor(int32_t token, int64_t position, const lm::Sampler& sampler);

struct StepGraph {
  Graph graph;
  std::vector<std::string> faults;
};

// Input 0 is a Cursor, and output 0 the next. The last output is the logits, in float32.
StepGraph make_decode_graph(const ModelFile& file, const DecoderSignatures& model, SamplerKind sampler,
                            std::span<const int32_t> suppressed);

// Input 0 is int32: the tokens, and then the position of the first. Output 0 is one int32: 0, or kFirstFault - i.
StepGraph make_prefill_graph(const ModelFile& file, const DecoderSignatures& model, const StepSignature& prefill);

}  // namespace litefuse::generation

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/model_file.h"

// What each input and output of a decoder's signatures is, told from the names that LiteRT's converters give them.
namespace litefuse::generation {

enum class Role : uint8_t {
  kTokens,
  kPositions,
  kMask,
  kUpdateRange,  // `param_tensor`: the first position that the step writes, and twice the one after its last.
  kCache,
};

struct StepInput {
  Role role;
  IoTensor tensor;
  size_t cache = 0;
};

// `decode`, or one `prefill_N`.
struct StepSignature {
  std::string key;
  int subgraph = 0;
  int64_t length = 0;  // The tokens that it takes.
  std::vector<StepInput> inputs;
  std::vector<size_t> cache_outputs;  // For each cache, the index of its output.
  size_t logits = 0;                  // The index of that output. Only `decode` need have it.
};

struct DecoderSignatures {
  std::vector<IoTensor> caches;
  int64_t cache_length = 0;
  int64_t vocabulary_size = 0;
  StepSignature decode;
  std::vector<StepSignature> prefills;  // The shortest first. There may be none.
};

// Throws an InputError that says what the engine lacks for this model.
DecoderSignatures find_signatures(const ModelFile& file);

}  // namespace litefuse::generation

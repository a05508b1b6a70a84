#include "lm/signatures.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace litefuse::generation {
namespace {

constexpr std::array<std::pair<std::string_view, Role>, 7> kRoles = {{{"tokens", Role::kTokens},
                                                                      {"token_ids", Role::kTokens},
                                                                      {"input_pos", Role::kPositions},
                                                                      {"positions", Role::kPositions},
                                                                      {"mask", Role::kMask},
                                                                      {"attn_mask", Role::kMask},
                                                                      {"param_tensor", Role::kUpdateRange}}};

bool is_cache(std::string_view name) {
  constexpr std::array<std::string_view, 4> kPrefixes = {"kv_cache_k_", "kv_cache_v_", "k_cache_", "v_cache_"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::string_view why_unsupported(std::string_view name) {
  if (name.ends_with("embeddings")) return "embeddings from a separate model are not supported";
  if (name.find("local") != std::string_view::npos) return "a ring buffer for the sliding window is not supported";
  if (name.starts_with("kv_")) return "state other than a KV cache is not supported";
  return "the engine has no value for it";
}

Role role_of(const IoTensor& input) {
  if (is_cache(input.key)) return Role::kCache;
  for (const auto& [name, role] : kRoles) {
    if (input.key == name) return role;
  }
  reject("it takes the input \"{}\": {}", input.key, why_unsupported(input.key));
}

const IoTensor& input_for(const StepSignature& step, Role role, const char* name) {
  const auto found = std::ranges::find(step.inputs, role, &StepInput::role);
  if (found == step.inputs.end()) reject("it lacks the input \"{}\"", name);
  return found->tensor;
}

size_t index_of(const std::vector<IoTensor>& tensors, const std::string& name, const char* problem) {
  const auto found = std::ranges::find(tensors, name, &IoTensor::key);
  if (found == tensors.end()) reject("{} \"{}\"", problem, name);
  return found - tensors.begin();
}

bool fits(const StepInput& input, int64_t length, const DecoderSignatures& model) {
  const IoTensor& tensor = input.tensor;
  const int64_t count = element_count(tensor.shape);
  const bool has_indices = tensor.type == ElementType::kI32 || tensor.type == ElementType::kI64;
  switch (input.role) {
    case Role::kTokens:
    case Role::kPositions:
      return has_indices && count == length && !tensor.shape.empty() && tensor.shape.back() == length;
    case Role::kUpdateRange: return has_indices && count >= 3;
    case Role::kMask:
      return (is_float(tensor.type) || tensor.type == ElementType::kBool) && count == length * model.cache_length &&
             !tensor.shape.empty() && tensor.shape.back() == model.cache_length;
    case Role::kCache:
      return tensor.type == model.caches[input.cache].type && tensor.shape == model.caches[input.cache].shape;
  }
  return false;
}

// The KV cache is what `decode` takes.
void find_cache(const StepSignature& decode, DecoderSignatures& model) {
  const Shape& mask = input_for(decode, Role::kMask, "mask").shape;
  model.cache_length = mask.empty() ? 0 : mask.back();
  if (model.cache_length < 2) reject("its mask is {}, which leaves no room for a KV cache", to_string(mask));
  for (const StepInput& input : decode.inputs) {
    if (input.role != Role::kCache) continue;
    if (std::ranges::count(input.tensor.shape, model.cache_length) == 0) {
      reject("\"{}\" is {}, which does not hold the mask's {} positions: a ring buffer is not supported",
             input.tensor.key, to_string(input.tensor.shape), model.cache_length);
    }
    model.caches.push_back(input.tensor);
  }
  if (model.caches.empty()) reject("it takes no KV cache");
}

StepSignature read_step(const ModelFile& file, const model::Signature& signature, bool is_decode,
                        DecoderSignatures& model) try {
  const auto [inputs, outputs] = checked_ports(file, signature.subgraph);
  StepSignature step{signature.key, signature.subgraph};
  for (const IoTensor& input : inputs) step.inputs.push_back({role_of(input), input});
  if (is_decode) find_cache(step, model);
  step.length = is_decode ? 1 : element_count(input_for(step, Role::kTokens, "tokens").shape);
  if (step.length == 0) reject("it takes no tokens");
  input_for(step, Role::kTokens, "tokens");
  input_for(step, Role::kPositions, "input_pos");
  for (StepInput& input : step.inputs) {
    if (input.role == Role::kCache)
      input.cache = index_of(model.caches, input.tensor.key, "\"decode\" lacks its input");
    if (fits(input, step.length, model)) continue;
    reject("its input \"{}\" is {} {}, which does not fit {} token{} of one sequence and a cache of {}",
           input.tensor.key, name(input.tensor.type), to_string(input.tensor.shape), step.length,
           step.length == 1 ? "" : "s", model.cache_length);
  }
  for (const IoTensor& cache : model.caches)
    step.cache_outputs.push_back(index_of(outputs, cache.key, "it lacks the output"));
  if (!is_decode) return step;
  step.logits = index_of(outputs, "logits", "it lacks the output");
  const IoTensor& logits = outputs[step.logits];
  model.vocabulary_size = element_count(logits.shape);
  if (!is_float(logits.type) || model.vocabulary_size == 0 || logits.shape.empty() ||
      logits.shape.back() != model.vocabulary_size) {
    reject("its logits are {} {}, but must be one row of floats", name(logits.type), to_string(logits.shape));
  }
  return step;
} catch (const InputError& error) {
  reject("signature \"{}\": {}", signature.key, error.what());
}

}  // namespace

DecoderSignatures find_signatures(const ModelFile& file) {
  const std::vector<model::Signature>& signatures = file.model.signatures;
  const auto decode = std::ranges::find(signatures, "decode", &model::Signature::key);
  if (decode == signatures.end()) reject("it has no signature \"decode\", so it is no language model");
  DecoderSignatures model;
  model.decode = read_step(file, *decode, true, model);
  for (const model::Signature& signature : signatures) {
    if (!signature.key.starts_with("prefill")) continue;
    StepSignature prefill = read_step(file, signature, false, model);
    if (prefill.length <= model.cache_length) model.prefills.push_back(std::move(prefill));
  }
  std::ranges::stable_sort(model.prefills, {}, &StepSignature::length);
  return model;
}

}  // namespace litefuse::generation

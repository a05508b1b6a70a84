#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "litefuse/diagnostics.h"
#include "litefuse/litefuse.h"

namespace litefuse::generation {
class Decoder;
class Sequence;
}  // namespace litefuse::generation

// Generates tokens with a language model: the text model of a .litertlm file, or a .tflite file with its signatures.
// Errors are as in litefuse.h.
namespace litefuse::lm {

// How the next token is chosen. The logits are divided by the temperature, then cut to the top k, and then to the
// fewest whose probabilities reach top p. Ties at a cut stay in, up to 64 tokens in all if top k is no more than that.
struct Sampler {
  float temperature = 0;  // 0 is greedy.
  int32_t top_k = 0;      // 0 is no limit.
  float top_p = 1;
  uint64_t seed = 0;  // A draw depends on the seed and on the token's position, and on nothing before it.

  bool operator==(const Sampler&) const = default;
};

// The file gives either ids or text.
struct SpecialToken {
  std::vector<int32_t> ids;
  std::string text;
};

// The text around a message, in files that have no chat template.
struct Affixes {
  std::string prefix;
  std::string suffix;
};

enum class TokenizerKind : uint8_t {
  kNone,
  kSentencePiece,  // Its serialized model.
  kHuggingFace,    // The size of tokenizer.json in 8 bytes, and then that file, compressed with zlib.
};

struct Section {
  std::string description;  // As in "model tf_lite_vision_encoder".
  uint64_t bytes = 0;
  bool is_text_model = false;
};

// What a .litertlm file says beside its model. None of its text need be valid UTF-8.
struct Metadata {
  std::vector<Section> sections;  // Empty for a .tflite file, as is all that follows.
  SpecialToken start_token;
  std::vector<SpecialToken> stop_tokens;
  std::vector<int32_t> suppressed_tokens;  // The engine never chooses these.
  std::optional<Sampler> sampler;
  std::string chat_template;  // Jinja. It is code from the file, so run it only in a sandbox.
  Affixes system;
  Affixes user;
  Affixes model;
  TokenizerKind tokenizer_kind = TokenizerKind::kNone;
  std::span<const std::byte> tokenizer;  // It lasts as long as the model.
};

Metadata read_metadata(const Model& model);

// True for a .litertlm file, and for a .tflite file that an Engine takes.
bool is_language_model(const Model& model);

// A model on a device. Each signature is compiled when it is first needed. Copies share it, and any number of threads
// may use it and its sequences; their calls run one at a time.
class Engine {
 public:
  // The options' batch must be 1, and their tuning has no effect.
  explicit Engine(const Model& model, const Options& options = {});

  DeviceInfo device() const;
  std::string precision() const;
  int64_t max_tokens() const;  // Of a sequence: the length of the KV cache.
  int64_t vocabulary_size() const;
  // Of the greedy decode step, which this compiles.
  diagnostics::LoadedDetails describe_loaded() const;

 private:
  friend class Sequence;

  std::shared_ptr<generation::Decoder> decoder_;
};

// The tokens of one conversation, and their KV cache on the device. A call that is refused changes nothing.
class Sequence {
 public:
  explicit Sequence(const Engine& engine);
  Sequence(Sequence&&) noexcept;
  Sequence& operator=(Sequence&&) noexcept;
  ~Sequence();

  std::vector<int32_t> tokens() const;
  // Only the tokens after the longest common prefix will be computed again. Both refuse more than `max_tokens`.
  void set_tokens(std::span<const int32_t> tokens);
  void append(std::span<const int32_t> tokens);

  // Chooses the next token, and appends it. If more follow, the step after it is launched before this one is read.
  // It is refused if the sequence is empty or full.
  int32_t next(const Sampler& sampler = {}, bool more_follow = true);
  // Appends up to `count` tokens, and gives them. It ends early after one of the file's stop tokens that is a single
  // id, or when `on_token` gives false. If the cache fills first, it throws, and the sequence is as it was before.
  std::vector<int32_t> generate(int64_t count, const Sampler& sampler = {},
                                const std::function<bool(int32_t)>& on_token = {});
  // For the next token, before any is suppressed.
  std::vector<float> logits();

  // Caches every token but the last, which the next step takes, and waits. Steps do this by themselves.
  // Gives how many tokens it computed.
  int64_t prefill();

 private:
  std::unique_ptr<generation::Sequence> sequence_;
};

struct Timing {
  double prefill_seconds = 0;
  double decode_seconds = 0;       // From then until the last token is on the host.
  double first_token_seconds = 0;  // From the start of the prefill.
};

// Gives the sequence a made-up prompt with nothing cached, and generates greedily, past any stop token.
Timing time_generation(Sequence& sequence, int64_t prompt_tokens, int64_t decode_tokens);

}  // namespace litefuse::lm

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "lm/decoder.h"

namespace litefuse::generation {

// What a public lm::Sequence holds. The caller locks the decoder's mutex.
// The cache may hold stale entries past the tokens, from padding, a step launched ahead, or tokens that were dropped.
// The mask hides them until they are overwritten.
class Sequence {
 public:
  explicit Sequence(std::shared_ptr<Decoder> decoder);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence();

  Decoder& decoder() const { return *decoder_; }
  const std::vector<int32_t>& tokens() const { return tokens_; }
  void set_tokens(std::span<const int32_t> tokens);

  int64_t prefill();
  int32_t next(const lm::Sampler& sampler, bool more_follow);
  std::vector<float> logits();
  std::string describe_replay();

 private:
  // On the device. It is made at first use, and dropped after a failure, which may have left NaN in the cache.
  struct Memory {
    std::vector<std::shared_ptr<Buffer>> cache;  // Bound to both the inputs and the outputs of every step.
    // A decode step reads one cursor and writes the other, so the host can read a token while the next step runs.
    std::array<std::shared_ptr<Buffer>, 2> cursors;
    size_t latest = 0;  // The cursor that the last step wrote.
    std::shared_ptr<Buffer> logits;
    std::shared_ptr<Buffer> chunk;  // A prefill step's input and output.
    std::shared_ptr<Buffer> status;
    const LoadedStep* unchecked_prefill = nullptr;
    std::map<std::pair<const LoadedStep*, const Buffer*>, std::unique_ptr<Recording>> recordings;
  };

  template <typename Work>
  auto on_device(const Work& work);
  Recording& recording_of(LoadedStep& step, const std::shared_ptr<Buffer>& input,
                          const std::shared_ptr<Buffer>& output);
  void queue_prefill();
  void queue_chunk(const StepSignature& prefill);
  void check_prefill();
  void write_cursor(size_t position, const lm::Sampler& sampler);
  void queue_decode(LoadedStep& step);
  void queue_last_token(LoadedStep& step, const lm::Sampler& sampler);
  int32_t read_token(const LoadedStep& step, size_t cursor);
  void check_not_empty() const;

  std::shared_ptr<Decoder> decoder_;
  std::vector<int32_t> tokens_;
  size_t cached_ = 0;  // The leading tokens whose keys and values are in the cache, once the queued steps have run.
  std::optional<lm::Sampler> launched_;  // That of the step for the next token, if it is already queued.
  std::unique_ptr<Memory> memory_;
};

}  // namespace litefuse::generation

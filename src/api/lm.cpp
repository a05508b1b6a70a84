#include "litefuse/lm.h"

#include <algorithm>
#include <mutex>

#include "api/access.h"
#include "base/interrupt.h"
#include "diagnostics/tune.h"
#include "lm/metadata.h"
#include "lm/sequence.h"
#include "tuning/stopwatch.h"

namespace litefuse::lm {
namespace {

std::unique_lock<std::recursive_mutex> lock_for(const generation::Sequence& sequence) {
  // In the child of a fork, a thread that no longer exists may hold the mutex.
  sequence.decoder().device().found().check_process();
  return std::unique_lock(sequence.decoder().mutex());
}

}  // namespace

Metadata read_metadata(const Model& model) { return generation::read_metadata(*ApiAccess::file(model)); }

bool is_language_model(const Model& model) try {
  const ModelFile& file = *ApiAccess::file(model);
  if (!file.container) generation::find_signatures(file);
  return true;
} catch (const InputError&) {
  return false;
}

Engine::Engine(const Model& model, const Options& options)
    : decoder_(std::make_shared<generation::Decoder>(ApiAccess::file(model), resolve(options),
                                                     ApiAccess::device(DeviceContext(options)))) {}

DeviceInfo Engine::device() const { return describe(decoder_->device().found()); }
std::string Engine::precision() const { return std::string(name(decoder_->precision())); }
int64_t Engine::max_tokens() const { return decoder_->signatures().cache_length; }
int64_t Engine::vocabulary_size() const { return decoder_->signatures().vocabulary_size; }

diagnostics::LoadedDetails Engine::describe_loaded() const {
  generation::Sequence sequence(decoder_);
  const auto lock = lock_for(sequence);
  return describe(decoder_->decode_step({}).graph.footprint(), sequence.describe_replay(), Tune::kNone);
}

Sequence::Sequence(const Engine& engine) : sequence_(std::make_unique<generation::Sequence>(engine.decoder_)) {}
Sequence::Sequence(Sequence&&) noexcept = default;
Sequence& Sequence::operator=(Sequence&&) noexcept = default;
Sequence::~Sequence() = default;

std::vector<int32_t> Sequence::tokens() const {
  const auto lock = lock_for(*sequence_);
  return sequence_->tokens();
}

void Sequence::set_tokens(std::span<const int32_t> tokens) {
  const auto lock = lock_for(*sequence_);
  sequence_->set_tokens(tokens);
}

void Sequence::append(std::span<const int32_t> tokens) {
  const auto lock = lock_for(*sequence_);
  std::vector<int32_t> all = sequence_->tokens();
  all.insert(all.end(), tokens.begin(), tokens.end());
  sequence_->set_tokens(all);
}

int32_t Sequence::next(const Sampler& sampler, bool more_follow) {
  const auto lock = lock_for(*sequence_);
  return sequence_->next(sampler, more_follow);
}

std::vector<int32_t> Sequence::generate(int64_t count, const Sampler& sampler,
                                        const std::function<bool(int32_t)>& on_token) {
  if (count < 0) reject("the count of tokens is {}; it must be 0 or more", count);
  const std::vector<int32_t>& stops = sequence_->decoder().stop_tokens();
  const std::vector<int32_t> before = tokens();
  std::vector<int32_t> made;
  try {
    while (std::ssize(made) < count) {
      check_interrupt();
      made.push_back(next(sampler, std::ssize(made) + 1 < count));
      if ((on_token && !on_token(made.back())) || std::ranges::find(stops, made.back()) != stops.end()) break;
    }
  } catch (...) {
    set_tokens(before);
    throw;
  }
  return made;
}

std::vector<float> Sequence::logits() {
  const auto lock = lock_for(*sequence_);
  return sequence_->logits();
}

int64_t Sequence::prefill() {
  const auto lock = lock_for(*sequence_);
  return sequence_->prefill();
}

Timing time_generation(Sequence& sequence, int64_t prompt_tokens, int64_t decode_tokens) {
  constexpr int64_t kMaxTokens = int64_t{1} << 24;
  if (std::min(prompt_tokens, decode_tokens) < 1 || std::max(prompt_tokens, decode_tokens) > kMaxTokens)
    reject("cannot time a prompt of {} tokens and {} more", prompt_tokens, decode_tokens);
  // Zeros are in every vocabulary. Setting them all refuses too many before anything runs.
  sequence.set_tokens(std::vector<int32_t>(prompt_tokens + decode_tokens));
  sequence.set_tokens({});
  const std::vector<int32_t> prompt(prompt_tokens);

  Timing timing;
  const Stopwatch watch;
  sequence.set_tokens(prompt);
  sequence.prefill();
  timing.prefill_seconds = watch.seconds();
  for (int64_t i = 0; i < decode_tokens; ++i) {
    check_interrupt();
    sequence.next({}, i + 1 < decode_tokens);
    if (i == 0) timing.first_token_seconds = watch.seconds();
  }
  timing.decode_seconds = watch.seconds() - timing.prefill_seconds;
  return timing;
}

}  // namespace litefuse::lm

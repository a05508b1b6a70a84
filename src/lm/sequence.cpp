#include "lm/sequence.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/interrupt.h"
#include "base/process.h"
#include "base/text.h"

namespace litefuse::generation {
namespace {

void check_status(int32_t status, const LoadedStep& step) {
  if (status == kLogitsNotFinite)
    fail("the model's logits are not finite; if the precision is not f32, a value may have overflowed fp16");
  if (status < 0) fail("{}", printable(step.faults.at(kFirstFault - status)));
}

}  // namespace

Sequence::Sequence(std::shared_ptr<Decoder> decoder) : decoder_(std::move(decoder)) {}

Sequence::~Sequence() {
  if (decoder_->device().has_lost_driver()) {
    abandon(std::move(memory_));
    return;
  }
  const std::scoped_lock lock(decoder_->mutex());
  memory_.reset();
}

void Sequence::set_tokens(std::span<const int32_t> tokens) {
  const DecoderSignatures& model = decoder_->signatures();
  if (std::ssize(tokens) > model.cache_length)
    reject("{} tokens do not fit the model's KV cache, which holds {}", tokens.size(), model.cache_length);
  for (const int32_t token : tokens) {
    if (token < 0 || token >= model.vocabulary_size)
      reject("there is no token {}: the vocabulary has {}", token, model.vocabulary_size);
  }
  if (std::ranges::equal(tokens, tokens_)) return;
  cached_ = std::min<size_t>(cached_, std::ranges::mismatch(tokens, tokens_).in1 - tokens.begin());
  launched_.reset();
  tokens_.assign(tokens.begin(), tokens.end());
}

void Sequence::check_not_empty() const {
  if (tokens_.empty()) reject("the sequence is empty, and a model needs at least one token to go on from");
}

// Makes the memory if need be. After a RunError, the tokens will be computed again in new memory.
template <typename Work>
auto Sequence::on_device(const Work& work) {
  const OpenDevice& device = decoder_->device();
  device.found().check_process();
  if (!memory_) {
    const DecoderSignatures& model = decoder_->signatures();
    const auto transfer = [&](size_t bytes) { return device.allocate(bytes, BufferUse::kTransfer); };
    const size_t longest = model.prefills.empty() ? 0 : model.prefills.back().length;
    memory_ = std::make_unique<Memory>(
        Memory{.cache = decoder_->allocate_cache(),
               .cursors = {transfer(sizeof(Cursor)), transfer(sizeof(Cursor))},
               .logits = device.allocate(model.vocabulary_size * sizeof(float), BufferUse::kResident),
               .chunk = transfer((longest + 1) * sizeof(int32_t)),
               .status = transfer(sizeof(int32_t))});
  }
  try {
    return work();
  } catch (const RunError&) {
    memory_.reset();
    launched_.reset();
    cached_ = 0;
    throw;
  }
}

Recording& Sequence::recording_of(LoadedStep& step, const std::shared_ptr<Buffer>& input,
                                  const std::shared_ptr<Buffer>& output) {
  Memory& memory = *memory_;
  std::unique_ptr<Recording>& recording = memory.recordings[{&step, input.get()}];
  if (recording) return *recording;
  std::vector buffers = {input};
  buffers.insert(buffers.end(), memory.cache.begin(), memory.cache.end());
  buffers.push_back(output);
  buffers.insert(buffers.end(), memory.cache.begin(), memory.cache.end());
  if (input != memory.chunk) buffers.push_back(memory.logits);
  recording = step.graph.record(buffers);
  return *recording;
}

void Sequence::check_prefill() {
  const LoadedStep* step = std::exchange(memory_->unchecked_prefill, nullptr);
  if (step == nullptr) return;
  int32_t status = 0;
  memory_->status->finish_read(std::as_writable_bytes(std::span(&status, 1)));
  check_status(status, *step);
}

void Sequence::queue_chunk(const StepSignature& prefill) {
  LoadedStep& step = decoder_->prefill_step(prefill);
  // A chunk that would pass the cache's end begins earlier, and computes some tokens again.
  const size_t start = std::min<size_t>(cached_, decoder_->signatures().cache_length - prefill.length);
  const size_t count = std::min<size_t>(prefill.length, tokens_.size() - 1 - start);
  std::vector<int32_t> words(prefill.length + 1);
  std::ranges::copy(std::span(tokens_).subspan(start, count), words.begin());
  words.back() = static_cast<int32_t>(start);

  Memory& memory = *memory_;
  Recording& recording = recording_of(step, memory.chunk, memory.status);
  check_prefill();
  memory.chunk->write(std::as_bytes(std::span(words)));
  recording.submit();
  memory.status->begin_read();
  memory.unchecked_prefill = &step;
  cached_ = start + count;
}

// All tokens but the last.
void Sequence::queue_prefill() {
  const std::vector<StepSignature>& prefills = decoder_->signatures().prefills;
  while (cached_ + 1 < tokens_.size()) {
    check_interrupt();
    const auto left = static_cast<int64_t>(tokens_.size() - 1 - cached_);
    if (!prefills.empty()) {
      const auto shortest = std::ranges::lower_bound(prefills, left, {}, &StepSignature::length);
      queue_chunk(shortest != prefills.end() ? *shortest : prefills.back());
      continue;
    }
    LoadedStep& step = decoder_->decode_step({});
    write_cursor(cached_, {});
    queue_decode(step);
    read_token(step, memory_->latest);
    ++cached_;
  }
}

int64_t Sequence::prefill() {
  const auto count = std::max<int64_t>(std::ssize(tokens_) - 1 - static_cast<int64_t>(cached_), 0);
  on_device([&] {
    queue_prefill();
    check_prefill();
  });
  return count;
}

void Sequence::write_cursor(size_t position, const lm::Sampler& sampler) {
  const Cursor cursor = make_cursor(tokens_[position], static_cast<int64_t>(position), sampler);
  memory_->cursors.at(memory_->latest)->write(std::as_bytes(std::span(&cursor, 1)));
}

void Sequence::queue_decode(LoadedStep& step) {
  Memory& memory = *memory_;
  const std::shared_ptr<Buffer>& output = memory.cursors.at(1 - memory.latest);
  recording_of(step, memory.cursors.at(memory.latest), output).submit();
  output->begin_read();
  memory.latest = 1 - memory.latest;
}

void Sequence::queue_last_token(LoadedStep& step, const lm::Sampler& sampler) {
  queue_prefill();
  write_cursor(tokens_.size() - 1, sampler);
  queue_decode(step);
  cached_ = tokens_.size();
  launched_ = sampler;
}

int32_t Sequence::read_token(const LoadedStep& step, size_t cursor) {
  check_prefill();
  int32_t token = 0;
  memory_->cursors.at(cursor)->finish_read(std::as_writable_bytes(std::span(&token, 1)));
  check_status(token, step);
  return token;
}

int32_t Sequence::next(const lm::Sampler& sampler, bool more_follow) {
  const DecoderSignatures& model = decoder_->signatures();
  const SamplerKind kind = kind_of(sampler, model.vocabulary_size);
  check_not_empty();
  if (std::ssize(tokens_) == model.cache_length)
    reject("there is no room for another token: the model's KV cache holds {}", model.cache_length);
  return on_device([&] {
    LoadedStep& step = decoder_->decode_step(kind);
    if (launched_ != sampler) queue_last_token(step, sampler);
    launched_.reset();
    const size_t cursor = memory_->latest;
    const bool launches_next = more_follow && std::ssize(tokens_) + 1 < model.cache_length;
    if (launches_next) queue_decode(step);
    tokens_.push_back(read_token(step, cursor));
    if (launches_next) {
      cached_ = tokens_.size();
      launched_ = sampler;
    }
    return tokens_.back();
  });
}

std::vector<float> Sequence::logits() {
  check_not_empty();
  std::vector<float> values(decoder_->signatures().vocabulary_size);
  on_device([&] {
    const lm::Sampler sampler = launched_.value_or(lm::Sampler());
    LoadedStep& step = decoder_->decode_step(kind_of(sampler, std::ssize(values)));
    if (!launched_) queue_last_token(step, sampler);
    read_token(step, memory_->latest);
    memory_->logits->read(std::as_writable_bytes(std::span(values)));
  });
  return values;
}

std::string Sequence::describe_replay() {
  return on_device(
      [&] { return recording_of(decoder_->decode_step({}), memory_->cursors[0], memory_->cursors[1]).description(); });
}

}  // namespace litefuse::generation

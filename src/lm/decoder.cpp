#include "lm/decoder.h"

#include <utility>

#include "base/process.h"
#include "lm/metadata.h"

namespace litefuse::generation {

Decoder::Decoder(std::shared_ptr<const ModelFile> file, Settings settings, std::shared_ptr<OpenDevice> device)
    : file_(std::move(file)),
      settings_(std::move(settings)),
      signatures_(file_->blaming_file([&] { return find_signatures(*file_); })),
      device_(std::move(device)) {
  if (settings_.batch != 1) reject("a language model takes no batch; give each conversation a sequence of its own");
  settings_.tune = Tune::kNone;  // The tuner's random inputs would be no valid cursor.
  for (int i = 1; i <= std::ssize(signatures_.caches); ++i) {
    const bool fp16 = precision() != Precision::kF32 && signatures_.caches[i - 1].type == ElementType::kF32;
    settings_.compile.aliases.push_back({.output = i, .input = i, .fp16 = fp16});
  }
  lm::Metadata metadata = read_metadata(*file_);
  suppressed_tokens_ = std::move(metadata.suppressed_tokens);
  for (const lm::SpecialToken& stop : metadata.stop_tokens) {
    if (stop.ids.size() == 1) stop_tokens_.push_back(stop.ids[0]);
  }
}

Decoder::~Decoder() {
  if (!device_->has_lost_driver()) return;
  abandon(std::make_shared<decltype(decode_steps_)>(std::move(decode_steps_)));
  abandon(std::make_shared<decltype(prefill_steps_)>(std::move(prefill_steps_)));
}

template <typename Make>
LoadedStep Decoder::load(const Make& make) const {
  return file_->blaming_file([&] {
    StepGraph step = make();
    return LoadedStep{LoadedGraph(step.graph, *device_, settings_), std::move(step.faults)};
  });
}

LoadedStep& Decoder::decode_step(SamplerKind sampler) {
  if (const auto found = decode_steps_.find(sampler); found != decode_steps_.end()) return found->second;
  const auto make = [&] { return make_decode_graph(*file_, signatures_, sampler, suppressed_tokens_); };
  return decode_steps_.emplace(sampler, load(make)).first->second;
}

LoadedStep& Decoder::prefill_step(const StepSignature& prefill) {
  if (const auto found = prefill_steps_.find(prefill.subgraph); found != prefill_steps_.end()) return found->second;
  const auto make = [&] { return make_prefill_graph(*file_, signatures_, prefill); };
  return prefill_steps_.emplace(prefill.subgraph, load(make)).first->second;
}

std::vector<std::shared_ptr<Buffer>> Decoder::allocate_cache() const {
  std::vector<std::shared_ptr<Buffer>> buffers;
  buffers.reserve(signatures_.caches.size());
  for (const Alias& alias : settings_.compile.aliases) {
    const size_t bytes = signatures_.caches[buffers.size()].bytes();
    buffers.push_back(device_->allocate(alias.fp16 ? bytes / 2 : bytes, BufferUse::kResident));
  }
  return buffers;
}

}  // namespace litefuse::generation

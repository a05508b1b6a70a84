#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "lm/signatures.h"
#include "lm/step_graphs.h"
#include "runtime/exec/loaded_graph.h"

namespace litefuse::generation {

struct LoadedStep {
  LoadedGraph graph;
  std::vector<std::string> faults;
};

// A language model on a device: the compiled steps, which all its sequences share.
class Decoder {
 public:
  Decoder(std::shared_ptr<const ModelFile> file, Settings settings, std::shared_ptr<OpenDevice> device);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  const DecoderSignatures& signatures() const { return signatures_; }
  const OpenDevice& device() const { return *device_; }
  Precision precision() const { return precision_in_use(settings_, device_->device()); }
  const std::vector<int32_t>& stop_tokens() const { return stop_tokens_; }
  // It guards the device and the calls below. An interrupt check may come to destroy a sequence, so it is recursive.
  std::recursive_mutex& mutex() { return mutex_; }

  // Both compile on first use.
  LoadedStep& decode_step(SamplerKind sampler);
  LoadedStep& prefill_step(const StepSignature& prefill);
  // All zeros.
  std::vector<std::shared_ptr<Buffer>> allocate_cache() const;

 private:
  template <typename Make>
  LoadedStep load(const Make& make) const;

  std::shared_ptr<const ModelFile> file_;
  Settings settings_;
  DecoderSignatures signatures_;
  std::vector<int32_t> stop_tokens_;
  std::vector<int32_t> suppressed_tokens_;
  std::shared_ptr<OpenDevice> device_;
  std::map<SamplerKind, LoadedStep> decode_steps_;
  std::map<int, LoadedStep> prefill_steps_;  // By subgraph.
  std::recursive_mutex mutex_;
};

}  // namespace litefuse::generation

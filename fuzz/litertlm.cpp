// Reads a .litertlm file and its metadata, finds the decoder's signatures, and builds the graphs of its steps.
// A refusal is right for any input. A crash, an internal error, or much time or memory is a finding.
#include "base/error.h"
#include "lm/metadata.h"
#include "lm/step_graphs.h"

namespace litefuse::generation {
namespace {

void try_file(std::span<const std::byte> bytes) {
  const auto file = load_model_bytes(bytes);
  const lm::Metadata metadata = read_metadata(*file);
  const DecoderSignatures model = find_signatures(*file);
  make_decode_graph(*file, model, kind_of(metadata.sampler.value_or(lm::Sampler()), model.vocabulary_size),
                    metadata.suppressed_tokens);
  for (const StepSignature& prefill : model.prefills) make_prefill_graph(*file, model, prefill);
}

}  // namespace
}  // namespace litefuse::generation

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    litefuse::generation::try_file(std::as_bytes(std::span(data, size)));
  } catch (const litefuse::InputError&) {
  } catch (const litefuse::RunError&) {
  }
  return 0;
}

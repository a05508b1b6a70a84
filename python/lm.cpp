#include "lm.h"

#include <nanobind/stl/optional.h>

#include <memory>

#include "base/text.h"
#include "casts.h"
#include "gil.h"
#include "litefuse/lm.h"

namespace nb = nanobind;

namespace litefuse {
namespace {

using WithoutGil = nb::call_guard<ReleasedGil>;

// Text from the file need not be UTF-8, so Python gets its bytes.
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

// Destroying a sequence waits for the engine, which a thread that needs the GIL may be using.
struct HeldSequence {
  explicit HeldSequence(const lm::Engine& engine) : sequence(std::make_unique<lm::Sequence>(engine)) {}
  HeldSequence(const HeldSequence&) = delete;
  HeldSequence& operator=(const HeldSequence&) = delete;
  ~HeldSequence() {
    const ReleasedGil released;
    sequence.reset();
  }

  std::unique_ptr<lm::Sequence> sequence;
};

void bind_metadata(nb::module_& module) {
  nb::class_<lm::Sampler>(module, "Sampler")
      .def(nb::init<float, int32_t, float, uint64_t>())
      .def_ro("temperature", &lm::Sampler::temperature)
      .def_ro("top_k", &lm::Sampler::top_k)
      .def_ro("top_p", &lm::Sampler::top_p)
      .def_ro("seed", &lm::Sampler::seed);
  nb::class_<lm::SpecialToken>(module, "SpecialToken")
      .def_ro("ids", &lm::SpecialToken::ids)
      .def_prop_ro("text", [](const lm::SpecialToken& token) { return bytes_of(token.text); });
  nb::class_<lm::Affixes>(module, "Affixes")
      .def_prop_ro("prefix", [](const lm::Affixes& affixes) { return bytes_of(affixes.prefix); })
      .def_prop_ro("suffix", [](const lm::Affixes& affixes) { return bytes_of(affixes.suffix); });
  nb::class_<lm::Metadata>(module, "Metadata")
      .def_ro("start_token", &lm::Metadata::start_token)
      .def_ro("stop_tokens", &lm::Metadata::stop_tokens)
      .def_ro("sampler", &lm::Metadata::sampler)
      .def_ro("system", &lm::Metadata::system)
      .def_ro("user", &lm::Metadata::user)
      .def_ro("model", &lm::Metadata::model)
      .def_prop_ro("chat_template", [](const lm::Metadata& metadata) { return bytes_of(metadata.chat_template); })
      .def_prop_ro(
          "has_sentencepiece",
          [](const lm::Metadata& metadata) { return metadata.tokenizer_kind == lm::TokenizerKind::kSentencePiece; })
      .def_prop_ro("tokenizer", [](const lm::Metadata& metadata) { return python_bytes(metadata.tokenizer); });
  module.def("read_metadata", lm::read_metadata, nb::keep_alive<0, 1>());
}

void make_engine(lm::Engine* self, const Model& model, const OptionTexts& texts) {
  const Options options = parse_options(texts);
  const ReleasedGil released;
  new (self) lm::Engine(model, options);
}

nb::bytes logits_of(HeldSequence& held) {
  const std::vector<float> logits = [&] {
    const ReleasedGil released;
    return held.sequence->logits();
  }();
  return python_bytes(std::as_bytes(std::span(logits)));
}

}  // namespace

void bind_lm(nb::module_& module) {
  bind_metadata(module);
  nb::class_<lm::Engine>(module, "LmEngine")
      .def("__init__", make_engine)
      .def_prop_ro("backend", [](const lm::Engine& engine) { return engine.device().backend; })
      .def_prop_ro("device", [](const lm::Engine& engine) { return printable(engine.device().name); })
      .def_prop_ro("precision", &lm::Engine::precision)
      .def_prop_ro("max_tokens", &lm::Engine::max_tokens);
  nb::class_<lm::Timing>(module, "Timing")
      .def_ro("prefill_seconds", &lm::Timing::prefill_seconds)
      .def_ro("decode_seconds", &lm::Timing::decode_seconds)
      .def_ro("first_token_seconds", &lm::Timing::first_token_seconds);
  nb::class_<HeldSequence>(module, "LmSequence")
      .def(nb::init<const lm::Engine&>())
      .def(
          "tokens", [](const HeldSequence& held) { return held.sequence->tokens(); }, WithoutGil())
      .def(
          "set_tokens",
          [](HeldSequence& held, const std::vector<int32_t>& tokens) { held.sequence->set_tokens(tokens); },
          WithoutGil())
      .def(
          "prefill", [](HeldSequence& held) { return held.sequence->prefill(); }, WithoutGil())
      .def(
          "next",
          [](HeldSequence& held, const lm::Sampler& sampler, bool more) { return held.sequence->next(sampler, more); },
          WithoutGil())
      .def(
          "time",
          [](HeldSequence& held, int64_t prompt, int64_t decode) {
            return lm::time_generation(*held.sequence, prompt, decode);
          },
          WithoutGil())
      .def("logits", logits_of);
}

}  // namespace litefuse

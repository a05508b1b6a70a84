#include <algorithm>

#include "api/c_support.h"
#include "litefuse/lm.h"

using namespace litefuse::c_api;
namespace lm = litefuse::lm;

// NOLINTBEGIN(readability-identifier-naming)
struct litefuse_lm_engine {
  lm::Engine engine;
  std::vector<int32_t> stop_tokens;
};

struct litefuse_lm_sequence {
  lm::Sequence sequence;
  lm::Sampler sampler;
};
// NOLINTEND(readability-identifier-naming)

litefuse_status litefuse_lm_engine_create(const litefuse_model* model, const litefuse_options* options,
                                          litefuse_lm_engine** engine) {
  return create(engine, [&] {
    litefuse_lm_engine made{lm::Engine(given(model, "model")->model, options_or_defaults(options))};
    for (const lm::SpecialToken& stop : lm::read_metadata(model->model).stop_tokens) {
      if (stop.ids.size() == 1 && stop.ids[0] >= 0) made.stop_tokens.push_back(stop.ids[0]);
    }
    return made;
  });
}

void litefuse_lm_engine_destroy(litefuse_lm_engine* engine) { delete engine; }

size_t litefuse_lm_max_tokens(const litefuse_lm_engine* engine) {
  return engine == nullptr ? 0 : engine->engine.max_tokens();
}

size_t litefuse_lm_vocabulary_size(const litefuse_lm_engine* engine) {
  return engine == nullptr ? 0 : engine->engine.vocabulary_size();
}

int32_t litefuse_lm_stop_token(const litefuse_lm_engine* engine, size_t index) {
  return engine != nullptr && index < engine->stop_tokens.size() ? engine->stop_tokens[index] : -1;
}

litefuse_status litefuse_lm_sequence_create(const litefuse_lm_engine* engine, litefuse_lm_sequence** sequence) {
  return create(sequence, [&] { return lm::Sequence(given(engine, "engine")->engine); });
}

void litefuse_lm_sequence_destroy(litefuse_lm_sequence* sequence) { delete sequence; }

litefuse_status litefuse_lm_set_sampler(litefuse_lm_sequence* sequence, float temperature, int32_t top_k, float top_p,
                                        uint64_t seed) {
  return guarded([&] { given(sequence, "sequence")->sampler = {temperature, top_k, top_p, seed}; });
}

litefuse_status litefuse_lm_set_tokens(litefuse_lm_sequence* sequence, const int32_t* tokens, size_t count) {
  return guarded([&] { given(sequence, "sequence")->sequence.set_tokens(span_of(tokens, count, "list of tokens")); });
}

litefuse_status litefuse_lm_append(litefuse_lm_sequence* sequence, const int32_t* tokens, size_t count) {
  return guarded([&] { given(sequence, "sequence")->sequence.append(span_of(tokens, count, "list of tokens")); });
}

litefuse_status litefuse_lm_get_tokens(const litefuse_lm_sequence* sequence, int32_t* tokens, size_t capacity,
                                       size_t* count) {
  return guarded([&] {
    const std::vector<int32_t> all = given(sequence, "sequence")->sequence.tokens();
    *given(count, "pointer for the count") = all.size();
    std::copy_n(all.begin(), std::min(capacity, all.size()), span_of(tokens, capacity, "list of tokens").begin());
  });
}

litefuse_status litefuse_lm_next(litefuse_lm_sequence* sequence, int32_t* token) {
  return guarded([&] {
    int32_t& result = *given(token, "pointer for the token");
    const lm::Sampler& sampler = given(sequence, "sequence")->sampler;
    result = sequence->sequence.next(sampler);
  });
}

litefuse_status litefuse_lm_get_logits(litefuse_lm_sequence* sequence, float* logits, size_t count) {
  return guarded([&] {
    const std::vector<float> values = given(sequence, "sequence")->sequence.logits();
    if (count != values.size()) litefuse::reject("there are {} logits, but room for {}", values.size(), count);
    std::ranges::copy(values, given(logits, "list of logits"));
  });
}

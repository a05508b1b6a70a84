#include "lm/step_graphs.h"

#include <cmath>
#include <cstddef>
#include <utility>

#include "litert/lower/lower.h"

namespace litefuse::generation {
namespace {

using lowering::counting;
using lowering::Term;

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI32 = ElementType::kI32;
constexpr int64_t kCursorWords = sizeof(Cursor) / sizeof(int32_t);

// Copies the ops of `part` into `whole`, on these tensors as its inputs. Gives its outputs.
std::vector<TensorId> append(Graph& whole, Graph part, const std::vector<TensorId>& inputs) {
  std::vector<TensorId> ids(part.tensors.size(), -1);
  for (size_t i = 0; i < inputs.size(); ++i) ids[part.inputs[i]] = inputs[i];
  for (size_t id = 0; id < ids.size(); ++id) {
    if (ids[id] >= 0) continue;
    ids[id] = static_cast<TensorId>(whole.tensors.size());
    whole.tensors.push_back(std::move(part.tensors[id]));
  }
  for (Op& op : part.ops) {
    for (TensorId& input : op.inputs) input = ids[input];
    op.output = ids[op.output];
    whole.ops.push_back(std::move(op));
  }
  for (TensorId& output : part.outputs) output = ids[output];
  return std::move(part.outputs);
}

// Row i may attend to the positions up to its own.
Term causal_mask(Term positions, int64_t cache_length, ElementType type) {
  const Term rows = positions.reshape({1, 1, positions.shape()[0], 1});
  const Term is_visible = apply(Function::kLessEqual, counting(*positions.builder, cache_length), rows);
  if (type == ElementType::kBool) return is_visible;
  return select(is_visible, positions.with(positions.builder->scalar(kF32, 0)), -HUGE_VAL).to(type);
}

Term update_range(Term start, int64_t length, int64_t count) {
  const Term index = counting(*start.builder, count);
  return select(equal(index, 0), start, select(index < 3, start + length, 0));
}

// From the words of input 0, which begin with the tokens and their first position, to the signature's inputs that are
// no caches.
Graph make_prologue(const StepSignature& step, int64_t words, int64_t cache_length) {
  GraphBuilder b;
  b.origin = {0, "STEP_INPUTS"};
  const Term control{&b, b.graph.add_input(kI32, {words})};
  const Term start = control.slice(0, step.length, 1);
  const Term positions = step.length == 1 ? start : start + counting(b, step.length);
  std::vector<TensorId> outputs;
  for (const auto& [role, tensor, cache] : step.inputs) {
    if (role == Role::kCache) continue;
    const Term value = role == Role::kTokens      ? control.slice(0, 0, step.length)
                       : role == Role::kPositions ? positions
                       : role == Role::kMask      ? causal_mask(positions, cache_length, tensor.type)
                                                  : update_range(start, step.length, element_count(tensor.shape));
    outputs.push_back(value.to(tensor.type).reshape(tensor.shape).id);
  }
  return b.finish(outputs);
}

// A signature on its inputs, in a graph whose outputs are still open.
struct Body {
  StepGraph step;
  std::vector<TensorId> outputs;  // The signature's.
  std::vector<TensorId> fault_flags;
};

Body make_body(const ModelFile& file, const DecoderSignatures& model, const StepSignature& step, int64_t words) {
  Body body;
  Graph& graph = body.step.graph;
  const TensorId control = graph.add_input(kI32, {words});
  for (const IoTensor& cache : model.caches) graph.add_input(cache.type, cache.shape);
  const std::vector<TensorId> made = append(graph, make_prologue(step, words, model.cache_length), {control});
  std::vector<TensorId> inputs;
  inputs.reserve(step.inputs.size());
  size_t next = 0;
  for (const StepInput& input : step.inputs)
    inputs.push_back(input.role == Role::kCache ? graph.inputs[1 + input.cache] : made[next++]);

  Graph lowered = lower(file.model, {.subgraph = step.subgraph});
  body.step.faults = lowered.faults;
  body.outputs = append(graph, std::move(lowered), inputs);
  body.fault_flags.assign(body.outputs.end() - std::ssize(body.step.faults), body.outputs.end());
  return body;
}

// Adds an input for each fault flag. Gives the code of the first that is set, and else `fine`, which is [1].
Term fault_or(Term fine, const Body& body) {
  GraphBuilder& b = *fine.builder;
  std::vector<Term> flags;
  flags.reserve(body.fault_flags.size());
  for (const TensorId id : body.fault_flags) flags.push_back({&b, b.graph.add_input(kI32, body.step.graph.shape(id))});
  for (int64_t i = std::ssize(flags); i-- > 0;) fine = select(equal(flags[i].reshape({1}), 0), fine, kFirstFault - i);
  return fine;
}

// `results` are output 0, and those that follow the caches.
StepGraph finish(Body body, const DecoderSignatures& model, const StepSignature& step,
                 const std::vector<TensorId>& results) {
  Graph& graph = body.step.graph;
  graph.outputs = {results[0]};
  for (size_t i = 0; i < model.caches.size(); ++i) {
    const IoTensor& cache = model.caches[i];
    const Tensor& updated = graph.tensors[graph.outputs.emplace_back(body.outputs[step.cache_outputs[i]])];
    if (updated.type == cache.type && updated.shape == cache.shape) continue;
    reject("\"{}\" takes \"{}\" as {} {}, but gives it as {} {}", step.key, cache.key, name(cache.type),
           to_string(cache.shape), name(updated.type), to_string(updated.shape));
  }
  graph.outputs.insert(graph.outputs.end(), results.begin() + 1, results.end());
  remove_unused(graph);
  verify(graph);
  return std::move(body.step);
}

Term suppress(Term logits, std::span<const int32_t> tokens) {
  if (tokens.empty()) return logits;
  logits.builder->budget.check_room(logits.shape()[1]);
  std::vector<float> bias(logits.shape()[1]);
  for (const int32_t token : tokens) {
    if (token >= 0 && token < std::ssize(bias)) bias[token] = -HUGE_VALF;
  }
  return logits + lowering::float_constant(*logits.builder, logits.shape(), std::move(bias));
}

}  // namespace

Cursor make_cursor(int32_t token, int64_t position, const lm::Sampler& sampler) {
  // SplitMix64's finalizer, so that neighbouring seeds share no draws.
  uint64_t seed = sampler.seed + 0x9E3779B97F4A7C15;
  seed = (seed ^ (seed >> 30U)) * 0xBF58476D1CE4E5B9;
  seed = (seed ^ (seed >> 27U)) * 0x94D049BB133111EB;
  seed ^= seed >> 31U;
  return {token,
          static_cast<int32_t>(position),
          sampler.temperature > 0 ? 1 / sampler.temperature : 0,
          sampler.top_k,
          sampler.top_p,
          static_cast<uint32_t>(seed),
          static_cast<uint32_t>(seed >> 32U)};
}

StepGraph make_decode_graph(const ModelFile& file, const DecoderSignatures& model, SamplerKind sampler,
                            std::span<const int32_t> suppressed) {
  Body body = make_body(file, model, model.decode, kCursorWords);
  Graph& graph = body.step.graph;
  const TensorId logits_id = body.outputs[model.decode.logits];
  const Tensor given = graph.tensors[logits_id];
  if (!is_float(given.type) || element_count(given.shape) != model.vocabulary_size)
    reject("its logits are {} {}, but it declares {} floats", name(given.type), to_string(given.shape),
           model.vocabulary_size);

  GraphBuilder b;
  b.origin = {0, "SAMPLE"};
  const Term cursor{&b, b.graph.add_input(kI32, {kCursorWords})};
  const Term logits = Term{&b, b.graph.add_input(given.type, given.shape)}.to(kF32).reshape({1, model.vocabulary_size});
  const auto field = [&](size_t offset) {
    return cursor.slice(0, static_cast<int64_t>(offset / sizeof(int32_t)), 1).reshape({1, 1});
  };
  const Term token = sample(suppress(logits, suppressed), sampler,
                            {field(offsetof(Cursor, inverse_temperature)).bits_as(kF32), field(offsetof(Cursor, top_k)),
                             field(offsetof(Cursor, top_p)).bits_as(kF32), field(offsetof(Cursor, seed_low)),
                             field(offsetof(Cursor, seed_high)), field(offsetof(Cursor, position))});
  const Term word = counting(b, kCursorWords);
  const Term next = select(equal(word, 0), fault_or(token.reshape({1}), body), cursor + equal(word, 1).to(kI32));

  std::vector inputs = {graph.inputs[0], logits_id};
  inputs.insert(inputs.end(), body.fault_flags.begin(), body.fault_flags.end());
  const std::vector<TensorId> results = append(graph, b.finish({next.id, logits.id}), inputs);
  return finish(std::move(body), model, model.decode, results);
}

StepGraph make_prefill_graph(const ModelFile& file, const DecoderSignatures& model, const StepSignature& prefill) {
  Body body = make_body(file, model, prefill, prefill.length + 1);
  GraphBuilder b;
  b.origin = {0, "STEP_STATUS"};
  const Term status = fault_or(lowering::integer_constant(b, kI32, {1}, {0}), body);
  const std::vector<TensorId> results = append(body.step.graph, b.finish({status.id}), body.fault_flags);
  return finish(std::move(body), model, prefill, results);
}

}  // namespace litefuse::generation

#include "litert/lower/counted_loop.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/build/batch.h"
#include "graph/build/scan.h"
#include "graph/build/term.h"
#include "litert/model/constants.h"

namespace litefuse::lowering {
namespace {

using Counter = CountedLoop::Counter;

constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();
constexpr int64_t kMaxSteps = 1'000'000;  // As many as the host would drive.

std::optional<int64_t> single_int32(std::optional<ElementType> type, const std::optional<Bytes>& constant) {
  if (type != ElementType::kI32 || !constant || constant->size() != sizeof(int32_t)) return std::nullopt;
  int32_t value = 0;
  std::memcpy(&value, constant->data(), sizeof(value));
  return value;
}

std::optional<int64_t> constant_at(const model::Subgraph& subgraph, int index) {
  const model::Tensor& tensor = subgraph.tensors[index];
  return is_quantized(tensor) ? std::nullopt : single_int32(tensor.type, tensor.constant);
}

bool is_binary(const model::Op& op) {
  return !op.is_custom && op.inputs.size() == 2 && op.outputs.size() == 1 &&
         std::ranges::count(op.inputs, model::kAbsent) == 0;
}

// What each iteration adds to a carried value.
std::optional<int64_t> step_of(const model::Subgraph& body, size_t position) {
  const int value = body.inputs[position];
  if (body.outputs[position] == value) return 0;
  for (const model::Op& op : body.ops) {
    if (!is_binary(op) || op.outputs[0] != body.outputs[position] || op.options.activation != model::kNone) continue;
    if (is_quantized(body.tensors[value]) || is_quantized(body.tensors[op.outputs[0]])) break;
    if (op.name == "ADD" && op.inputs[1] == value) return constant_at(body, op.inputs[0]);
    const std::optional<int64_t> step = op.inputs[0] == value ? constant_at(body, op.inputs[1]) : std::nullopt;
    if (step && (op.name == "ADD" || op.name == "SUB")) return op.name == "ADD" ? *step : -*step;
  }
  return std::nullopt;
}

// For how many iterations the comparison holds at first.
std::optional<int64_t> count_while(const std::string& comparison, Counter low, Counter high) {
  if (comparison == "GREATER" || comparison == "GREATER_EQUAL") {
    std::swap(low, high);
  } else if (comparison != "LESS" && comparison != "LESS_EQUAL") {
    return std::nullopt;
  }
  const int64_t gap = high.first - low.first + (comparison.ends_with("_EQUAL") ? 1 : 0);
  if (gap <= 0) return 0;
  return low.step > high.step ? ceil_div(gap, low.step - high.step) : kEndless;
}

// The first iteration at which the condition is false. `integers` are its inputs that are counters or constants.
std::optional<int64_t> evaluate(const model::Subgraph& condition, const std::map<int, Counter>& integers) {
  const auto integer = [&](int tensor) -> std::optional<Counter> {
    if (is_quantized(condition.tensors[tensor])) return std::nullopt;
    if (const auto found = integers.find(tensor); found != integers.end()) return found->second;
    const std::optional<int64_t> value = constant_at(condition, tensor);
    return value ? std::optional(Counter{*value}) : std::nullopt;
  };
  std::map<int, int64_t> counts;
  for (const model::Op& op : condition.ops) {
    if (!is_binary(op)) return std::nullopt;
    if (op.name == "LOGICAL_AND" && counts.contains(op.inputs[0]) && counts.contains(op.inputs[1])) {
      counts[op.outputs[0]] = std::min(counts[op.inputs[0]], counts[op.inputs[1]]);
      continue;
    }
    const std::optional<Counter> left = integer(op.inputs[0]);
    const std::optional<Counter> right = integer(op.inputs[1]);
    if (!left || !right) return std::nullopt;
    const std::optional<int64_t> count = count_while(op.name, *left, *right);
    if (!count) return std::nullopt;
    counts[op.outputs[0]] = *count;
  }
  const auto found = counts.find(condition.outputs[0]);
  return found == counts.end() ? std::nullopt : std::optional(found->second);
}

TensorId values_of(GraphBuilder& builder, const Counter& counter, const Shape& shape, int64_t iterations) {
  const Term values = counting(builder, iterations) * counter.step + counter.first;
  return values.reshape(batched_shape(shape, iterations)).id;
}

}  // namespace

std::optional<CountedLoop> count_iterations(const Outline& outline, const model::Op& loop,
                                            std::span<const Operand> carried) {
  const model::Subgraph& condition = outline.model().subgraphs[loop.options.cond_subgraph];
  const model::Subgraph& body = outline.model().subgraphs[loop.options.body_subgraph];
  CountedLoop counted;
  std::map<int, Counter> integers;
  for (size_t i = 0; i < carried.size(); ++i) {
    const std::optional<int64_t> first = single_int32(carried[i].type, carried[i].constant);
    const std::optional<int64_t> step = first && carried[i].stored == nullptr ? step_of(body, i) : std::nullopt;
    if (!first || !step || condition.tensors[condition.inputs[i]].is_variable ||
        body.tensors[body.inputs[i]].is_variable)
      continue;
    integers[condition.inputs[i]] = {*first, *step};
    if (body.outputs[i] != body.inputs[i]) counted.counters[i] = {*first, *step};
  }
  const std::optional<int64_t> iterations = evaluate(condition, integers);
  if (!iterations || *iterations > INT32_MAX) return std::nullopt;
  counted.iterations = *iterations;
  const auto wraps = [&](const auto& entry) {
    return !std::in_range<int32_t>(entry.second.first + entry.second.step * counted.iterations);
  };
  return std::ranges::any_of(counted.counters, wraps) ? std::nullopt : std::optional(counted);
}

bool lower_as_recurrence(GraphBuilder& builder, const model::Subgraph& body, const Graph& iteration,
                         const CountedLoop& counted, std::span<const Operand> operands, std::vector<Passed>& carried) {
  if (counted.iterations < 2 || counted.iterations > kMaxSteps) return false;
  std::vector<LoopValue> inputs;
  std::vector<size_t> positions;
  for (size_t i = 0; i < carried.size(); ++i) {
    const TensorId next = iteration.outputs[i];
    if (const auto counter = counted.counters.find(i); counter != counted.counters.end()) {
      if (iteration.shape(next) != operands[i].shape) return false;
      inputs.push_back(
          {LoopValue::Kind::kCounter, values_of(builder, counter->second, operands[i].shape, counted.iterations)});
    } else if (body.outputs[i] != body.inputs[i]) {
      inputs.push_back({LoopValue::Kind::kState, carried[i].id, next});
    } else if (!operands[i].constant) {
      inputs.push_back({LoopValue::Kind::kInvariant, carried[i].id});
    }
    positions.resize(inputs.size(), i);
  }
  ensure(inputs.size() == iteration.inputs.size(), "a loop's body has other inputs than the loop");
  const std::optional<std::vector<TensorId>> results = emit_scan(builder, iteration, inputs, counted.iterations);
  if (!results) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind == LoopValue::Kind::kState) carried[positions[i]] = {(*results)[i]};
  }
  for (const auto& [i, counter] : counted.counters) {
    const int64_t last = counter.first + counter.step * counted.iterations;
    carried[i] = {integer_constant(builder, ElementType::kI32, operands[i].shape, {last}).id};
  }
  return true;
}

}  // namespace litefuse::lowering

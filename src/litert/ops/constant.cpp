// The ops with which models unpack weights and compute shapes.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "graph/infer.h"
#include "litert/lower/rule_tables.h"
#include "tensor/elements.h"

namespace litefuse::lowering {
namespace {

TensorId integer_result(const Node& node, const Shape& shape, const std::vector<int64_t>& values) {
  return node.builder.graph.add_constant(node.output_type(), shape, from_integers(node.output_type(), values));
}

// Constants are dense float32 by the time that a rule sees them.
Results identity(const Node& node) { return node.input(0); }

Results shape(const Node& node) { return integer_result(node, {std::ssize(node.shape(0))}, node.shape(0)); }

Results rank(const Node& node) { return integer_result(node, {}, {std::ssize(node.shape(0))}); }

Results broadcast_args(const Node& node) {
  const Shape shape = broadcast_shapes(node.integers(0), node.integers(1));
  return integer_result(node, {std::ssize(shape)}, shape);
}

Results zeros_like(const Node& node) {
  const ElementType type = node.builder.type(node.input(0));
  const TensorId zero = node.builder.graph.add_constant(type, {}, Bytes::of(std::vector<std::byte>(byte_size(type))));
  return node.builder.emit(op::Broadcast{node.shape(0)}, {zero});
}

Results fill(const Node& node) { return node.builder.emit(op::Broadcast{node.integers(0)}, {node.input(1, 0)}); }

// Each value is the last one plus the step, rounded as the type rounds.
template <typename Number>
std::vector<Number> count_off(const Budget& budget, Number start, Number limit, Number step) {
  constexpr double kLimit = kMaxExtent;
  if (step == 0 || (limit != start && (limit < start) != (step < 0)))
    reject("a step of {} never reaches the limit", step);
  if (!(std::abs((static_cast<double>(limit) - static_cast<double>(start)) / static_cast<double>(step)) <= kLimit))
    reject("it would have more than {} values", kLimit);
  size_t count = 0;
  if constexpr (std::is_integral_v<Number>) {
    const auto distance = static_cast<uint64_t>(std::max(start, limit)) - static_cast<uint64_t>(std::min(start, limit));
    const auto stride = step < 0 ? -static_cast<uint64_t>(step) : static_cast<uint64_t>(step);
    count = distance / stride + (distance % stride != 0 ? 1 : 0);
  } else {
    count = static_cast<size_t>(std::fmin(std::ceil(std::abs((limit - start) / step)), kLimit));
  }
  budget.check_room(static_cast<int64_t>(count));
  std::vector<Number> values(count, start);
  for (size_t i = 1; i < count; ++i) values[i] = values[i - 1] + step;
  return values;
}

Results range(const Node& node) {
  GraphBuilder& b = node.builder;
  const ElementType type = node.output_type();
  for (size_t i = 0; i < 3; ++i) {
    if (element_count(node.shape(i)) != 1 || b.type(node.input(i)) != type)
      reject("input {} must be one {}", i, name(type));
  }
  if (!is_float(type)) {
    const auto at = [&](size_t i) { return to_integers(type, node.constant(i))[0]; };
    const std::vector<int64_t> values = count_off(b.budget, at(0), at(1), at(2));
    return integer_result(node, {std::ssize(values)}, values);
  }
  const auto at = [&](size_t i) { return node.constant(i).as<float>()[0]; };
  const std::vector<float> values = count_off(b.budget, at(0), at(1), at(2));
  return b.graph.add_constant(type, {std::ssize(values)}, Bytes::of(values));
}

constexpr auto kRules = std::to_array<Rule>({
    {"BROADCAST_ARGS", broadcast_args, Trait::kOnlyFolds},
    {"DENSIFY", identity, Trait::kRearranges},
    {"DEQUANTIZE", identity},
    {"FILL", fill, Trait::kIgnoresScale},
    {"RANGE", range, Trait::kOnlyFolds},
    {"RANK", rank, Trait::kReadsShape},
    {"SHAPE", shape, Trait::kReadsShape},
    {"ZEROS_LIKE", zeros_like, Trait::kReadsShape},
});

}  // namespace

std::span<const Rule> constant_rules() { return kRules; }

}  // namespace litefuse::lowering

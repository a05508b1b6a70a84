#include "graph/pad/padded_builder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/half.h"

namespace litefuse::padding {
namespace {

constexpr int64_t kMaxParameterElements = int64_t{1} << 24;
constexpr int64_t kParameterAlignment = 16;  // In bytes: the widest vector load.

bool holds(const Bytes& padded, const Bytes& exact, const Layout& layout, int64_t element_bytes) {
  const auto is_plain = [](const Axis& axis) { return axis.is_full() && axis.is_prefix(); };
  if (std::ranges::all_of(layout, is_plain) && known_equal(padded, exact)) return true;
  bool is_equal = true;
  for_each_run(layout, [&](int64_t dense, int64_t offset, int64_t count) {
    is_equal = is_equal && std::memcmp(exact.data() + dense * element_bytes, padded.data() + offset * element_bytes,
                                       count * element_bytes) == 0;
  });
  return is_equal;
}

bool exceeds_fp16(std::span<const float> values) {
  return std::ranges::any_of(values, [](float value) { return std::isfinite(value) && std::abs(value) > kMaxFp16; });
}

Layout with_leading(Axis leading, const Layout& layout, size_t trailing) {
  Layout result = {std::move(leading)};
  result.insert(result.end(), layout.end() - static_cast<ptrdiff_t>(trailing), layout.end());
  return result;
}

Axis flatten_leading(const Layout& layout, size_t trailing) {
  return flatten(std::span(layout).first(layout.size() - trailing));
}

}  // namespace

Shape along(size_t rank, size_t axis, int64_t extent) {
  Shape shape(rank, 1);
  shape[axis] = extent;
  return shape;
}

PaddedBuilder::PaddedBuilder(const Graph& largest, Measures& measures) : largest_(largest), measures_(measures) {
  // The constants have passed the budget of their model already.
  builder_.budget = Budget(constant_bytes(largest));
}

void PaddedBuilder::begin(const Origin& origin) {
  builder_.origin = origin;
  ++step_;
}

bool PaddedBuilder::takes(Measure measure, int64_t operand, size_t axis, bool needed) {
  const Measures::value_type key = {step_, operand, static_cast<int64_t>(axis), static_cast<int64_t>(measure)};
  if (needed) measures_.insert(key);
  return measures_.contains(key);
}

Term PaddedBuilder::emit(op::Attributes attributes, const std::vector<Term>& operands) {
  std::vector<TensorId> ids(operands.size());
  std::ranges::transform(operands, ids.begin(), &Term::id);
  return {&builder_, std::ranges::all_of(operands, &Term::is_constant)
                         ? builder_.graph.add_op(std::move(attributes), std::move(ids), builder_.origin)
                         : builder_.emit(std::move(attributes), std::move(ids))};
}

Term PaddedBuilder::parameter(ElementType type, Shape shape, std::span<const std::byte> bytes) {
  Parameters& all = parameters_[type];
  // `finish` cuts the input to its length.
  if (all.input < 0) all.input = builder_.graph.add_input(type, {kMaxParameterElements});
  const int64_t first = std::ssize(all.bytes) / byte_size(type);
  if (first + element_count(shape) >= kMaxParameterElements) reject("too much of it differs from shape to shape");
  all.bytes.insert(all.bytes.end(), bytes.begin(), bytes.end());
  all.bytes.resize(round_up(std::ssize(all.bytes), kParameterAlignment));
  return Term{&builder_, all.input}.slice(0, first, element_count(shape)).reshape(std::move(shape));
}

Term PaddedBuilder::indices(Shape shape, const std::vector<int32_t>& values) {
  return parameter(ElementType::kI32, std::move(shape), std::as_bytes(std::span(values)));
}

Term PaddedBuilder::factors(Shape shape, const std::vector<float>& values) {
  return in_full_precision(parameter(ElementType::kF32, std::move(shape), std::as_bytes(std::span(values))));
}

Term PaddedBuilder::flags(const Padded& x, size_t axis, const std::vector<uint8_t>& values) {
  return parameter(ElementType::kBool, along(x.layout.size(), axis, std::ssize(values)),
                   std::as_bytes(std::span(values)));
}

Layout PaddedBuilder::as_rows(const Layout& layout) {
  size_t trailing = layout.size();
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    if (takes(Measure::kFree, 0, axis, !layout[axis].is_full())) trailing = layout.size() - 1 - axis;
  }
  const std::span leading = std::span(layout).first(layout.size() - trailing);
  const Layout rows =
      with_leading({element_count(extents_of(leading)), element_count(capacities_of(leading))}, layout, trailing);
  return leading.empty() ? prefix_layout(extents_of(layout), capacities_of(layout))
                         : prefix_layout(extents_of(rows), capacities_of(rows));
}

Padded PaddedBuilder::input(ElementType type, const Layout& layout) {
  inputs_.push_back(builder_.graph.add_input(type, capacities_of(layout)));
  Padded x{.layout = as_rows(layout)};
  x.term = Term{&builder_, inputs_.back()}.reshape(capacities_of(x.layout));
  reshape(x, layout);
  return x;
}

void PaddedBuilder::output(Padded x) {
  const Shape shape = capacities_of(x.layout);
  const Layout rows = as_rows(x.layout);
  reshape(x, rows);
  arrange(x, rows);
  outputs_.push_back(x.term.reshape(shape).id);
}

Padded PaddedBuilder::constant(const Tensor& exact, TensorId largest, const Layout& layout, int64_t operand) {
  const Tensor& padded = largest_.tensors[largest];
  ensure(extents_of(layout) == exact.shape && capacities_of(layout) == padded.shape, "a constant has another layout");
  const Bytes values = exact.constant.value_or(Bytes());
  const int64_t size = byte_size(exact.type);
  if (!takes(Measure::kParameter, operand, 0, !holds(padded.constant.value_or(Bytes()), values, layout, size))) {
    const auto [entry, is_new] = constants_.try_emplace(largest);
    if (is_new)
      entry->second = builder_.graph.add_constant(padded.type, padded.shape, padded.constant.value_or(Bytes()));
    return {{&builder_, entry->second}, layout, operand};
  }
  if (element_count(padded.shape) >= kMaxParameterElements) reject("too large a constant differs from shape to shape");
  std::vector<std::byte> bytes(element_count(padded.shape) * size);
  for_each_run(layout, [&](int64_t dense, int64_t offset, int64_t count) {
    std::memcpy(&bytes[offset * size], values.data() + dense * size, count * size);
  });
  const Term term = parameter(exact.type, padded.shape, bytes);
  // The half modes would have seen as much from the constant.
  const bool is_large = exact.type == ElementType::kF32 && exceeds_fp16(values.as<float>());
  return {takes(Measure::kFullPrecision, operand, 0, is_large) ? in_full_precision(term) : term, layout, operand};
}

void PaddedBuilder::mask(Padded& x, size_t axis, Term value) {
  const Axis& valid = x.layout[axis];
  if (!takes(Measure::kMask, x.operand, axis, !valid.is_full())) return;
  std::vector<uint8_t> is_valid(valid.capacity);
  for (int64_t index = 0; index < valid.extent; ++index) is_valid[valid.position(index)] = 1;
  x.term = select(flags(x, axis, is_valid), x.term, value);
}

void PaddedBuilder::gather(Padded& x, size_t axis, Axis result, int64_t first, int64_t step, std::optional<Term> fill) {
  const Axis& source = x.layout[axis];
  if (result.capacity >= kMaxParameterElements) reject("it moves too long an axis");
  std::vector<int32_t> sources(result.capacity);
  std::vector<uint8_t> has_source(result.capacity);
  for (int64_t index = 0; index < result.extent; ++index) {
    const int64_t from = first + index * step;
    if (from < 0 || from >= source.extent) continue;
    sources[result.position(index)] = static_cast<int32_t>(source.position(from));
    has_source[result.position(index)] = 1;
  }
  x.term = x.term.emit(op::Gather{static_cast<int64_t>(axis)},
                       indices(along(x.layout.size(), axis, result.capacity), sources));
  if (fill) x.term = select(flags(x, axis, has_source), x.term, *fill);
  x.layout[axis] = std::move(result);
}

void PaddedBuilder::arrange(Padded& x, const Layout& layout) {
  ensure(extents_of(layout) == extents_of(x.layout), "a tensor is arranged in other extents");
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    if (takes(Measure::kMove, x.operand, axis, x.layout[axis] != layout[axis])) gather(x, axis, layout[axis]);
  }
}

void PaddedBuilder::reshape(Padded& x, const Layout& shapes) {
  std::optional<Layout> layout = reshaped(x.layout, shapes);
  if (takes(Measure::kRegroup, x.operand, 0, !layout) || !layout) {
    const auto is_alike = [](const Axis& a, const Axis& b) { return a.extent == b.extent && a.capacity == b.capacity; };
    const auto trailing = static_cast<size_t>(
        std::mismatch(shapes.rbegin(), shapes.rend(), x.layout.rbegin(), x.layout.rend(), is_alike).first -
        shapes.rbegin());
    layout = shapes;
    std::copy_n(x.layout.rbegin(), trailing, layout->rbegin());
    x.layout = with_leading(flatten_leading(x.layout, trailing), x.layout, trailing);
    x.term = x.term.reshape(capacities_of(x.layout));
    gather(x, 0, flatten_leading(shapes, trailing));
  }
  x.term = x.term.reshape(capacities_of(shapes));
  x.layout = std::move(*layout);
}

PaddedGraph PaddedBuilder::finish() {
  PaddedGraph padded{builder_.finish(std::move(outputs_))};
  Graph& graph = padded.graph;
  graph.inputs = std::move(inputs_);
  for (auto& [type, all] : parameters_) {
    graph.tensors[all.input].shape = {std::ssize(all.bytes) / byte_size(type)};
    graph.inputs.push_back(all.input);
    padded.parameters.push_back(Bytes::of(std::move(all.bytes)));
  }
  graph.faults = largest_.faults;
  graph.sharing = largest_.sharing;
  remove_unused(graph);
  return padded;
}

}  // namespace litefuse::padding

#include "graph/build/scan.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "graph/build/batch.h"
#include "graph/build/recurrence.h"
#include "graph/build/term.h"

namespace litefuse::lowering {
namespace {

using Kind = LoopValue::Kind;
constexpr ElementType kF32 = ElementType::kF32;

constexpr int64_t kMaxHoistedElements = int64_t{1} << 28;  // Of one tensor, for all iterations.
constexpr int64_t kMaxStepWidth = int64_t{1} << 14;
constexpr size_t kMaxCellOps = 256;
constexpr int64_t kMaxComputedInputs = 6;  // Each takes a binding.

// The body is no cell.
struct Unfit {};

void require(bool holds) {
  if (!holds) throw Unfit();
}

// What each tensor of the body depends on, and which states are lists.
struct Body {
  Body(const Graph& graph, std::span<const LoopValue> inputs, int64_t iterations)
      : graph(graph), kinds(graph.tensors.size()), uses(graph.tensors.size()), producers(graph.tensors.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) kinds[graph.inputs[i]] = inputs[i].kind;
    for (const TensorId id : graph.outputs) ++uses[id];
    for (const Op& op : graph.ops) {
      producers[op.output] = &op;
      for (const TensorId id : op.inputs) {
        kinds[op.output] = std::max(kinds[op.output], kinds[id]);
        ++uses[id];
      }
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind != Kind::kState) continue;
      const TensorId state = graph.inputs[i];
      const Op* update = producers[inputs[i].next];
      require(graph.tensors[state].type == kF32 && graph.tensors[inputs[i].next].type == kF32 &&
              graph.shape(state) == graph.shape(inputs[i].next));
      if (update == nullptr || update->as<op::UpdateSlice>() == nullptr) continue;
      Shape list = graph.shape(update->inputs[1]);
      require(!list.empty() && std::exchange(list[0], iterations) == 1 && list == graph.shape(state));
      require(update->inputs[0] == state && uses[state] == 1 && uses[update->output] == 1 &&
              kinds[update->inputs[2]] == Kind::kCounter);
      lists[i] = update;
    }
  }

  TensorId before_reshapes(TensorId id) const {
    while (producers[id] != nullptr && producers[id]->as<op::Reshape>() != nullptr) id = producers[id]->inputs[0];
    return id;
  }

  const Graph& graph;
  std::vector<Kind> kinds;
  std::vector<int> uses;
  std::vector<const Op*> producers;
  std::map<size_t, const Op*> lists;  // By input.
};

// The ops on the state, for one of `rows` rows of a batch. Each of their tensors must hold its rows one after another.
class Cell {
 public:
  // A tensor of the body that is part of each step's input.
  struct StepInput {
    TensorId id;
    bool has_rows;
  };
  // A part of the cell's state. It only records a value if it is no input of the body.
  struct Part {
    TensorId value;
    int64_t offset;
    int64_t width;
    std::optional<size_t> input;
  };

  Cell(const Body& body, std::span<const LoopValue> inputs, int64_t rows) : body_(body), rows_(rows) {
    const TensorId sequence = builder_.graph.add_input(kF32, {1, kMaxStepWidth + 1});
    const auto is_read = [&](size_t i) { return !body.lists.contains(i) && body.uses[body.graph.inputs[i]] > 0; };
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind == Kind::kState && is_read(i)) add_part(inputs[i].next, i);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind != Kind::kState || is_read(i)) continue;
      const TensorId value = body.lists.contains(i) ? body.lists.at(i)->inputs[1] : inputs[i].next;
      const auto found = std::ranges::find(parts, body.before_reshapes(value), &Part::value);
      if (found == parts.end()) {
        add_part(value, std::nullopt);
        part_of[i] = parts.size() - 1;
      } else {
        part_of[i] = found - parts.begin();
      }
    }
    for (const Op& op : body.graph.ops) {
      const bool is_list = std::ranges::any_of(body.lists, [&](const auto& list) { return list.second == &op; });
      if (body.kinds[op.output] == Kind::kState && !is_list) add_op(op);
    }
    std::vector<TensorId> outputs;
    outputs.reserve(parts.size());
    for (const Part& part : parts) outputs.push_back(builder_.reshape(values_.at(part.value), {1, part.width}));
    builder_.graph.tensors[sequence].shape = {1, std::max<int64_t>(step_width_, 1)};
    Graph cell = builder_.finish(std::move(outputs));
    remove_unused(cell);
    require(!parts.empty() && cell.ops.size() <= kMaxCellOps);
    graph = std::make_shared<const Graph>(std::move(cell));
  }

  int64_t rows() const { return rows_; }

  std::shared_ptr<const Graph> graph;
  std::vector<Part> parts;
  std::map<size_t, size_t> part_of;  // By input of the body.
  std::vector<StepInput> step_inputs;
  std::vector<TensorId> operands;

 private:
  const Shape& shape(TensorId id) const { return body_.graph.shape(id); }

  size_t row_axis(TensorId id) const {
    const auto found = std::ranges::find_if(shape(id), [](int64_t extent) { return extent != 1; });
    require(found != shape(id).end() && *found == rows_);
    return found - shape(id).begin();
  }

  Shape one_row(TensorId id) const {
    Shape row = shape(id);
    if (rows_ > 1) row[row_axis(id)] = 1;
    return row;
  }

  void add_part(TensorId next, std::optional<size_t> input) {
    require(body_.kinds[next] == Kind::kState);
    const int64_t width = element_count(one_row(next));
    parts.push_back(
        {body_.before_reshapes(next), parts.empty() ? 0 : parts.back().offset + parts.back().width, width, input});
    const TensorId state = builder_.graph.add_input(kF32, {1, width});
    if (!input) return;
    part_of[*input] = parts.size() - 1;
    values_[body_.graph.inputs[*input]] = builder_.reshape(state, one_row(next));
  }

  TensorId take_operand(TensorId id) {
    const auto [entry, is_new] = values_.try_emplace(id);
    if (!is_new) return entry->second;
    const Tensor& tensor = body_.graph.tensors[id];
    if (tensor.constant && element_count(tensor.shape) == 1)
      return entry->second = builder_.graph.add_constant(tensor.type, tensor.shape, *tensor.constant);
    operands.push_back(id);
    return entry->second = builder_.graph.add_input(tensor.type, tensor.shape);
  }

  // `axis` of the tensor has the rows, if it has any.
  TensorId take_from_step(TensorId id, std::optional<size_t> axis) {
    const ElementType type = body_.graph.tensors[id].type;
    Shape row = shape(id);
    if (axis) row[*axis] = 1;
    const auto [entry, is_new] = step_values_.try_emplace({id, axis});
    if (!is_new) return entry->second;
    const int64_t first = std::exchange(step_width_, step_width_ + element_count(row));
    require((type == kF32 || byte_size(type) < 4) && step_width_ <= kMaxStepWidth);
    step_inputs.push_back({id, axis.has_value()});
    const Term sequence{&builder_, builder_.graph.inputs[0]};
    return entry->second = sequence.slice(1, first, element_count(row)).reshape(row).to(type).id;
  }

  // Whether the op keeps each row to itself, given that all its tensors of the state have rows.
  bool keeps_rows_apart(const Op& op) const {
    const size_t axis = row_axis(op.output);
    if (op.as<op::Reshape>() != nullptr) return true;
    if (const auto* transpose = op.as<op::Transpose>())
      return std::cmp_equal(transpose->order[axis], row_axis(op.inputs[0]));
    const size_t rank = shape(op.output).size();
    for (const TensorId id : op.inputs) {
      if (body_.kinds[id] == Kind::kState && rank - axis != shape(id).size() - row_axis(id)) return false;
    }
    if (op.as<op::MatMul>() != nullptr)
      return axis + 1 < rank && body_.kinds[op.inputs[1]] == Kind::kInvariant && shape(op.inputs[1]).size() == 2;
    if (const auto* slice = op.as<op::Slice>()) return slice->start[axis] == 0 && slice->step[axis] == 1;
    if (const auto* concat = op.as<op::Concat>()) return std::cmp_greater(concat->axis, axis);
    return true;
  }

  void add_op(const Op& op) {
    const bool is_matmul = op.as<op::MatMul>() != nullptr;
    require(is_matmul || op.as<op::Elementwise>() != nullptr || op.as<op::Reduce>() != nullptr ||
            op.as<op::Reshape>() != nullptr || op.as<op::Transpose>() != nullptr || op.as<op::Slice>() != nullptr ||
            op.as<op::Concat>() != nullptr || op.as<op::Broadcast>() != nullptr);
    require(rows_ == 1 || keeps_rows_apart(op));
    std::vector<TensorId> inputs;
    for (const TensorId id : op.inputs) {
      if (body_.kinds[id] == Kind::kState) {
        inputs.push_back(values_.at(id));
        continue;
      }
      std::optional<size_t> axis;
      const size_t from_end = rows_ > 1 ? shape(op.output).size() - row_axis(op.output) : 0;
      if (rows_ > 1 && !is_matmul && from_end <= shape(id).size() && shape(id)[shape(id).size() - from_end] != 1)
        axis = shape(id).size() - from_end;
      inputs.push_back(body_.kinds[id] == Kind::kInvariant && !axis ? take_operand(id) : take_from_step(id, axis));
    }
    op::Attributes attributes = op.attributes;
    const auto take_one_row = [&](auto& kind) {
      if constexpr (requires { kind.shape; }) kind.shape = one_row(op.output);
    };
    std::visit(take_one_row, attributes);
    values_[op.output] = builder_.emit(std::move(attributes), std::move(inputs));
  }

  const Body& body_;
  int64_t rows_;
  GraphBuilder builder_;
  int64_t step_width_ = 0;
  std::map<TensorId, TensorId> values_;  // By tensor of the body.
  std::map<std::pair<TensorId, std::optional<size_t>>, TensorId> step_values_;
};

// The batch is the leading axis of the first state. Otherwise all of the state is one row.
Cell make_cell(const Body& body, std::span<const LoopValue> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = body.graph.shape(body.graph.inputs[i]);
    if (inputs[i].kind != Kind::kState || body.lists.contains(i) || shape.size() != 2) continue;
    try {
      return {body, inputs, shape[0]};
    } catch (const Unfit&) {
      break;
    }
  }
  return {body, inputs, 1};
}

// Adds the ops that need no state, and gives the value of each of their tensors.
std::vector<TensorId> hoist(GraphBuilder& builder, const Body& body, std::span<const LoopValue> inputs,
                            int64_t iterations) {
  Graph hoisted{.tensors = body.graph.tensors};
  for (Tensor& tensor : hoisted.tensors) tensor.file_index = -1;
  for (const Op& op : body.graph.ops) {
    if (body.kinds[op.output] == Kind::kState) continue;
    const bool is_per_step = body.kinds[op.output] == Kind::kCounter;
    require(!is_per_step || (!op.traits().on_images && op.as<op::Recurrence>() == nullptr &&
                             element_count(body.graph.shape(op.output)) <= kMaxHoistedElements / iterations));
    hoisted.ops.push_back({op.attributes, op.inputs, op.output, builder.origin});
  }
  std::vector<BatchInput> batched;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind == Kind::kState) continue;
    hoisted.inputs.push_back(body.graph.inputs[i]);
    batched.push_back({inputs[i].outer, inputs[i].kind == Kind::kInvariant});
  }
  return emit_batch(builder, hoisted, batched, iterations);
}

bool counts_up(const Tensor& starts, int64_t iterations) {
  if (!starts.constant) return false;
  const int64_t rank = element_count(starts.shape) / iterations;
  for (int64_t i = 0; i < iterations; ++i) {
    if (starts.constant->as<int32_t>()[i * rank] != i) return false;
  }
  return true;
}

std::vector<TensorId> scan(GraphBuilder& builder, const Graph& graph, std::span<const LoopValue> inputs,
                           int64_t iterations) {
  const Body body(graph, inputs, iterations);
  const std::span<const TensorId> flags = std::span(graph.outputs).last(graph.faults.size());
  require(std::ranges::none_of(flags, [&](TensorId id) { return body.kinds[id] == Kind::kState; }));
  const Cell cell = make_cell(body, inputs);
  const int64_t rows = cell.rows();
  const int64_t width =
      std::max(cell.parts.back().offset + cell.parts.back().width, cell.graph->shape(cell.graph->inputs[0])[1]);
  require(rows * width <= kMaxHoistedElements / iterations && fits_a_workgroup(*cell.graph) &&
          is_worth_a_loop(*cell.graph, iterations, builder.keeps_structure));
  const std::vector<TensorId> values = hoist(builder, body, inputs, iterations);
  for (const auto& [input, update] : body.lists)
    require(counts_up(builder.graph.tensors[values[update->inputs[2]]], iterations));

  const auto zeros = [&](Shape shape) {
    return Term{&builder, builder.scalar(kF32, 0)}.emit(op::Broadcast{std::move(shape)});
  };
  std::vector<Term> steps;
  for (const auto& [id, has_rows] : cell.step_inputs) {
    const int64_t own_rows = has_rows ? rows : 1;
    const int64_t count = element_count(graph.shape(id)) / own_rows;
    const Term value =
        Term{&builder, values[id]}.reshape({body.kinds[id] == Kind::kCounter ? iterations : 1, own_rows, count});
    steps.push_back(value.to(kF32).emit(op::Broadcast{{iterations, rows, count}}));
  }
  // With one row, a reshape leaves the views before it whole.
  const auto swap_rows_and_time = [&](Term x) {
    const Shape shape = x.shape();
    return rows == 1 && !builder.keeps_structure ? x.reshape({shape[1], shape[0], shape[2]})
                                                 : x.emit(op::Transpose{{1, 0, 2}});
  };
  std::vector<TensorId> operands = {steps.empty() ? zeros({rows, iterations, 1}).id
                                                  : swap_rows_and_time(concatenate(steps, 2)).id};
  for (const Cell::Part& part : cell.parts) {
    operands.push_back(part.input ? builder.reshape(inputs[*part.input].outer, {rows, part.width})
                                  : zeros({rows, part.width}).id);
  }
  for (const TensorId id : cell.operands) operands.push_back(values[id]);
  const int64_t computed = std::ranges::count_if(operands, [&](TensorId id) { return !builder.graph.is_constant(id); });
  require(computed > 0 && computed <= kMaxComputedInputs);
  const Term history{&builder, builder.graph.add_op(op::Recurrence{cell.graph, static_cast<int>(cell.parts.size())},
                                                    operands, builder.origin)};

  for (size_t i = 0; i < flags.size(); ++i) builder.forbid((Term{&builder, values[flags[i]]} > 0).id, graph.faults[i]);
  std::vector<TensorId> results(inputs.size(), -1);
  for (const auto& [input, index] : cell.part_of) {
    const Term part = history.slice(2, cell.parts[index].offset, cell.parts[index].width);
    const Term result = body.lists.contains(input) ? swap_rows_and_time(part) : part.slice(1, iterations - 1, 1);
    results[input] = result.reshape(graph.shape(graph.inputs[input])).id;
  }
  return results;
}

}  // namespace

std::optional<std::vector<TensorId>> emit_scan(GraphBuilder& builder, const Graph& body,
                                               std::span<const LoopValue> inputs, int64_t iterations) {
  try {
    return scan(builder, body, inputs, iterations);
  } catch (const Unfit&) {
    return std::nullopt;
  }
}

}  // namespace litefuse::lowering

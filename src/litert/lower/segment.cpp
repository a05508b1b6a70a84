#include "litert/lower/segment.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.h"
#include "litert/lower/counted_loop.h"
#include "litert/lower/frame.h"
#include "litert/lower/packed_weights.h"
#include "litert/lower/rule_tables.h"
#include "litert/lower/storage_types.h"
#include "litert/model/constants.h"
#include "tensor/elements.h"

namespace litefuse::lowering {
namespace {

// Past any of these the host drives a loop. Each unrolled iteration has its own kernels, which pack the weights anew.
constexpr size_t kMaxUnrolledIterations = 256;
constexpr size_t kMaxUnrolledOps = 4096;
constexpr size_t kMaxUnrolledBytes = size_t{64} << 20U;
// Calls within calls can multiply a small file without bound.
constexpr size_t kMaxInlinedOps = 250'000;

struct NeedsHost {};

// Flash attention stores nothing between its two matmuls, so what these ops pass on may be too large to store.
bool may_handle_scores(const model::Op& op) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"BATCH_MATMUL", "SOFTMAX", "ADD", "MUL", "DIV", "TANH", "SELECT_V2", "RESHAPE"});
  return std::ranges::find(kNames, op.name) != kNames.end();
}

// One iteration, for any values of what changes. Nothing if it needs the host, or does not lower for such values.
std::optional<Segment> lower_body(const Outline& outline, int index, std::span<const Operand> operands,
                                  bool keeps_structure) {
  const model::Subgraph& body = outline.model().subgraphs[index];
  // Each level of nested loops would be lowered twice as often as the one around it.
  const auto calls = [](const model::Op& op) { return !callees_of(op).empty(); };
  if (outline.uses_state(index) || std::ranges::any_of(body.ops, calls)) return std::nullopt;
  std::map<Key, Operand> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool changes = body.outputs[i] != body.inputs[i];
    if (changes && (operands[i].stored != nullptr || element_count(operands[i].shape) == 0)) return std::nullopt;
    inputs[body.inputs[i]] = changes ? unknown_operand(operands[i].type, operands[i].shape) : operands[i];
  }
  const auto find = [&](Key key) { return inputs.contains(key) ? &inputs[key] : nullptr; };
  try {
    Segment segment = lower_segment(outline, {.subgraph = index, .find = find, .keeps_structure = keeps_structure});
    if (inputs.size() == operands.size() && segment.end == body.ops.size()) return segment;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): another way to lower the loop reports it, if it holds.
  }
  return std::nullopt;
}

class Lowering {
 public:
  Lowering(const Outline& outline, const SegmentRequest& request)
      : outline_(outline), request_(request), top_(builder_, outline.model(), request.subgraph, true) {
    builder_.budget = outline.budget();
    builder_.graph.sharing = outline.sharing();
    builder_.keeps_structure = request.keeps_structure;
  }

  // Goes up to `end`, or to an op that plainly needs the host. Gives nothing if the op at `position` proves to.
  std::optional<Segment> run(size_t end) {
    const model::Subgraph& subgraph = outline_.model().subgraphs[request_.subgraph];
    if (request_.first == 0 && !request_.one_op) import(subgraph.inputs);
    for (position_ = request_.first; position_ < end && !is_for_host(subgraph.ops[position_]); ++position_) {
      builder_.origin = {static_cast<int>(position_), subgraph.ops[position_].name};
      try {
        lower_op(top_, position_);
      } catch (const NeedsHost&) {
        return std::nullopt;
      } catch (const NeedsValue&) {
        if (request_.one_op) throw;
        return std::nullopt;
      }
    }
    return finish(subgraph);
  }

  size_t position() const { return position_; }

 private:
  static bool is_for_host(const model::Op& op) {
    const Structure structure = structure_of(op);
    return structure == Structure::kHost || structure == Structure::kCallOnce;
  }

  Passed read(Key key, const Operand& operand) {
    segment_.reads.push_back({key, operand});
    if (operand.stored != nullptr) return {.stored = operand.stored};
    if (operand.constant) return {builder_.graph.add_constant(operand.type, operand.shape, *operand.constant)};
    return {builder_.graph.add_input(operand.type, operand.shape)};
  }

  // Takes over those of the tensors that earlier steps have made.
  void import(const std::vector<int>& tensors) {
    for (const int tensor : tensors) {
      if (tensor == model::kAbsent || top_.has(tensor) || top_.subgraph().tensors[tensor].is_variable) continue;
      const Operand* operand = request_.find(tensor);
      if (operand == nullptr) continue;
      // A model that takes one other shape is likely to take more.
      if (operand->shape != top_.subgraph().tensors[tensor].shape)
        builder_.graph.sharing = std::max(builder_.graph.sharing, WeightSharing::kMatrices);
      top_.receive(tensor, read(tensor, *operand));
    }
  }

  TensorId variable(Key key) {
    if (const auto found = variables_.find(key); found != variables_.end()) return found->second;
    const Operand* operand = request_.find(key);
    if (operand == nullptr) {
      throw UnassignedVariable(printable(fmt::format("{}: variable \"{}\" is read before it has been assigned",
                                                     builder_.subject, outline_.variables().at(key).name)));
    }
    return variables_[key] = read(key, *operand).id;
  }

  void assign(Key key, TensorId value) {
    variables_[key] = value;
    assigned_.insert(key);
  }

  void make_readable(Frame& frame, const std::vector<int>& tensors) {
    if (&frame == &top_) import(tensors);
    for (const int tensor : tensors) {
      if (tensor == model::kAbsent || !frame.subgraph().tensors[tensor].is_variable) continue;
      frame.replace(tensor, variable(outline_.key_of(frame.index(), tensor)));
    }
  }

  void lower_op(Frame& frame, size_t position) {
    const model::Subgraph& subgraph = outline_.model().subgraphs[frame.index()];
    const model::Op& op = subgraph.ops[position];
    const std::string subject = describe_op(subgraph, position);
    builder_.subject = callers_ + subject;
    try {
      make_readable(frame, op.inputs);
      if (structure_of(op) == Structure::kPlain) {
        lower_plain(frame, op);
      } else {
        const std::string outer = std::exchange(callers_, builder_.subject + ": ");
        const std::vector<Passed> results = lower_structure(frame, op);
        callers_ = outer;
        for (size_t i = 0; i < results.size(); ++i) frame.receive(op.outputs[i], results[i]);
      }
      count_work(frame, op);
      builder_.budget.check(builder_.graph);
    } catch (const InputError& error) {
      reject("{}: {}", subject, error.what());
    }
  }

  void count_work(const Frame& frame, const model::Op& op) {
    if (&frame == &top_) return;
    if (++inlined_ops_ > kMaxInlinedOps) reject("its calls come to more than the limit of {} ops", kMaxInlinedOps);
    if (open_loops_ == 0) return;
    for (const int input : op.inputs) {
      if (input == model::kAbsent) continue;
      if (const std::optional<Bytes>& constant = frame.subgraph().tensors[input].constant)
        unrolled_bytes_ += constant->size();
    }
    if (++unrolled_ops_ > kMaxUnrolledOps || unrolled_bytes_ > kMaxUnrolledBytes) throw NeedsHost();
  }

  Node make_node(Frame& frame, const model::Op& op, bool quantized) {
    // The other operand must be computed, or else the whole op is folded.
    const std::optional<size_t> weights_input = quantized ? std::nullopt : packed_input_of(op);
    const bool can_pack = weights_input && op.inputs[0] != model::kAbsent && op.inputs[1] != model::kAbsent &&
                          !frame.is_known(op.inputs[1 - *weights_input]);
    const model::Tensor* packed = can_pack ? frame.packed(op.inputs[*weights_input]) : nullptr;
    std::vector<TensorId> inputs;
    inputs.reserve(op.inputs.size());
    for (const int input : op.inputs) {
      if (packed != nullptr && inputs.size() == weights_input) {
        inputs.push_back(
            builder_.graph.add_constant(ElementType::kI8, packed->shape, packed->constant.value_or(Bytes())));
      } else if (input == model::kAbsent) {
        inputs.push_back(input);
      } else {
        const Term value{&builder_, quantized ? frame.stored_value(input) : frame.real_value(input)};
        if (!may_handle_scores(op)) check_stored_shape(builder_.shape(value.id));
        inputs.push_back(op.name == "BITCAST" ? value.id : storage_.widen(frame.subgraph().tensors[input], value).id);
      }
    }
    Node node(builder_, frame.subgraph(), op, std::move(inputs));
    node.packed_weights = packed;
    return node;
  }

  void lower_plain(Frame& frame, const model::Op& op) {
    if (op.is_absorbed) return;
    if (op.outputs.empty()) reject("it has no output");
    const model::Subgraph& subgraph = frame.subgraph();
    const Domain domain = domain_of(subgraph, op, [&](int input) { return frame.is_known(input); });
    const bool quantized = domain == Domain::kQuantized;
    const Rule* rule = find_rule(op, domain);
    if (rule == nullptr) reject("it is not supported on these tensors");
    const bool is_unary = op.inputs.size() == 1 && op.outputs.size() == 1 && op.inputs[0] != model::kAbsent;
    if (rule->name == "DEQUANTIZE" && is_unary && frame.packed(op.inputs[0]) != nullptr)
      return frame.defer(op.outputs[0], op.inputs[0]);

    const Node node = make_node(frame, op, quantized);
    std::vector<TensorId> results;
    try {
      for (size_t i = 0; rule->trait == Trait::kOnlyFolds && i < node.input_count(); ++i) node.constant(i);
      results = rule->lower(node).ids;
    } catch (const UnknownInput& unknown) {
      throw NeedsValue{outline_.key_of(frame.index(), op.inputs[unknown.index])};
    }
    for (const auto& [input, value] : node.assignments()) assign_tensor(frame, op.inputs[input], value);
    if (results.size() != op.outputs.size())
      reject("it has {} outputs but makes {}", op.outputs.size(), results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const bool is_exact = rule->trait == Trait::kRearranges;
      const Term result = storage_.narrow(subgraph.tensors[op.outputs[i]], {&builder_, results[i]}, is_exact);
      if (!may_handle_scores(op) || std::ranges::count(subgraph.outputs, op.outputs[i]) > 0)
        check_stored_shape(builder_.shape(result.id));
      define_result(frame, op.outputs[i], result.id);
    }
  }

  void define_result(Frame& frame, int tensor, TensorId result) {
    const model::Tensor& declared = frame.subgraph().tensors[tensor];
    if (declared.constant) reject("it writes to a constant");
    if (builder_.type(result) != declared.type)
      reject("it makes {} but its output is declared as {}", name(builder_.type(result)), declared.type_name);
    if (declared.is_variable) return assign_tensor(frame, tensor, result);
    frame.define(tensor, result);
  }

  void assign_tensor(const Frame& frame, int tensor, TensorId value) {
    const model::Tensor& declared = frame.subgraph().tensors[tensor];
    if (!declared.is_variable) reject("it keeps its state in \"{}\", which is no variable tensor", declared.name);
    // The user may have resized the variable.
    const Key key = outline_.key_of(frame.index(), tensor);
    const Operand* present = variables_.contains(key) ? nullptr : request_.find(key);
    const Shape shape = present != nullptr ? present->shape : builder_.shape(variable(key));
    if (builder_.type(value) != declared.type || element_count(builder_.shape(value)) != element_count(shape)) {
      reject("its state is {} {}, but variable \"{}\" is {} {}", name(builder_.type(value)),
             to_string(builder_.shape(value)), declared.name, declared.type_name, to_string(shape));
    }
    assign(key, builder_.reshape(value, shape));
  }

  void reset_variable_tensors(int subgraph) {
    for (const Key key : outline_.variable_tensors_of(subgraph)) {
      const model::Tensor& tensor = *outline_.variables().at(key).tensor;
      if (tensor.survives_resets) continue;
      const TensorId element =
          storage_.narrow(tensor, {&builder_, builder_.scalar(compute_type(tensor), reset_value(tensor))}, true).id;
      assign(key, builder_.emit(op::Broadcast{tensor.shape}, {element}));
    }
  }

  // check_supported has counted the inputs and outputs.
  std::vector<Passed> lower_structure(Frame& frame, const model::Op& op) {
    // LiteRT allocates a called subgraph anew each time that the calling op runs, which resets its variable tensors.
    for (const int callee : callees_of(op)) reset_variable_tensors(callee);
    switch (structure_of(op)) {
      case Structure::kComposite: return call(op.options.decomposition_subgraph, pass_all(frame, op.inputs));
      case Structure::kIf: {
        const Tensor selector = known_condition(frame.pass(op.inputs[0]));
        return call(branch_taken(op, selector.type, selector.constant.value_or(Bytes())),
                    pass_all(frame, arguments_of(op)));
      }
      case Structure::kWhile: return loop(op, pass_all(frame, op.inputs));
      case Structure::kVarHandle: return {{builder_.scalar(ElementType::kI32, outline_.resource_of(op))}};
      case Structure::kReadVariable: return {{variable(resource(frame, op.inputs[0]))}};
      case Structure::kAssignVariable:
        assign(resource(frame, op.inputs[0]), frame.stored_value(op.inputs[1]));
        return {};
      default: throw NeedsHost();
    }
  }

  Key resource(Frame& frame, int handle) {
    const Tensor& tensor = builder_.graph.tensors[frame.value(handle)];
    if (!tensor.constant) throw NeedsValue{handle};
    const std::vector<int64_t> keys = to_integers(tensor.type, *tensor.constant);
    const auto found = outline_.variables().find(keys.size() == 1 ? static_cast<Key>(keys[0]) : 0);
    if (found == outline_.variables().end() || found->second.tensor != nullptr) reject("input 0 names no variable");
    return found->first;
  }

  const Tensor& known_condition(const Passed& condition) const {
    if (condition.stored != nullptr) reject("its condition is no bool");
    const Tensor& tensor = builder_.graph.tensors[condition.id];
    if (!tensor.constant) throw NeedsHost();
    return tensor;
  }

  bool decide(const Passed& condition) const {
    const Tensor& tensor = known_condition(condition);
    return truth_of(tensor.type, tensor.constant.value_or(Bytes()));
  }

  static std::vector<Passed> pass_all(Frame& frame, const std::vector<int>& tensors) {
    std::vector<Passed> passed;
    passed.reserve(tensors.size());
    for (const int tensor : tensors) passed.push_back(frame.pass(tensor));
    return passed;
  }

  std::vector<Passed> call(int index, const std::vector<Passed>& arguments) {
    const model::Subgraph& callee = outline_.model().subgraphs[index];
    Frame frame(builder_, outline_.model(), index, false);
    for (size_t i = 0; i < arguments.size(); ++i) frame.receive(callee.inputs[i], arguments[i]);
    for (size_t position = 0; position < callee.ops.size(); ++position) lower_op(frame, position);
    make_readable(frame, callee.outputs);
    return pass_all(frame, callee.outputs);
  }

  Operand operand_of(const Passed& passed) const {
    const model::Tensor* stored = passed.stored;
    if (stored != nullptr) return {stored->type.value_or(ElementType::kF32), stored->shape, stored->constant, stored};
    const Tensor& tensor = builder_.graph.tensors[passed.id];
    return {tensor.type, tensor.shape, tensor.constant};
  }

  std::vector<Passed> loop(const model::Op& op, std::vector<Passed> carried) {
    std::vector<Operand> operands;
    operands.reserve(carried.size());
    for (const Passed& passed : carried) operands.push_back(operand_of(passed));
    if (const std::optional<CountedLoop> counted = count_iterations(outline_, op, operands)) {
      const int index = op.options.body_subgraph;
      const std::optional<Segment> body = lower_body(outline_, index, operands, builder_.keeps_structure);
      if (body &&
          lower_as_recurrence(builder_, outline_.model().subgraphs[index], body->graph, *counted, operands, carried))
        return carried;
      const bool computes =
          !std::ranges::all_of(operands, [](const Operand& each) { return each.constant.has_value(); });
      if (std::cmp_greater(counted->iterations, builder_.keeps_structure && computes ? 1 : kMaxUnrolledIterations))
        throw NeedsHost();
    }
    return unroll(op, std::move(carried));
  }

  std::vector<Passed> unroll(const model::Op& op, std::vector<Passed> carried) {
    if (open_loops_++ == 0) unrolled_ops_ = unrolled_bytes_ = 0;
    for (size_t iteration = 0; decide(call(op.options.cond_subgraph, carried)[0]); ++iteration) {
      for (const Passed& passed : carried) {
        if (passed.stored == nullptr && builder_.graph.is_constant(passed.id))
          unrolled_bytes_ += element_count(builder_.shape(passed.id)) * byte_size(builder_.type(passed.id));
        if (passed.stored != nullptr) unrolled_bytes_ += element_count(passed.stored->shape) * sizeof(float);
      }
      if (iteration == kMaxUnrolledIterations || ++unrolled_ops_ > kMaxUnrolledOps) throw NeedsHost();
      carried = call(op.options.body_subgraph, carried);
    }
    --open_loops_;
    return carried;
  }

  void write(Key key, TensorId id, const model::Tensor* stored = nullptr) {
    const Tensor& tensor = builder_.graph.tensors[id];
    segment_.writes.push_back({key, {tensor.type, tensor.shape, tensor.constant, stored}});
    outputs_.push_back(id);
  }

  void write_tensor(int tensor) {
    const Passed passed = top_.pass(tensor);
    write(tensor, passed.stored != nullptr ? top_.stored_value(tensor) : passed.id, passed.stored);
  }

  Segment finish(const model::Subgraph& subgraph) {
    const bool is_last = position_ == subgraph.ops.size() && !request_.one_op;
    if (is_last) {
      make_readable(top_, subgraph.outputs);
      for (const int output : subgraph.outputs) write_tensor(output);
    }
    for (size_t position = request_.first; position < position_; ++position) {
      for (const int tensor : subgraph.ops[position].outputs) {
        if (subgraph.tensors[tensor].is_variable) continue;
        segment_.shapes[tensor] = top_.shape_of(tensor);
        const bool is_wanted = !is_last && outline_.is_live(request_.subgraph, tensor, position_);
        if (is_wanted || std::ranges::binary_search(request_.kept, tensor)) write_tensor(tensor);
      }
    }
    for (const Key key : assigned_) write(key, variables_[key]);
    segment_.end = position_;
    segment_.graph = builder_.finish(outputs_);
    remove_unused(segment_.graph);
    return std::move(segment_);
  }

  const Outline& outline_;
  const SegmentRequest& request_;
  GraphBuilder builder_;
  Frame top_;
  StorageTypes storage_;
  size_t position_ = 0;
  std::string callers_;  // Of the op that is being lowered, for messages.
  std::map<Key, TensorId> variables_;
  std::set<Key> assigned_;
  size_t inlined_ops_ = 0;
  size_t open_loops_ = 0;
  size_t unrolled_ops_ = 0;  // Of the outermost open loop.
  size_t unrolled_bytes_ = 0;
  std::vector<TensorId> outputs_;
  Segment segment_;
};

}  // namespace

Segment lower_segment(const Outline& outline, const SegmentRequest& request) {
  size_t end = request.one_op ? request.first + 1 : outline.model().subgraphs[request.subgraph].ops.size();
  // An op that needs the host may have left half its work in the graph, so the ops before it are lowered afresh.
  while (true) {
    Lowering lowering(outline, request);
    if (std::optional<Segment> segment = lowering.run(end)) return std::move(*segment);
    end = lowering.position();
  }
}

int branch_taken(const model::Op& op, ElementType type, const Bytes& selector) {
  const std::vector<int> branches = callees_of(op);
  if (op.name == "IF") return branches[truth_of(type, selector) ? 0 : 1];
  if (type != ElementType::kI32 || selector.size() != sizeof(int32_t)) reject("its index must be a single int32");
  const int32_t index = selector.as<int32_t>()[0];
  return index >= 0 && index < std::ssize(branches) ? branches[index] : branches.back();
}

bool truth_of(ElementType type, const Bytes& condition) {
  if (type != ElementType::kBool || condition.size() != 1) reject("its condition must be a single bool");
  return condition.as<uint8_t>()[0] != 0;
}

}  // namespace litefuse::lowering

#include "runtime/control_flow/compiled_segment.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace litefuse {
namespace {

using lowering::Key;
using lowering::Operand;

bool same_bytes(const Bytes& a, const Bytes& b) {
  return a.size() == b.size() &&
         (a.size() == 0 || a.data() == b.data() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

bool are_alike(const Operand& a, const Operand& b) {
  if (a.stored != nullptr || b.stored != nullptr) return a.stored == b.stored;
  return a.type == b.type && a.shape == b.shape && a.constant.has_value() == b.constant.has_value() &&
         (!a.constant || same_bytes(*a.constant, *b.constant));
}

}  // namespace

CompiledSegment::CompiledSegment(lowering::Segment segment, bool repeats)
    : segment_(std::move(segment)), faults_(segment_.graph.faults), chains_faults_(repeats) {
  Graph& graph = segment_.graph;
  std::map<TensorId, Key> keys;
  for (const auto& [key, operand] : segment_.reads) {
    if (!operand.constant) keys.emplace(graph.inputs[keys.size()], key);
  }

  std::vector<TensorId> computed;
  std::map<TensorId, size_t> output_of;
  for (size_t i = 0; i < segment_.writes.size(); ++i) {
    const TensorId id = graph.outputs[i];
    const bool is_variable = lowering::is_variable(segment_.writes[i].key);
    Source& source = sources_.emplace_back();
    if (graph.is_constant(id)) continue;
    // A variable gets a copy, since the user may write to an input of the model in place.
    if (keys.contains(id) && !is_variable) {
      source.read = keys[id];
      continue;
    }
    const auto [entry, is_new] = output_of.try_emplace(id, computed.size());
    source.output = entry->second;
    if (!is_new) continue;
    add_output(id, is_variable ? BufferUse::kResident : BufferUse::kTransfer);
    computed.push_back(id);
  }
  for (const TensorId flag : std::span(graph.outputs).last(faults_.size())) {
    add_output(flag, BufferUse::kTransfer);
    computed.push_back(flag);
  }

  std::vector<bool> is_read(graph.tensors.size());
  for (const TensorId id : computed) is_read[id] = true;
  for (const Op& op : graph.ops) {
    for (const TensorId id : op.inputs) is_read[id] = true;
  }
  std::erase_if(graph.inputs, [&](TensorId id) { return !is_read[id]; });
  for (const TensorId id : graph.inputs) inputs_.push_back(keys[id]);
  graph.outputs = std::move(computed);
  for (TensorId& flag : std::span(graph.outputs).last(chains_faults_ ? faults_.size() : 0)) {
    const TensorId earlier = graph.add_input(ElementType::kI32, graph.shape(flag));
    flag = graph.add_op(op::Elementwise{Function::kMax}, {flag, earlier}, graph.ops.back().origin);
  }
  remove_unused(graph);
  verify(graph);
}

CompiledSegment::CompiledSegment(WholeGraph whole, const model::Subgraph& subgraph)
    : segment_{.end = subgraph.ops.size(), .graph = std::move(whole.graph), .shapes = std::move(whole.shapes)},
      faults_(segment_.graph.faults),
      inputs_(subgraph.inputs) {
  const Graph& graph = segment_.graph;
  for (size_t i = 0; i < inputs_.size(); ++i)
    segment_.reads.push_back({inputs_[i], {graph.tensors[graph.inputs[i]].type, graph.shape(graph.inputs[i])}});
  for (const TensorId id : graph.outputs) add_output(id, BufferUse::kTransfer);
  for (const std::vector<int>* tensors : {&subgraph.outputs, &std::as_const(whole.kept)}) {
    for (const int tensor : *tensors) {
      segment_.writes.push_back({tensor, outputs_[sources_.size()]});
      sources_.push_back({.output = sources_.size()});
    }
  }
  for (auto& [tensor, operand] : whole.kept_constants) {
    segment_.writes.push_back({tensor, std::move(operand)});
    sources_.emplace_back();
  }
}

void CompiledSegment::add_output(TensorId id, BufferUse use) {
  outputs_.push_back({segment_.graph.tensors[id].type, segment_.graph.shape(id)});
  output_uses_.push_back(use);
}

bool CompiledSegment::fits(const Find& find) const {
  return std::ranges::all_of(segment_.reads, [&](const lowering::Segment::Link& read) {
    const Value* value = find(read.key);
    return value != nullptr && are_alike(value->operand, read.operand);
  });
}

void CompiledSegment::load(const OpenDevice& device, const Settings& settings) {
  program_ = std::make_shared<SegmentProgram>(segment_.graph, output_uses_, device, settings);
}

void CompiledSegment::share(std::shared_ptr<SegmentProgram> program, std::vector<Bytes> parameters) {
  program_ = std::move(program);
  std::vector<Value>& values = parameters_.emplace();
  for (Bytes& bytes : parameters) values.push_back({.on_host = std::move(bytes)});
}

size_t CompiledSegment::parameter_bytes() const {
  size_t bytes = 0;
  if (!parameters_) return bytes;
  for (const Value& parameter : *parameters_) bytes += parameter.on_host.size();
  return bytes;
}

std::vector<Bytes> CompiledSegment::fetch_graph_inputs(const Find& find) const {
  std::vector<Bytes> inputs;
  inputs.reserve(inputs_.size());
  for (const Key key : inputs_) inputs.push_back(find(key)->fetch());
  inputs.resize(inputs.size() + (chains_faults_ ? faults_.size() : 0), zero_bytes(sizeof(int32_t)));
  return inputs;
}

CompiledSegment::Call CompiledSegment::make_call(const std::vector<Value>& outputs, const Find& find) const {
  Call call;
  call.writes.reserve(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto& [output, read] = sources_[i];
    call.writes.push_back(output ? outputs[*output] : read ? *find(*read) : Value{segment_.writes[i].operand});
  }
  for (size_t i = 0; i < faults_.size(); ++i)
    call.faults.push_back(
        {faults_[i], outputs[outputs.size() - faults_.size() + i], chains_faults_ ? std::optional(i) : std::nullopt});
  return call;
}

CompiledSegment::Call CompiledSegment::bind(const Find& find, const FaultFlags& earlier,
                                            const Destinations& destinations) {
  if (!computes()) return infer(find);
  std::vector<std::shared_ptr<Slot>> slots(outputs_.size());
  // Of a tensor that is listed twice, the last write counts. A shared program writes more than the tensor.
  for (const auto& [key, slot] : destinations) {
    const auto write = std::ranges::find(writes().rbegin(), writes().rend(), key, &lowering::Segment::Link::key);
    if (write == writes().rend() || parameters_) continue;
    if (const std::optional<size_t> output = sources_[writes().rend() - write - 1].output) slots[*output] = slot;
  }
  const SegmentProgram::Binding binding = bind_program(find, earlier, slots);
  return make_call(binding, std::move(slots), find);
}

CompiledSegment::Call CompiledSegment::submit(const Find& find, const FaultFlags& earlier, const OpenDevice* flushed) {
  std::vector<std::shared_ptr<Slot>> slots(outputs_.size());
  const SegmentProgram::Binding binding = bind_program(find, earlier, slots);
  binding.recording->submit();
  if (flushed != nullptr) flushed->flush();
  return make_call(binding, std::move(slots), find);
}

SegmentProgram::Binding CompiledSegment::bind_program(const Find& find, const FaultFlags& earlier,
                                                      std::vector<std::shared_ptr<Slot>>& slots) {
  if (!program_) internal_error("a segment is bound before it is loaded");
  std::vector<const Value*> inputs;
  inputs.reserve(inputs_.size());
  for (const Key key : inputs_) inputs.push_back(find(key));
  for (size_t i = 0; chains_faults_ && i < faults_.size(); ++i) inputs.push_back(&earlier.latest(faults_[i], i));
  for (size_t i = 0; parameters_ && i < parameters_->size(); ++i) inputs.push_back(&(*parameters_)[i]);
  return program_->bind(inputs, slots);
}

CompiledSegment::Call CompiledSegment::make_call(const SegmentProgram::Binding& binding,
                                                 std::vector<std::shared_ptr<Slot>> slots, const Find& find) const {
  std::vector<Value> outputs;
  outputs.reserve(slots.size());
  for (size_t i = 0; i < slots.size(); ++i)
    outputs.push_back({.operand = outputs_[i], .on_device = std::move(slots[i])});
  Call call = make_call(outputs, find);
  call.recording = binding.recording;
  call.is_repeatable = binding.is_repeatable;
  return call;
}

CompiledSegment::Call CompiledSegment::infer(const Find& find) const {
  std::vector<Value> outputs;
  outputs.reserve(outputs_.size());
  for (const Operand& output : outputs_) outputs.push_back({output});
  return make_call(outputs, find);
}

}  // namespace litefuse

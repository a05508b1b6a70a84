#include "runtime/control_flow/dry_run.h"

#include <algorithm>
#include <utility>

#include "graph/build/budget.h"
#include "graph/infer.h"

namespace litefuse {
namespace {

constexpr int64_t kMaxCalls = 100'000;

}  // namespace

DryRun::DryRun(SegmentCache& segments, StepVisitor visitor, SegmentVisitor on_certain)
    : Walker(segments, segments.instance().state, std::move(visitor), kMaxCalls), on_certain_(std::move(on_certain)) {}

std::vector<Value> DryRun::infer() {
  const LowerOptions& options = segments().options();
  Frame frame = enter(options.subgraph, segments().input_placeholders());
  try {
    std::vector<Value> results = walk(frame);
    for (const auto& [tensor, value] : frame.values) shapes_[tensor] = value.operand.shape;
    return results;
  } catch (const InputError&) {
    if (!is_guessing_) throw;
  } catch (const lowering::UnassignedVariable&) {  // NOLINT(bugprone-empty-catch): another signature may assign it.
  }
  std::vector<int> tensors = frame.subgraph.outputs;
  tensors.insert(tensors.end(), options.kept.begin(), options.kept.end());
  return guess(frame.subgraph, tensors);
}

std::vector<Value> DryRun::take_segment(const Site& site, CompiledSegment& segment, const CompiledSegment::Find& find) {
  if (segment.computes()) {
    if (visitor()) visitor()({site.subgraph, site.first, segment.end(), &segment.graph(), "", {}, is_guessing_});
    if (on_certain_ && !is_guessing_) on_certain_(segment);
  }
  if (site.subgraph == segments().options().subgraph) shapes_.insert(segment.shapes().begin(), segment.shapes().end());
  return segment.infer(find).writes;
}

void DryRun::note_host_step(const Frame& frame, size_t op, const char* task) {
  ++host_steps_;
  if (visitor()) visitor()({frame.index, op, op + 1, nullptr, task, {}, is_guessing_});
}

// A computed selector chooses the first branch: it counts as true, or as the index 0.
Bytes DryRun::read_selector(const Value& selector) {
  const lowering::Operand& operand = selector.operand;
  if (operand.constant) return *operand.constant;
  constexpr size_t kEnoughToRefuse = 16;
  const uint8_t byte = operand.type == ElementType::kBool ? 1 : 0;
  return Bytes::of(std::vector<uint8_t>(std::min<size_t>(operand.bytes(), kEnoughToRefuse), byte));
}

void DryRun::note_branch(const model::Op& op, const std::vector<Value>& arguments, const std::vector<Value>& taken) {
  const std::vector<int> branches = lowering::callees_of(op);
  for (size_t i = 1; i < branches.size(); ++i) guess_if_shapes_differ(taken, call(branches[i], arguments));
}

bool DryRun::iterate(const model::Op& loop, std::vector<Value>& carried) {
  guess_if_shapes_differ(carried, call(loop.options.body_subgraph, carried));
  return false;
}

// The op's own code tells its shapes, if they do not depend on data.
std::vector<Value> DryRun::take_host_op(const Frame& frame, const model::Op& op) {
  if (!host::has_fixed_shapes(frame.subgraph, op)) return guess(frame.subgraph, op.outputs);
  std::vector<HostTensor> inputs;
  for (const Value& input : values_of(frame, op.inputs)) {
    const lowering::Operand& operand = input.operand;
    check_host_size(operand.shape);
    inputs.push_back({operand.type, operand.shape, operand.constant ? input.fetch() : zero_bytes(operand.bytes())});
  }
  std::vector<Value> results;
  for (HostTensor& result : host::run({frame.subgraph, op, inputs})) results.push_back(host_value(std::move(result)));
  return results;
}

void DryRun::take_op_with_arguments(Frame& frame, size_t op) {
  note_host_step(frame, op, "reads its arguments");
  const std::vector<int>& outputs = frame.subgraph.ops[op].outputs;
  std::vector<Value> results = guess(frame.subgraph, outputs);
  for (size_t i = 0; i < results.size(); ++i) frame.values[outputs[i]] = std::move(results[i]);
}

std::vector<Value> DryRun::guess(const model::Subgraph& subgraph, const std::vector<int>& tensors) {
  is_guessing_ = true;
  std::vector<Value> values;
  for (const int tensor : tensors) {
    const model::Tensor& declared = subgraph.tensors[tensor];
    check_shape(declared.shape);
    values.push_back({lowering::unknown_operand(declared.type.value_or(ElementType::kI32), declared.shape)});
  }
  return values;
}

void DryRun::guess_if_shapes_differ(const std::vector<Value>& a, const std::vector<Value>& b) {
  for (size_t i = 0; i < a.size(); ++i) is_guessing_ = is_guessing_ || a[i].operand.shape != b[i].operand.shape;
}

}  // namespace litefuse

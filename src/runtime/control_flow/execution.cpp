#include "runtime/control_flow/execution.h"

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "base/text.h"

namespace litefuse {
namespace {

using lowering::Key;

constexpr int64_t kMaxCalls = 8 * kMaxLoopIterations;  // An iteration takes two.
// An op whose arguments have had more values than this, such as a slice by a counter, is not worth more kernels.
constexpr size_t kMaxCompiledArguments = 16;
constexpr int64_t kIterationsBetweenWaits = 64;

}  // namespace

Execution::Execution(SegmentCache& segments, FaultFlags& faults, StepVisitor visitor)
    : Walker(segments, segments.instance().state, std::move(visitor), kMaxCalls), faults_(faults) {}

std::vector<Value> Execution::run(std::vector<Value> inputs) {
  try {
    return call(segments().options().subgraph, std::move(inputs));
  } catch (const InputError& error) {
    faults_.check();  // An earlier fault may be the cause.
    fail("{}", printable(error.what()));
  }
}

void Execution::show(const Site& site, const CompiledSegment& segment, const CompiledSegment::Find& find) const {
  Step step{site.subgraph, site.first, segment.end(), &segment.graph()};
  step.inputs = segment.fetch_graph_inputs(find);
  visitor()(step);
}

void Execution::load(CompiledSegment& segment) const {
  Settings untuned = instance().settings;
  untuned.tune = Tune::kNone;
  segment.load(*instance().device, untuned);
  if (!visitor()) segment.drop_graph();
}

std::vector<Value> Execution::take_segment(const Site& site, CompiledSegment& segment,
                                           const CompiledSegment::Find& find) {
  if (!segment.computes()) return segment.infer(find).writes;
  const int outermost = segments().options().subgraph;
  const bool is_last =
      site.subgraph == outermost && segment.end() == instance().file->model.subgraphs[outermost].ops.size();
  if (visitor()) {
    show(site, segment, find);
    if (is_last) return segment.infer(find).writes;
  }
  if (!segment.is_loaded()) load(segment);
  CompiledSegment::Call call =
      segment.submit(find, faults_, is_last && leaves_outputs_ ? instance().device.get() : nullptr);
  for (FaultFlags::Flag& flag : call.faults) faults_.add(std::move(flag));
  return std::move(call.writes);
}

void Execution::note_host_step(const Frame& frame, size_t op, const char* task) {
  if (visitor()) visitor()({frame.index, op, op + 1, nullptr, task});
}

std::vector<HostTensor> Execution::fetch(const std::vector<Value>& values) {
  for (const Value& value : values) value.prefetch();
  faults_.check();
  faults_.clear();
  std::vector<HostTensor> tensors;
  tensors.reserve(values.size());
  for (const Value& value : values) tensors.push_back({value.operand.type, value.operand.shape, value.fetch()});
  return tensors;
}

Bytes Execution::read_selector(const Value& selector) { return fetch({selector})[0].bytes; }

bool Execution::iterate(const model::Op& loop, std::vector<Value>& carried) {
  if (++iterations_ > kMaxLoopIterations) reject("the run's loops pass the limit of {} iterations", kMaxLoopIterations);
  // The host reads no condition of a counted loop, so nothing else would bound the queue.
  if (iterations_ % kIterationsBetweenWaits == 0) instance().device->wait();
  carried = call(loop.options.body_subgraph, std::move(carried));
  return true;
}

std::vector<Value> Execution::take_host_op(const Frame& frame, const model::Op& op) {
  std::vector<Value> results;
  for (HostTensor& result : host::run({frame.subgraph, op, fetch(values_of(frame, op.inputs))}))
    results.push_back(host_value(std::move(result)));
  return results;
}

// The op is lowered alone, so that the segments around it depend only on the shapes that its arguments lead to.
void Execution::take_op_with_arguments(Frame& frame, size_t op) {
  const Site site = {frame.index, op, true};
  std::map<Key, Value> known;  // Computed values, fetched and made constants.
  const auto make_known = [&](Key key) {
    const Value* value = find(frame, key);
    if (value == nullptr || value->operand.constant || known.contains(key)) return;
    const HostTensor tensor = fetch({*value})[0];
    known[key] = {{tensor.type, tensor.shape, tensor.bytes}};
  };
  const CompiledSegment::Find find_known = [&](Key key) {
    return known.contains(key) ? &known[key] : find(frame, key);
  };
  const auto take = [&](CompiledSegment& segment) {
    std::vector<Value> writes = take_segment(site, segment, find_known);
    for (Value& write : writes) write = write.as_computed();
    store(frame, segment, std::move(writes));
  };
  for (const Key key : segments().arguments_at(site)) make_known(key);

  const std::list<CompiledSegment>& compiled = segments().at(site);
  const auto fits = [&](const CompiledSegment& segment) { return segment.fits(find_known); };
  if (compiled.size() >= kMaxCompiledArguments && std::ranges::none_of(compiled, fits)) {
    note_host_step(frame, op, "computes it, as its arguments keep changing");
    for (const int input : frame.subgraph.ops[op].inputs) {
      if (input != model::kAbsent) make_known(instance().outline.key_of(frame.index, input));
    }
    CompiledSegment folded = segments().lower(site, find_known);
    return take(folded);
  }
  note_host_step(frame, op, "reads its arguments");
  CompiledSegment* segment = nullptr;
  while (segment == nullptr) {
    try {
      segment = &segments().find_or_lower(site, find_known);
    } catch (const lowering::NeedsValue& needed) {
      ensure(segments().arguments_at(site).insert(needed.key).second,
             "a rule asks again for a value that it was given");
      make_known(needed.key);
    }
  }
  take(*segment);
}

}  // namespace litefuse

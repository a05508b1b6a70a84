#include "runtime/engine.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/text.h"
#include "graph/build/batch.h"
#include "graph/infer.h"
#include "runtime/control_flow/stepper.h"

namespace litefuse {
namespace {

// Each holds its own weights and arena on the device.
constexpr size_t kKeptPlans = 8;

bool same_shapes(const std::vector<IoTensor>& a, const std::vector<IoTensor>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const IoTensor& x, const IoTensor& y) { return x.shape == y.shape; });
}

const IoTensor& port_at(const std::vector<IoTensor>& ports, size_t index, const char* role) {
  if (index >= ports.size()) reject("there is no {} {}: the model has {}", role, index, ports.size());
  return ports[index];
}

std::optional<size_t> place_of(const std::vector<IoTensor>& ports, int tensor) {
  const auto found = std::ranges::find(ports, tensor, &IoTensor::tensor);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

void check_size(const IoTensor& port, size_t bytes, const char* role) {
  if (bytes == port.bytes()) return;
  reject("{} \"{}\" is {} {}, which takes {} bytes, but the array has {}", role, port.key, name(port.type),
         to_string(port.shape), port.bytes(), bytes);
}

void carry_inputs(const Plan& from, const Plan& to) {
  for (size_t i = 0; i < to.inputs.size(); ++i) {
    std::vector<std::byte> value(to.inputs[i].bytes());
    if (from.inputs[i].shape == to.inputs[i].shape) from.runner->read_input(i, value);
    to.runner->write_input(i, value);
  }
}

}  // namespace

Engine::Engine(std::shared_ptr<const ModelFile> file, const Settings& settings)
    : Engine(std::move(file), settings, choose_device(settings.backend, settings.device)) {}

Engine::Engine(std::shared_ptr<const ModelFile> file, Settings settings, FoundDevice device)
    : Engine(std::make_shared<Instance>(std::move(file), std::move(settings), std::move(device)), 0) {}

Engine::Engine(std::shared_ptr<Instance> instance, int subgraph) : instance_(std::move(instance)), subgraph_(subgraph) {
  const int64_t batch = settings().batch;
  file().blaming_file([&] {
    std::tie(inputs_, outputs_) =
        subgraph == 0 ? IoTensors{file().inputs, file().outputs} : checked_ports(file(), subgraph);
    if (batch > 1 && instance_->outline.changes_state(subgraph))
      reject("it keeps state from one run to the next, so it cannot take a batch of {}", batch);
    for (IoTensor& port : inputs_) check_shape(port.shape = batched_shape(port.shape, batch));
  });
  // A file's output shapes may be stale, so only lowering can refuse one.
  for (IoTensor& port : outputs_) port.shape = batched_shape(port.shape, batch);
}

Engine::~Engine() {
  if (!instance_ || !instance_->device || !(device().is_forked() || is_exiting())) return;
  abandon(std::make_shared<std::list<Plan>>(std::move(plans_)));
  abandon(std::move(instance_));
}

void Engine::resize_input(size_t index, const Shape& shape) {
  const IoTensor& port = port_at(inputs_, index, "input");
  try {
    check_shape(shape);
    if (settings().batch > 1 && (shape.empty() || shape[0] != settings().batch)) {
      reject("its leading extent must be the batch, {}", settings().batch);
    }
  } catch (const InputError& error) {
    reject("cannot resize input \"{}\" to {}: {}", port.key, to_string(shape), error.what());
  }
  if (shape == port.shape) return;
  inputs_[index].shape = shape;
  prepared_ = false;
  resized_ = true;
}

void Engine::resize_inputs(const std::vector<Shape>& shapes) {
  if (shapes.size() != inputs_.size())
    reject("the model has {} inputs, but {} shapes were given", inputs_.size(), shapes.size());
  auto before = std::tuple(inputs_, prepared_, resized_);
  try {
    for (size_t i = 0; i < shapes.size(); ++i) resize_input(i, shapes[i]);
    prepare();
  } catch (const std::exception&) {
    // The plan in use is still the first.
    std::tie(inputs_, prepared_, resized_) = std::move(before);
    throw;
  }
}

const model::Tensor& Engine::tensor_at(int tensor) const {
  if (tensor < 0 || tensor >= std::ssize(subgraph().tensors))
    reject("there is no tensor {}: the model has {}", tensor, subgraph().tensors.size());
  return subgraph().tensors[tensor];
}

void Engine::keep_tensors(std::vector<int> tensors) {
  std::vector<bool> is_wanted(subgraph().tensors.size());
  for (const int tensor : tensors) {
    const model::Tensor& declared = tensor_at(tensor);
    is_wanted[tensor] = declared.type && !declared.is_variable;
  }
  for (const int output : subgraph().outputs) is_wanted[output] = false;
  tensors.clear();
  for (const model::Op& op : subgraph().ops) {
    for (const int output : op.outputs) {
      if (is_wanted[output]) tensors.push_back(output);
    }
  }
  std::ranges::sort(tensors);
  if (tensors == kept_) return;
  kept_ = std::move(tensors);
  kept_changed_ = true;
  prepared_ = false;
}

void Engine::keep_all_tensors() {
  std::vector<int> all(subgraph().tensors.size());
  std::iota(all.begin(), all.end(), 0);
  keep_tensors(std::move(all));
}

Precision Engine::precision() const {
  if (target() == nullptr) return Precision::kF32;
  const Precision wanted = settings().compile.precision;
  return wanted == Precision::kF16 && !target()->half_arithmetic ? Precision::kF32F16 : wanted;
}

LowerOptions Engine::lower_options() const {
  LowerOptions options{.subgraph = subgraph_, .batch = settings().batch, .kept = kept_};
  for (const IoTensor& port : inputs_) {
    Shape& item = options.input_shapes.emplace_back(port.shape);
    if (options.batch == 1) continue;
    const Shape& declared = subgraph().tensors[port.tensor].shape;
    item[0] = 1;
    if (declared.empty() || declared[0] != 1) item.erase(item.begin());
  }
  return options;
}

Plan Engine::load_plan() {
  try {
    return make_plan(*instance_, lower_options(), inputs_, outputs_);
  } catch (const RunError&) {
    // The plans for earlier shapes may hold the memory that this one lacks.
    if (plans_.size() < 2) throw;
    plans_.erase(std::next(plans_.begin()), plans_.end());
    return make_plan(*instance_, lower_options(), inputs_, outputs_);
  }
}

void Engine::prepare() {
  if (prepared_) return;
  device().check_process();
  const auto fits = [&](const Plan& plan) { return !kept_changed_ && same_shapes(plan.inputs, inputs_); };
  auto wanted = std::ranges::find_if(plans_, fits);
  if (wanted == plans_.end()) wanted = plans_.insert(plans_.end(), load_plan());
  if (wanted != plans_.begin()) carry_inputs(plans_.front(), *wanted);
  if (resized_) instance_->state.reset_variable_tensors(instance_->outline, subgraph_);
  if (wanted != plans_.begin()) {
    plans_.splice(plans_.begin(), plans_, wanted);
    has_run_ = false;
  }
  while (plans_.size() > (kept_changed_ ? 1 : kKeptPlans)) plans_.pop_back();
  outputs_ = wanted->outputs;
  resized_ = kept_changed_ = false;
  prepared_ = true;
}

const Plan& Engine::plan() const {
  device().check_process();
  if (!prepared_) fail("the model is not ready for its present input shapes");
  return plans_.front();
}

void Engine::write_input(size_t index, std::span<const std::byte> bytes) {
  check_size(port_at(inputs_, index, "input"), bytes.size(), "input");
  plan().runner->write_input(index, bytes);
}

void Engine::read_input(size_t index, std::span<std::byte> bytes) {
  check_size(port_at(inputs_, index, "input"), bytes.size(), "input");
  plan().runner->read_input(index, bytes);
}

void Engine::run() {
  has_run_ = false;
  plan().runner->run();
  finish_run();
}

void Engine::start() {
  if (!plan().faults.empty()) return run();
  has_run_ = false;
  plan().runner->start();
  finish_run();
}

void Engine::finish_run() {
  Plan& plan = plans_.front();
  if (!plan.has_fixed_shapes) {
    size_t next = 0;
    for (std::vector<IoTensor>* ports : {&plan.outputs, &plan.kept}) {
      for (IoTensor& port : *ports) port.shape = *plan.runner->output_shape(next++);
    }
    outputs_ = plan.outputs;
  }
  size_t output = outputs_.size() + plan.kept.size();
  for (Fault& fault : plan.faults) {
    plan.runner->read_output(output++, std::as_writable_bytes(std::span(fault.flags)));
    if (std::ranges::max(fault.flags) != 0) fail("{}", printable(fault.message));
  }
  has_run_ = true;
}

void Engine::read_output(size_t index, std::span<std::byte> bytes) {
  check_size(port_at(outputs_, index, "output"), bytes.size(), "output");
  if (!has_run_) reject("output \"{}\" has no value until the model has run", outputs_[index].key);
  plan().runner->read_output(index, bytes);
}

HostTensor Engine::read_tensor(int tensor) {
  device().check_process();
  const model::Tensor& declared = tensor_at(tensor);
  if (const lowering::Key key = instance_->outline.key_of(subgraph_, tensor); lowering::is_variable(key)) {
    const Value& value = instance_->state.variables.at(key);
    return {value.operand.type, value.operand.shape, value.fetch()};
  }
  if (declared.constant && declared.type && !place_of(outputs_, tensor))
    return {*declared.type, declared.shape, *declared.constant};
  if (const auto found = plan().kept_constants.find(tensor); found != plan().kept_constants.end())
    return {found->second.type, found->second.shape, found->second.constant.value_or(Bytes())};

  const auto read = [&](const IoTensor& port, void (Runner::*reader)(size_t, std::span<std::byte>), size_t index) {
    std::vector<std::byte> bytes(port.bytes());
    (*plan().runner.*reader)(index, bytes);
    return HostTensor{port.type, port.shape, Bytes::of(std::move(bytes))};
  };
  if (const auto input = place_of(inputs_, tensor)) return read(inputs_[*input], &Runner::read_input, *input);
  const std::optional<size_t> output = place_of(outputs_, tensor);
  const std::optional<size_t> kept = place_of(plan().kept, tensor);
  if (!output && !kept) reject("tensor {} (\"{}\") is not kept, so it has no value to read", tensor, declared.name);
  if (!has_run_) reject("tensor {} (\"{}\") has no value until the model has run", tensor, declared.name);
  if (output) return read(outputs_[*output], &Runner::read_output, *output);
  return read(plan().kept[*kept], &Runner::read_output, outputs_.size() + *kept);
}

void Engine::write_variable(int tensor, std::span<const std::byte> bytes) {
  device().check_process();
  const model::Tensor& declared = tensor_at(tensor);
  const lowering::Key key = instance_->outline.key_of(subgraph_, tensor);
  if (!lowering::is_variable(key)) reject("tensor {} (\"{}\") is no variable tensor", tensor, declared.name);
  Value& value = instance_->state.variables.at(key);
  check_size({tensor, declared.name, value.operand.type, declared.shape}, bytes.size(), "variable");
  value = host_value({value.operand.type, declared.shape, Bytes::of(std::vector(bytes.begin(), bytes.end()))});
}

std::optional<Shape> Engine::tensor_shape(int tensor) const {
  if (const auto input = place_of(inputs_, tensor)) return inputs_[*input].shape;
  if (const auto output = place_of(outputs_, tensor)) return outputs_[*output].shape;
  if (!prepared_) return std::nullopt;
  if (const auto kept = place_of(plan().kept, tensor)) return plan().kept[*kept].shape;
  const auto found = plan().shapes.find(tensor);
  if (found == plan().shapes.end()) return std::nullopt;
  return plan().kept_constants.contains(tensor) ? found->second : batched_shape(found->second, settings().batch);
}

void Engine::reset_state() {
  device().check_process();
  instance_->state = {};
  reset_all_variables();
}

std::optional<WholeGraph> Engine::lower_if_whole() const {
  return file().blaming_file([&] { return lower_whole(instance_->outline, lower_options()); });
}

std::vector<IoTensor> Engine::dry_run(const StepVisitor& visit) const {
  std::vector<IoTensor> outputs = outputs_;
  if (const std::optional<WholeGraph> whole = lower_if_whole()) {
    visit({subgraph_, 0, subgraph().ops.size(), &whole->graph});
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].shape = whole->graph.shape(whole->graph.outputs[i]);
    return outputs;
  }
  const std::vector<Value> results = file().blaming_file([&] {
    return Stepper(*instance_, subgraph_, kept_, visit)
        .dry_run(stand_ins(*instance_, lower_options()), instance_->state, false);
  });
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i].shape = batched_shape(results[i].operand.shape, settings().batch);
  return outputs;
}

void Engine::trace(std::span<const Bytes> inputs, const StepVisitor& visit) const {
  for (size_t i = 0; i < inputs_.size(); ++i) check_size(inputs_[i], i < inputs.size() ? inputs[i].size() : 0, "input");
  if (const std::optional<WholeGraph> whole = lower_if_whole())
    return visit({subgraph_, 0, subgraph().ops.size(), &whole->graph, "", {inputs.begin(), inputs.end()}});
  std::vector<Value> values = stand_ins(*instance_, lower_options());
  for (size_t i = 0; i < values.size(); ++i) {
    const std::span<const std::byte> item = inputs[i].as<std::byte>().first(values[i].operand.bytes());
    values[i].on_host = Bytes::of(std::vector(item.begin(), item.end()));
  }
  State state = instance_->state;
  Stepper(*instance_, subgraph_, kept_, visit).run(std::move(values), state, false);
}

Graph Engine::lower_graph() const {
  return file().blaming_file([&] { return lower(file().model, lower_options()); });
}

Program Engine::compile_graph(Graph graph, const Target& target) const {
  return file().blaming_file([&] { return compile(std::move(graph), target, settings().compile); });
}

Device& Engine::opened_device() const {
  if (!instance_->device) reject("the {} back end has no kernels; name another", kReferenceBackend);
  device().check_process();
  return *instance_->device;
}

Chooser Engine::make_chooser(Graph graph) const {
  Device& device = opened_device();
  return file().blaming_file([&] { return Chooser(std::move(graph), device, settings()); });
}

}  // namespace litefuse

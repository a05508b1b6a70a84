#include "runtime/engine.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/text.h"
#include "graph/build/batch.h"
#include "graph/infer.h"
#include "runtime/control_flow/dry_run.h"
#include "runtime/control_flow/execution.h"

namespace litefuse {
namespace {

const IoTensor& tensor_in(const std::vector<IoTensor>& tensors, size_t index, const char* role) {
  if (index >= tensors.size()) reject("there is no {} {}: the model has {}", role, index, tensors.size());
  return tensors[index];
}

std::optional<size_t> index_of(const std::vector<IoTensor>& tensors, int tensor) {
  const auto found = std::ranges::find(tensors, tensor, &IoTensor::tensor);
  return found == tensors.end() ? std::nullopt : std::optional<size_t>(found - tensors.begin());
}

void check_size(const IoTensor& io, size_t bytes, const char* role) {
  if (bytes == io.bytes()) return;
  reject("{} \"{}\" is {} {}, which takes {} bytes, but the array has {}", role, io.key, name(io.type),
         to_string(io.shape), io.bytes(), bytes);
}

}  // namespace

Engine::Engine(std::shared_ptr<const ModelFile> file, const Settings& settings)
    : Engine(std::move(file), settings, choose_device(settings.backend, settings.device)) {}

Engine::Engine(std::shared_ptr<const ModelFile> file, Settings settings, FoundDevice device)
    : Engine(std::move(file), std::move(settings), std::make_shared<OpenDevice>(std::move(device))) {}

Engine::Engine(std::shared_ptr<const ModelFile> file, Settings settings, std::shared_ptr<OpenDevice> device)
    : Engine(std::make_shared<Instance>(std::move(file), std::move(settings), std::move(device)), 0) {}

Engine::Engine(std::shared_ptr<Instance> instance, int subgraph) : instance_(std::move(instance)), subgraph_(subgraph) {
  const int64_t batch = settings().batch;
  file().blaming_file([&] {
    std::tie(inputs_, outputs_) =
        subgraph == 0 ? IoTensors{file().inputs, file().outputs} : checked_ports(file(), subgraph);
    if (batch > 1 && instance_->outline.changes_state(subgraph))
      reject("it keeps state from one run to the next, so it cannot take a batch of {}", batch);
    for (IoTensor& io : inputs_) check_shape(io.shape = batched_shape(io.shape, batch));
  });
  // A file's output shapes may be stale, so only lowering can refuse one.
  for (IoTensor& io : outputs_) io.shape = batched_shape(io.shape, batch);
  bindings_.inputs.resize(inputs_.size());
  bindings_.outputs.resize(outputs_.size());
}

Engine::~Engine() {
  if (!instance_ || !instance_->device->has_lost_driver()) return;
  abandon(std::make_shared<PlanCache>(std::move(plans_)));
  abandon(std::move(instance_));
}

Shape Engine::input_signature(size_t index) const {
  const model::Tensor& declared = subgraph().tensors[tensor_in(inputs_, index, "input").tensor];
  Shape signature =
      declared.shape_signature.size() == declared.shape.size() ? declared.shape_signature : declared.shape;
  if (settings().batch == 1) return signature;
  if (batched_shape(declared.shape, settings().batch).size() == signature.size()) signature.erase(signature.begin());
  signature.insert(signature.begin(), settings().batch);
  return signature;
}

void Engine::resize_input(size_t index, const Shape& shape) {
  const IoTensor& io = tensor_in(inputs_, index, "input");
  try {
    check_shape(shape);
    if (settings().batch > 1 && (shape.empty() || shape[0] != settings().batch)) {
      reject("its leading extent must be the batch, {}", settings().batch);
    }
  } catch (const InputError& error) {
    reject("cannot resize input \"{}\" to {}: {}", io.key, to_string(shape), error.what());
  }
  if (shape == io.shape) return;
  if (tensor_at(io.tensor).is_variable) resize_variable(io.tensor, shape);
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
  plans_.invalidate();
  prepared_ = false;
}

void Engine::keep_all_tensors() {
  std::vector<int> all(subgraph().tensors.size());
  std::iota(all.begin(), all.end(), 0);
  keep_tensors(std::move(all));
}

bool Engine::is_kept(int tensor) const { return std::ranges::binary_search(kept_, tensor); }

const Target* Engine::target() const {
  const Device* opened = instance_->device->device();
  return opened != nullptr ? &opened->target() : nullptr;
}

LowerOptions Engine::lower_options() const {
  LowerOptions options{.subgraph = subgraph_, .batch = settings().batch, .kept = kept_};
  for (const IoTensor& io : inputs_) {
    Shape& item = options.input_shapes.emplace_back(io.shape);
    if (options.batch == 1) continue;
    const Shape& declared = subgraph().tensors[io.tensor].shape;
    item[0] = 1;
    if (declared.empty() || declared[0] != 1) item.erase(item.begin());
  }
  return options;
}

void Engine::prepare() {
  if (prepared_) return;
  device().check_process();
  if (target() == nullptr) check_reference_storage(settings());
  if (plans_.choose(*instance_, lower_options(), inputs_, outputs_)) has_run_ = false;
  if (resized_) instance_->state.reset_variable_tensors(instance_->outline, subgraph_);
  outputs_ = plans_.current().outputs();
  resized_ = false;
  prepared_ = true;
}

void Engine::check_prepared() const {
  device().check_process();
  if (!prepared_) fail("the model is not ready for its present input shapes");
}

const Plan& Engine::plan() const {
  check_prepared();
  return plans_.current();
}

void Engine::write_input(size_t index, std::span<const std::byte> bytes) {
  check_size(tensor_in(inputs_, index, "input"), bytes.size(), "input");
  if (tensor_at(inputs_[index].tensor).is_variable) return write_variable(inputs_[index].tensor, bytes);
  if (bindings_.inputs[index]) return bindings_.inputs[index]->write(bytes);
  plan().input_buffer(index).write(bytes);
}

void Engine::read_input(size_t index, std::span<std::byte> bytes) {
  check_size(tensor_in(inputs_, index, "input"), bytes.size(), "input");
  if (tensor_at(inputs_[index].tensor).is_variable)
    return instance_->state.variables.at(variable_key(inputs_[index].tensor)).fetch_into(bytes);
  if (bindings_.inputs[index]) return bindings_.inputs[index]->read(bytes);
  plan().input_buffer(index).read(bytes);
}

void Engine::run(RunMode mode) {
  check_prepared();
  has_run_ = false;
  plans_.note_run(*instance_);
  plans_.current().run(bindings_, mode);
  if (!plans_.current().has_fixed_shapes()) outputs_ = plans_.current().outputs();
  if (mode == RunMode::kFetch) wait();
  has_run_ = true;
}

void Engine::wait() {
  device().check_process();
  for (const std::shared_ptr<CallerBuffer>& output : bindings_.outputs) {
    if (output) output->download();
  }
  instance_->device->wait();
}

const Value& Engine::output_value(size_t index) const {
  const IoTensor& output = tensor_in(outputs_, index, "output");
  if (!has_run_) reject("output \"{}\" has no value until the model has run", output.key);
  return plan().results()[index];
}

void Engine::read_output(size_t index, std::span<std::byte> bytes) {
  check_size(tensor_in(outputs_, index, "output"), bytes.size(), "output");
  const Value& value = output_value(index);
  if (bindings_.outputs[index]) return bindings_.outputs[index]->read(bytes);
  value.fetch_into(bytes);
}

std::shared_ptr<std::byte> Engine::take_output(size_t index) {
  const Value& value = output_value(index);
  if (bindings_.outputs[index] || !value.on_device) return nullptr;
  return value.on_device->buffer->take(value.operand.bytes());
}

void Engine::check_bindable(const CallerBuffer* buffer) const {
  if (buffer != nullptr && buffer->device() != instance_->device)
    reject("the buffer belongs to another device context than the session");
}

void Engine::bind_input(size_t index, std::shared_ptr<CallerBuffer> buffer) {
  if (const IoTensor& io = tensor_in(inputs_, index, "input"); buffer && tensor_at(io.tensor).is_variable)
    reject("input \"{}\" is a variable tensor, which cannot be bound to a buffer", io.key);
  check_bindable(buffer.get());
  if (bindings_.inputs[index] == buffer) return;
  bindings_.inputs[index] = std::move(buffer);
  ++bindings_.version;
}

void Engine::bind_output(size_t index, std::shared_ptr<CallerBuffer> buffer) {
  const IoTensor& output = tensor_in(outputs_, index, "output");
  check_bindable(buffer.get());
  if (bindings_.outputs[index] == buffer) return;
  if (buffer && std::ranges::find(bindings_.outputs, buffer) != bindings_.outputs.end())
    reject("the buffer for output \"{}\" is bound to another output already", output.key);
  bindings_.outputs[index] = std::move(buffer);
  ++bindings_.version;
  has_run_ = false;
}

bool Engine::has_bindings() const {
  const auto is_bound = [](const std::shared_ptr<CallerBuffer>& buffer) { return buffer != nullptr; };
  return std::ranges::any_of(bindings_.inputs, is_bound) || std::ranges::any_of(bindings_.outputs, is_bound);
}

HostTensor Engine::read_tensor(int tensor) {
  device().check_process();
  const model::Tensor& declared = tensor_at(tensor);
  if (const lowering::Key key = instance_->outline.key_of(subgraph_, tensor); lowering::is_variable(key)) {
    const Value& value = instance_->state.variables.at(key);
    return {value.operand.type, value.operand.shape, value.fetch()};
  }
  if (declared.constant && declared.type && !index_of(outputs_, tensor))
    return {*declared.type, declared.shape, *declared.constant};

  if (const std::optional<size_t> input = index_of(inputs_, tensor)) {
    std::vector<std::byte> bytes(inputs_[*input].bytes());
    read_input(*input, bytes);
    return {inputs_[*input].type, inputs_[*input].shape, Bytes::of(std::move(bytes))};
  }
  const std::optional<size_t> output = index_of(outputs_, tensor);
  if (!output && !is_kept(tensor))
    reject("tensor {} (\"{}\") is not kept, so it has no value to read", tensor, declared.name);
  const Value& value = output ? plan().results()[*output] : kept_value(tensor);
  if (!has_run_ && !value.operand.constant)
    reject("tensor {} (\"{}\") has no value until the model has run", tensor, declared.name);
  if (!output || !has_run_) return {value.operand.type, value.operand.shape, value.fetch()};
  std::vector<std::byte> bytes(value.operand.bytes());
  read_output(*output, bytes);
  return {value.operand.type, value.operand.shape, Bytes::of(std::move(bytes))};
}

const Value& Engine::kept_value(int tensor) const {
  return plan().results()[outputs_.size() + (std::ranges::lower_bound(kept_, tensor) - kept_.begin())];
}

lowering::Key Engine::variable_key(int tensor) const {
  const model::Tensor& declared = tensor_at(tensor);
  if (!declared.is_variable) reject("tensor {} (\"{}\") is no variable tensor", tensor, declared.name);
  return instance_->outline.key_of(subgraph_, tensor);
}

void Engine::write_variable(int tensor, std::span<const std::byte> bytes) {
  device().check_process();
  Value& value = instance_->state.variables.at(variable_key(tensor));
  const IoTensor variable{tensor, tensor_at(tensor).name, value.operand.type, value.operand.shape};
  check_size(variable, bytes.size(), "variable");
  value = host_value({variable.type, variable.shape, Bytes::of(std::vector(bytes.begin(), bytes.end()))});
}

void Engine::resize_variable(int tensor, const Shape& shape) {
  device().check_process();
  const lowering::Key key = variable_key(tensor);
  check_shape(shape);
  if (shape == instance_->state.variables.at(key).operand.shape) return;
  check_host_size(shape);
  instance_->state.reset_variable_tensor(key, tensor_at(tensor), shape);
  plans_.invalidate();
  resized_ = true;
  prepared_ = false;
}

std::optional<Shape> Engine::tensor_shape(int tensor) const {
  if (tensor_at(tensor).is_variable) return instance_->state.variables.at(variable_key(tensor)).operand.shape;
  if (const auto input = index_of(inputs_, tensor)) return inputs_[*input].shape;
  if (const auto output = index_of(outputs_, tensor)) return outputs_[*output].shape;
  if (!prepared_) return std::nullopt;
  if (is_kept(tensor)) return kept_value(tensor).operand.shape;
  const auto found = plan().shapes().find(tensor);
  if (found == plan().shapes().end()) return std::nullopt;
  return batched_shape(found->second, settings().batch);
}

void Engine::reset_state() {
  device().check_process();
  instance_->state.initialized.clear();
  // The other variable tensors stay, for their shapes.
  std::erase_if(instance_->state.variables, [&](const auto& entry) {
    const model::Tensor* tensor = instance_->outline.variables().at(entry.first).tensor;
    return tensor == nullptr || tensor->survives_resets;
  });
  reset_all_variables();
}

std::vector<IoTensor> Engine::dry_run(const StepVisitor& visit) const {
  return file().blaming_file([&] {
    SegmentCache segments(*instance_, lower_options());
    const std::vector<Value> results = DryRun(segments, visit).infer();
    std::vector<IoTensor> outputs = outputs_;
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].shape = batched_shape(results[i].operand.shape, segments.walks());
    return outputs;
  });
}

void Engine::trace(std::span<const Bytes> inputs, const StepVisitor& visit) const {
  for (size_t i = 0; i < inputs_.size(); ++i) check_size(inputs_[i], i < inputs.size() ? inputs[i].size() : 0, "input");
  device().check_process();
  SegmentCache segments = file().blaming_file([&] { return SegmentCache(*instance_, lower_options()); });
  std::vector<Value> values = segments.input_placeholders();
  for (size_t i = 0; i < values.size(); ++i) {
    const std::span<const std::byte> item = inputs[i].as<std::byte>().first(values[i].operand.bytes());
    values[i].on_host = Bytes::of(std::vector(item.begin(), item.end()));
  }
  FaultFlags faults;
  Execution(segments, faults, visit).run(std::move(values));
  faults.check();
}

Graph Engine::lower_graph() const {
  return file().blaming_file([&] { return lower(file().model, lower_options()); });
}

Program Engine::compile_graph(Graph graph, const Target& target) const {
  return file().blaming_file([&] { return compile(std::move(graph), target, settings().compile); });
}

Device& Engine::opened_device() const {
  if (target() == nullptr) reject("the {} back end has no kernels; name another", kReferenceBackend);
  device().check_process();
  return *instance_->device->device();
}

Chooser Engine::make_chooser(Graph graph) const {
  Device& device = opened_device();
  return file().blaming_file([&] { return Chooser(std::move(graph), device, settings()); });
}

}  // namespace litefuse

#include "runtime/engine.h"

#include <algorithm>

#include "base/text.h"
#include "graph/infer.h"
#include "lower/lower.h"
#include "runtime/executable.h"

namespace litefuse {
namespace {

// Each holds its own weights and arena on the device.
constexpr size_t kKeptPlans = 8;

std::vector<Port> with_batch(std::vector<Port> ports, int64_t batch) {
  if (batch == 1) return ports;
  for (Port& port : ports) {
    if (port.shape.empty() || port.shape[0] != 1) {
      reject("a batch of {} needs inputs whose shapes start with 1, but \"{}\" is {}", batch, port.key,
             to_string(port.shape));
    }
    port.shape[0] = batch;
    check_shape(port.shape);
  }
  return ports;
}

bool same_shapes(const std::vector<Port>& a, const std::vector<Port>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Port& x, const Port& y) { return x.shape == y.shape; });
}

const Port& port_at(const std::vector<Port>& ports, size_t index, const char* role) {
  if (index >= ports.size()) reject("there is no {} {}: the model has {}", role, index, ports.size());
  return ports[index];
}

void check_size(const std::vector<Port>& ports, size_t index, size_t bytes, const char* role) {
  const Port& port = port_at(ports, index, role);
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
    : file_(std::move(file)),
      settings_(std::move(settings)),
      found_(std::move(device)),
      device_(found_.open ? found_.open() : nullptr) {
  inputs_ = file_->blaming_file([&] { return with_batch(file_->inputs, settings_.batch); });
  outputs_ = file_->outputs;
  // A file's output shapes may be stale, so only lowering can refuse one.
  for (Port& port : outputs_) {
    if (!port.shape.empty() && port.shape[0] == 1) port.shape[0] = settings_.batch;
  }
}

void Engine::resize_input(size_t index, const Shape& shape) {
  const Port& port = port_at(inputs_, index, "input");
  try {
    check_shape(shape);
    if (settings_.batch > 1 && (shape.empty() || shape[0] != settings_.batch)) {
      reject("its leading extent must be the batch, {}", settings_.batch);
    }
  } catch (const InputError& error) {
    reject("cannot resize input \"{}\" to {}: {}", port.key, to_string(shape), error.what());
  }
  if (shape != port.shape) prepared_ = false;
  inputs_[index].shape = shape;
}

Precision Engine::precision() const {
  if (!device_) return Precision::kF32;
  const Precision wanted = settings_.compile.precision;
  return wanted == Precision::kF16 && !device_->target().half_arithmetic ? Precision::kF32F16 : wanted;
}

Graph Engine::lower_graph() const {
  LowerOptions options;
  options.batch = settings_.batch;
  for (const Port& port : inputs_) {
    options.input_shapes.push_back(port.shape);
    if (settings_.batch > 1) options.input_shapes.back()[0] = 1;
  }
  return file_->blaming_file([&] { return lower(file_->model, options); });
}

Program Engine::compile_graph(Graph graph, const Target& target) const {
  return file_->blaming_file([&] { return compile(std::move(graph), target, settings_.compile); });
}

Device& Engine::opened_device() const {
  if (!device_) reject("the {} back end has no kernels; name another", kReferenceBackend);
  return *device_;
}

Chooser Engine::make_chooser(Graph graph) const {
  Device& device = opened_device();
  return file_->blaming_file([&] { return Chooser(std::move(graph), device, settings_); });
}

Plan Engine::make_plan() const {
  Graph graph = lower_graph();
  Plan plan{inputs_, outputs_};
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    const Tensor& tensor = graph.tensors[graph.outputs.at(i)];
    ensure(tensor.type == plan.outputs[i].type, "lowering changed the type of an output");
    plan.outputs[i].shape = tensor.shape;
  }
  for (const std::string& message : graph.faults) {
    const TensorId flags = graph.outputs.at(plan.outputs.size() + plan.faults.size());
    plan.faults.push_back({message, std::vector<int32_t>(element_count(graph.shape(flags)))});
  }
  if (!device_) {
    check_reference_storage(settings_);
    plan.runner = make_reference_runner(std::move(graph));
    return plan;
  }
  Chooser chooser = make_chooser(std::move(graph));
  const Program program = file_->blaming_file([&] { return chooser.choose(); });
  plan.tuning = chooser.report();
  plan.kernels = program.dispatches.size();
  plan.arena_bytes = program.arena_bytes;
  plan.runner = std::make_unique<Executable>(*device_, program);
  return plan;
}

void Engine::prepare() {
  if (prepared_) return;
  auto wanted =
      std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) { return same_shapes(plan.inputs, inputs_); });
  if (wanted == plans_.end()) wanted = plans_.insert(plans_.end(), make_plan());
  if (wanted != plans_.begin()) {
    carry_inputs(plans_.front(), *wanted);
    plans_.splice(plans_.begin(), plans_, wanted);
    has_run_ = false;
  }
  if (plans_.size() > kKeptPlans) plans_.pop_back();
  outputs_ = wanted->outputs;
  prepared_ = true;
}

const Plan& Engine::plan() const {
  if (!prepared_) fail("the model is not ready for its present input shapes");
  return plans_.front();
}

void Engine::write_input(size_t index, std::span<const std::byte> bytes) {
  check_size(inputs_, index, bytes.size(), "input");
  plan().runner->write_input(index, bytes);
}

void Engine::read_input(size_t index, std::span<std::byte> bytes) {
  check_size(inputs_, index, bytes.size(), "input");
  plan().runner->read_input(index, bytes);
}

void Engine::run() {
  has_run_ = false;
  plan().runner->run();
  size_t output = outputs_.size();
  for (Fault& fault : plans_.front().faults) {
    plan().runner->read_output(output++, std::as_writable_bytes(std::span(fault.flags)));
    if (std::ranges::max(fault.flags) != 0) fail("{}", printable(fault.message));
  }
  has_run_ = true;
}

void Engine::start() {
  if (!plan().faults.empty()) return run();
  plan().runner->start();
  has_run_ = true;
}

void Engine::read_output(size_t index, std::span<std::byte> bytes) {
  check_size(outputs_, index, bytes.size(), "output");
  if (!has_run_) reject("output \"{}\" has no value until the model has run", outputs_[index].key);
  plan().runner->read_output(index, bytes);
}

}  // namespace litefuse

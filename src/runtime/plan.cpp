#include "runtime/plan.h"

#include "graph/build/batch.h"
#include "runtime/control_flow/step_runner.h"

namespace litefuse {
namespace {

void set_output(IoTensor& port, ElementType type, Shape shape) {
  if (type != port.type) reject("output \"{}\" is declared as {}, but is {}", port.key, name(port.type), name(type));
  port.shape = std::move(shape);
}

void load_whole(Instance& instance, WholeGraph whole, Plan& plan) {
  const Graph& graph = whole.graph;
  size_t next = 0;
  const auto next_output = [&]() -> const Tensor& { return graph.tensors[graph.outputs.at(next++)]; };
  for (IoTensor& port : plan.outputs) {
    const Tensor& tensor = next_output();
    set_output(port, tensor.type, tensor.shape);
  }
  for (const int index : whole.kept) {
    const Tensor& tensor = next_output();
    plan.kept.push_back({index, tensor.name, tensor.type, tensor.shape});
  }
  for (const std::string& message : graph.faults)
    plan.faults.push_back({message, std::vector<int32_t>(element_count(next_output().shape))});
  plan.kept_constants = std::move(whole.kept_constants);
  plan.shapes = std::move(whole.shapes);
  if (!instance.device) {
    plan.runner = make_reference_runner(std::move(whole.graph));
    return;
  }
  plan.runner = plan.add(graph, *instance.device, instance.settings).executable;
}

void load_steps(Instance& instance, const LowerOptions& options, Plan& plan) {
  auto stepper = std::make_unique<Stepper>(instance, options.subgraph, options.kept);
  const std::vector<Value> results = stepper->dry_run(stand_ins(instance, options), instance.state, true);
  size_t next = 0;
  for (IoTensor& port : plan.outputs) {
    const lowering::Operand& result = results.at(next++).operand;
    set_output(port, result.type, batched_shape(result.shape, options.batch));
  }
  for (const int index : options.kept) {
    const lowering::Operand& result = results.at(next++).operand;
    plan.kept.push_back({index, "", result.type, batched_shape(result.shape, options.batch)});
  }
  static_cast<Footprint&>(plan) = stepper->footprint();
  plan.shapes = stepper->shapes();
  plan.has_fixed_shapes = false;
  plan.runner = make_step_runner(instance, std::move(stepper), input_operands(instance.file->model, options));
}

}  // namespace

std::vector<Value> stand_ins(const Instance& instance, const LowerOptions& options) {
  std::vector<Value> values;
  for (lowering::Operand& operand : input_operands(instance.file->model, options))
    values.push_back({std::move(operand)});
  return values;
}

Plan make_plan(Instance& instance, const LowerOptions& options, std::vector<IoTensor> inputs,
               std::vector<IoTensor> outputs) {
  if (!instance.device) check_reference_storage(instance.settings);
  Plan plan;
  plan.inputs = std::move(inputs);
  plan.outputs = std::move(outputs);
  instance.file->blaming_file([&] {
    if (std::optional<WholeGraph> whole = lower_whole(instance.outline, options))
      return load_whole(instance, std::move(*whole), plan);
    load_steps(instance, options, plan);
  });
  return plan;
}

}  // namespace litefuse

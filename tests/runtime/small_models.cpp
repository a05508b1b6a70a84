#include "runtime/small_models.h"

namespace litefuse::test {
namespace {

int add_tensor(model::Subgraph& graph, ElementType type = ElementType::kF32, const Shape& shape = {1, 4}) {
  graph.tensors.push_back({.type = type, .type_name = std::string(name(type)), .shape = shape});
  return static_cast<int>(graph.tensors.size()) - 1;
}

template <typename T>
int add_constant(model::Subgraph& graph, ElementType type, const Shape& shape, std::vector<T> values) {
  const int tensor = add_tensor(graph, type, shape);
  graph.tensors[tensor].constant = Bytes::of(std::move(values));
  return tensor;
}

int add_number(model::Subgraph& graph, float value) {
  return add_constant<float>(graph, ElementType::kF32, {}, {value});
}

// Its result becomes the subgraph's output.
int add_op(model::Subgraph& graph, const char* name, std::vector<int> inputs, model::Options options = {}) {
  graph.outputs = {add_tensor(graph)};
  graph.ops.push_back({name, false, std::move(inputs), graph.outputs, std::move(options)});
  return graph.outputs[0];
}

int add_handle(model::Subgraph& graph) {
  const int handle = add_op(graph, "VAR_HANDLE", {}, {.shared_name = "total"});
  graph.tensors[handle] = {.type_name = "resource", .kind = model::Kind::kResource};
  return handle;
}

model::Subgraph with_input() {
  model::Subgraph graph;
  graph.inputs = {add_tensor(graph)};
  return graph;
}

model::Subgraph chain(int ops) {
  model::Subgraph graph = with_input();
  const int two = add_number(graph, 2);
  for (int i = 0, x = 0; i < ops; ++i) x = add_op(graph, "ADD", {x, two});
  return graph;
}

}  // namespace

std::shared_ptr<const ModelFile> chain_model(int ops) { return make_model_file({{chain(ops)}}, "chain"); }

std::shared_ptr<const ModelFile> total_model() {
  model::Subgraph adding = with_input();
  adding.ops.push_back({.name = "CALL_ONCE", .options = {.init_subgraph = 2}});
  const int handle = add_handle(adding);
  const int total = add_op(adding, "ADD", {0, add_op(adding, "READ_VARIABLE", {handle})});
  adding.ops.push_back({.name = "ASSIGN_VARIABLE", .inputs = {handle, total}});

  model::Subgraph scaling = with_input();
  add_op(scaling, "MUL", {0, add_op(scaling, "READ_VARIABLE", {add_handle(scaling)})});

  model::Subgraph start;
  const int zeros = add_constant(start, ElementType::kF32, {1, 4}, std::vector<float>(4));
  const int start_handle = add_handle(start);
  start.ops.push_back({.name = "ASSIGN_VARIABLE", .inputs = {start_handle, zeros}});
  start.outputs.clear();
  return make_model_file({{adding, scaling, start}}, "total");
}

std::shared_ptr<const ModelFile> variable_tensor_model() {
  model::Subgraph graph = with_input();
  const int variable = add_tensor(graph);
  graph.tensors[variable].is_variable = true;
  graph.ops.push_back({.name = "ADD", .inputs = {0, variable}, .outputs = {variable}});
  add_op(graph, "ABS", {variable});
  return make_model_file({{graph}}, "variable tensor");
}

std::shared_ptr<const ModelFile> loop_model() {
  model::Subgraph outer = with_input();
  add_op(outer, "WHILE", {0}, {.cond_subgraph = 1, .body_subgraph = 2});
  model::Subgraph condition = with_input();
  const int origin = add_constant<int32_t>(condition, ElementType::kI32, {2}, {0, 0});
  const int size = add_constant<int32_t>(condition, ElementType::kI32, {2}, {1, 1});
  const int first = add_op(condition, "SLICE", {0, origin, size});
  const int is_below = add_op(condition, "LESS", {first, add_number(condition, 10)});
  condition.tensors[is_below].type = ElementType::kBool;
  return make_model_file({{outer, condition, chain(1)}}, "loop");
}

float run_on(Engine& engine, float x) {
  engine.prepare();
  std::vector<float> values(element_count(engine.inputs()[0].shape), x);
  engine.write_input(0, std::as_bytes(std::span(values)));
  engine.run();
  engine.read_output(0, std::as_writable_bytes(std::span(values)));
  return values[0];
}

}  // namespace litefuse::test

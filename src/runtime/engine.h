#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/plan_cache.h"
#include "runtime/step.h"
#include "tuning/chooser.h"

namespace litefuse {

// What a public Session holds: one subgraph of a model on a device. One thread at a time may use it and its siblings.
// All shapes here include the batch.
class Engine {
 public:
  // For the main subgraph. Opens the device, and compiles nothing yet.
  Engine(std::shared_ptr<const ModelFile> file, const Settings& settings);
  Engine(std::shared_ptr<const ModelFile> file, Settings settings, FoundDevice device);
  Engine(std::shared_ptr<const ModelFile> file, Settings settings, std::shared_ptr<OpenDevice> device);
  Engine(Engine&&) = default;
  ~Engine();
  // For the subgraph of another signature, with the same device, settings and state.
  Engine sibling(int subgraph) const { return {instance_, subgraph}; }

  const ModelFile& file() const { return *instance_->file; }
  const std::shared_ptr<const ModelFile>& shared_file() const { return instance_->file; }
  int subgraph_index() const { return subgraph_; }
  const model::Subgraph& subgraph() const { return file().model.subgraphs[subgraph_]; }
  const FoundDevice& device() const { return instance_->device->found(); }
  const std::shared_ptr<OpenDevice>& open_device() const { return instance_->device; }
  Precision precision() const { return precision_in_use(settings(), instance_->device->device()); }
  const Settings& settings() const { return instance_->settings; }
  const std::vector<IoTensor>& inputs() const { return inputs_; }
  // Their shapes follow those of the inputs at `prepare`. Those that depend on data are right only after a run.
  const std::vector<IoTensor>& outputs() const { return outputs_; }
  // The shape that the file declares for an input, with the batch, and with -1 for each free extent.
  Shape input_signature(size_t index) const;

  void resize_input(size_t index, const Shape& shape);
  // Resizes every input and prepares. Shapes that fail leave the engine and the state as they were.
  void resize_inputs(const std::vector<Shape>& shapes);
  // Makes these tensors readable after a run, from the next `prepare` on. No kernel can then fuse them away.
  void keep_tensors(std::vector<int> tensors);
  void keep_all_tensors();
  bool is_kept(int tensor) const;
  // Readies the present input shapes. Inputs keep their values, but for those whose shape changed, which become zeros.
  // As in LiteRT, the subgraph's variable tensors are reset if an input was resized, even if it was then resized back.
  void prepare();
  bool is_prepared() const { return prepared_; }
  const Plan& plan() const;

  void write_input(size_t index, std::span<const std::byte> bytes);
  void read_input(size_t index, std::span<std::byte> bytes);
  // A run that fails leaves the state as it was.
  void run(RunMode mode = RunMode::kFetch);
  // Waits for a run that was queued, and updates the pinned buffers that it wrote.
  void wait();
  void read_output(size_t index, std::span<std::byte> bytes);
  // Null where that would take a copy on the host.
  std::shared_ptr<std::byte> take_output(size_t index);

  // Null gives the tensor back to the engine's own buffer. Bindings outlast a resize; each run checks their sizes.
  void bind_input(size_t index, std::shared_ptr<CallerBuffer> buffer);
  void bind_output(size_t index, std::shared_ptr<CallerBuffer> buffer);
  bool has_bindings() const;
  // Of the last run.
  const Value& output_value(size_t index) const;

  // By index in the subgraph. An input, an output, a constant, a variable tensor or a kept tensor can be read.
  HostTensor read_tensor(int tensor);
  void write_variable(int tensor, std::span<const std::byte> bytes);
  // Resets it. `prepare` must follow.
  void resize_variable(int tensor, const Shape& shape);
  // For the present input shapes. Nothing where the file's own is all that is known.
  std::optional<Shape> tensor_shape(int tensor) const;

  // Of all signatures. The first resets variable tensors, and the second resource variables too.
  void reset_all_variables() { instance_->reset_variable_tensors(); }
  void reset_state();

  // For diagnostics, with no need of `prepare` and no effect on the state. The first visits every step that a run may
  // take, and gives the outputs. The second visits those of a run on these inputs, or on their first item if a batch
  // goes item by item.
  std::vector<IoTensor> dry_run(const StepVisitor& visit) const;
  void trace(std::span<const Bytes> inputs, const StepVisitor& visit) const;
  const Instance& instance() const { return *instance_; }
  LowerOptions lower_options() const;
  // Throws an InputError unless the subgraph is one graph.
  Graph lower_graph() const;
  const Target* target() const;
  Program compile_graph(Graph graph, const Target& target) const;  // By the rules, for any target.
  // For the device, as the settings ask. Both throw an InputError for the reference.
  Chooser make_chooser(Graph graph) const;
  Device& opened_device() const;

 private:
  Engine(std::shared_ptr<Instance> instance, int subgraph);

  const model::Tensor& tensor_at(int tensor) const;
  lowering::Key variable_key(int tensor) const;
  const Value& kept_value(int tensor) const;
  void check_prepared() const;
  void check_bindable(const CallerBuffer* buffer) const;

  std::shared_ptr<Instance> instance_;
  int subgraph_;
  std::vector<IoTensor> inputs_;
  std::vector<IoTensor> outputs_;
  std::vector<int> kept_;
  Bindings bindings_;
  PlanCache plans_;
  bool prepared_ = false;
  bool resized_ = false;  // Since the last `prepare`.
  bool has_run_ = false;
};

}  // namespace litefuse

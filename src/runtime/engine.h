#pragma once

#include <list>
#include <memory>
#include <span>
#include <vector>

#include "runtime/chooser.h"
#include "runtime/devices.h"
#include "runtime/model_file.h"
#include "runtime/runner.h"
#include "runtime/settings.h"

namespace litefuse {

// An output beyond the model's own, which says that a run went wrong if it is not all zeros.
struct Fault {
  std::string message;
  std::vector<int32_t> flags;
};

// The model, loaded for one set of input shapes.
struct Plan {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  size_t kernels = 0;  // Launches in a run. The reference has none, and no arena.
  int64_t arena_bytes = 0;
  std::unique_ptr<Runner> runner;
  TuningReport tuning;
  std::vector<Fault> faults;
};

// A session: what the C++ API, Python and the command line share. One thread at a time may use it.
// All shapes here include the batch.
class Engine {
 public:
  // Opens the device, and compiles nothing yet.
  Engine(std::shared_ptr<const ModelFile> file, const Settings& settings);
  Engine(std::shared_ptr<const ModelFile> file, Settings settings, FoundDevice device);

  const ModelFile& file() const { return *file_; }
  const FoundDevice& device() const { return found_; }
  // What is computed: the reference has only f32, and f16 is f32_f16 on a device without half arithmetic.
  Precision precision() const;
  const Settings& settings() const { return settings_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  // Their shapes follow those of the inputs at `prepare`.
  const std::vector<Port>& outputs() const { return outputs_; }

  void resize_input(size_t index, const Shape& shape);
  // Readies the present input shapes. Inputs keep their values, but for those whose shape changed, which become zeros.
  void prepare();
  bool is_prepared() const { return prepared_; }
  const Plan& plan() const;

  // The steps of `prepare`, for looking at. The reference has no target.
  Graph lower_graph() const;
  const Target* target() const { return device_ ? &device_->target() : nullptr; }
  Program compile_graph(Graph graph, const Target& target) const;  // By the rules, for any target.
  // For the device, as the settings ask. Both throw an InputError for the reference.
  Chooser make_chooser(Graph graph) const;
  Device& opened_device() const;

  void write_input(size_t index, std::span<const std::byte> bytes);
  void read_input(size_t index, std::span<std::byte> bytes);
  void run();
  void read_output(size_t index, std::span<std::byte> bytes);

  // For tensors that stay on the device. `start` is `run`, but returns once the run is queued if it cannot go wrong.
  // A buffer is null if the host holds that tensor.
  void start();
  Buffer* input_buffer(size_t index) { return plan().runner->input_buffer(index); }
  Buffer* output_buffer(size_t index) { return plan().runner->output_buffer(index); }

 private:
  Plan make_plan() const;

  std::shared_ptr<const ModelFile> file_;
  Settings settings_;
  FoundDevice found_;
  std::unique_ptr<Device> device_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::list<Plan> plans_;  // The one in use first, and then by how lately they were.
  bool prepared_ = false;
  bool has_run_ = false;
};

}  // namespace litefuse

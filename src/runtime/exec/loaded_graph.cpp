#include "runtime/exec/loaded_graph.h"

#include <utility>
#include <vector>

#include "reference/reference.h"
#include "runtime/exec/host_buffer.h"
#include "runtime/exec/replanning.h"
#include "tuning/stopwatch.h"

namespace litefuse {
namespace {

class ReferenceRecording final : public Recording {
 public:
  ReferenceRecording(const Graph& graph, std::span<const std::shared_ptr<Buffer>> buffers) : graph_(graph) {
    for (const std::shared_ptr<Buffer>& buffer : buffers) buffers_.push_back(&dynamic_cast<HostBuffer&>(*buffer));
  }

  void submit() override {
    std::vector<Bytes> inputs;
    inputs.reserve(graph_.inputs.size());
    size_t next = 0;
    for (const TensorId id : graph_.inputs)
      inputs.push_back(buffers_[next++]->first(element_count(graph_.shape(id)) * byte_size(graph_.tensors[id].type)));
    for (Bytes& output : reference::run(graph_, inputs)) buffers_[next++]->assign(std::move(output));
  }

  double time(int repeats) override {
    const Stopwatch watch;
    for (int i = 0; i < repeats; ++i) submit();
    return watch.microseconds() / repeats;
  }

  std::string description() const override { return "op by op on the host"; }

 private:
  const Graph& graph_;
  std::vector<HostBuffer*> buffers_;
};

}  // namespace

Footprint& Footprint::operator+=(const Footprint& other) {
  kernels += other.kernels;
  arena_bytes += other.arena_bytes;
  device_bytes += other.device_bytes;
  tuning.trials += other.tuning.trials;
  if (other.tuning.validation) tuning.validation = other.tuning.validation;
  return *this;
}

LoadedGraph::LoadedGraph(const Graph& graph, const OpenDevice& device, const Settings& settings) {
  if (device.device() == nullptr) {
    check_reference_storage(settings);
    for_reference_ = std::make_unique<Graph>(graph);
    return;
  }
  const auto choose = [&] {
    Chooser chooser(graph, *device.device(), settings);
    Program program = chooser.choose();
    footprint_ += {.tuning = chooser.report()};
    return program;
  };
  LoadedProgram loaded = plan_and_load(*device.device(), choose, {.external_io = true});
  executable_ = std::move(loaded.executable);
  footprint_.kernels = loaded.program.dispatches.size();
  footprint_.arena_bytes = loaded.program.arena_bytes;
  for (const Allocation& allocation : loaded.program.allocations) footprint_.device_bytes += allocation.bytes;
}

std::unique_ptr<Recording> LoadedGraph::record(std::span<const std::shared_ptr<Buffer>> buffers) {
  if (executable_) return executable_->record(buffers);
  return std::make_unique<ReferenceRecording>(*for_reference_, buffers);
}

}  // namespace litefuse

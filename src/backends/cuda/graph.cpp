#include "backends/cuda/graph.h"

#include <vector>

#include "backends/cuda/resources.h"
#include "base/error.h"
#include "ir/wgmma.h"

namespace litefuse::cuda {
namespace {

EncodedTensorMap encode(const Driver& driver, const ir::TensorMap& map, Address parameter) {
  const std::vector<uint64_t> extents(map.extents.begin(), map.extents.end());
  const std::vector<uint64_t> strides(map.byte_strides.begin(), map.byte_strides.end());
  const std::vector<uint32_t> ones(extents.size(), 1);
  std::vector<uint32_t> box = ones;
  box[0] = ir::kSwizzleBytes / byte_size(map.element);
  box[1] = map.box_rows;
  EncodedTensorMap encoded;
  driver.check(driver.tensor_map_encode(
                   &encoded, map.element == ElementType::kF16 ? kTensorMapFloat16 : kTensorMapFloat32, extents.size(),
                   reinterpret_cast<void*>(parameter + map.byte_offset), extents.data(), strides.data(), box.data(),
                   ones.data(), 0, kTensorMapSwizzle128, kTensorMapPromote128, 0),
               "encode a tensor map");
  return encoded;
}

NodeHandle add_kernel(const Driver& driver, GraphHandle graph, const Launch& launch,
                      std::span<const NodeHandle> after) {
  std::vector<Address> addresses;
  std::vector<void*> arguments;
  addresses.reserve(launch.bindings.size());
  for (const Binding& binding : launch.bindings) {
    addresses.push_back(dynamic_cast<const Memory&>(*binding.buffer).address() + binding.offset);
    arguments.push_back(&addresses.back());
  }
  const auto& module = dynamic_cast<const Module&>(*launch.kernel);
  std::vector<EncodedTensorMap> maps;
  maps.reserve(module.tensor_maps().size());
  for (const ir::TensorMap& map : module.tensor_maps())
    arguments.push_back(&maps.emplace_back(encode(driver, map, addresses.at(map.parameter))));
  KernelNodeParams params = module.node_params(launch.workgroups);
  params.arguments = arguments.data();
  NodeHandle node = nullptr;
  driver.check(driver.graph_add_kernel(&node, graph, after.data(), after.size(), &params), "add a kernel to a graph");
  return node;
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(Stream& stream, std::span<const Launch> launches, Overlap overlap)
      : stream_(stream), driver_(stream.driver()), executable_(stream.context()) {
    if (launches.empty()) return;
    const CurrentContext current(stream.context());
    Owned<GraphHandle, &Driver::graph_destroy> graph(stream.context());
    driver_.check(driver_.graph_create(graph.receive(), 0), "create a graph");
    add_launches(graph.get(), launches, overlap);
    driver_.check(driver_.graph_instantiate(executable_.receive(), graph.get(), 0), "instantiate a graph");
    stream.note_copy();
    driver_.check(driver_.graph_upload(executable_.get(), stream.handle()), "upload a graph");
  }
  ~GraphRecording() override { stream_.settle(); }

  void submit() override {
    if (executable_.get() == nullptr) return;
    const CurrentContext current(stream_.context());
    stream_.note_submission();
    driver_.check(driver_.graph_launch(executable_.get(), stream_.handle()), "launch a graph");
  }

  double time(int repeats) override {
    const CurrentContext current(stream_.context());
    Event start(stream_.context());
    Event end(stream_.context());
    for (Event* event : {&start, &end}) driver_.check(driver_.event_create(event->receive(), 0), "create an event");
    stream_.note_submission();
    driver_.check(driver_.event_record(start.get(), stream_.handle()), "record an event");
    for (int i = 0; i < repeats; ++i) submit();
    driver_.check(driver_.event_record(end.get(), stream_.handle()), "record an event");
    stream_.wait();
    driver_.check(driver_.event_synchronize(end.get()), "wait for an event");
    float milliseconds = 0;
    driver_.check(driver_.event_elapsed(&milliseconds, start.get(), end.get()), "read a timer");
    return 1000.0 * milliseconds / repeats;
  }

  std::string description() const override {
    return fmt::format("CUDA graph, {} of {} edges programmatic", programmatic_edges_, edges_);
  }

 private:
  void add_launches(GraphHandle graph, std::span<const Launch> launches, Overlap overlap) {
    std::vector<NodeHandle> nodes;
    std::vector<bool> continued(launches.size());
    for (const Launch& launch : launches) {
      std::vector<NodeHandle> after;
      after.reserve(launch.after.size());
      for (const int earlier : launch.after) after.push_back(nodes.at(earlier));
      edges_ += after.size();
      const bool continues_chain = after.size() == 1 && !continued[launch.after[0]];
      if (continues_chain) continued[launch.after[0]] = true;
      if (overlap == Overlap::kNone || (overlap == Overlap::kChains && !continues_chain)) {
        nodes.push_back(add_kernel(driver_, graph, launch, after));
        continue;
      }
      nodes.push_back(add_kernel(driver_, graph, launch, {}));
      const EdgeData edge{.from_port = kPortProgrammatic, .type = kEdgeProgrammatic};
      for (const NodeHandle& from : after) {
        driver_.check(driver_.graph_add_edges(graph, &from, &nodes.back(), &edge, 1), "add an edge to a graph");
        ++programmatic_edges_;
      }
    }
  }

  Stream& stream_;
  const Driver& driver_;
  Owned<GraphExecHandle, &Driver::graph_exec_destroy> executable_;
  size_t edges_ = 0;
  size_t programmatic_edges_ = 0;
};

}  // namespace

std::unique_ptr<Recording> record_graph(Stream& stream, std::span<const Launch> launches, Overlap overlap) {
  while (true) {
    try {
      return std::make_unique<GraphRecording>(stream, launches, overlap);
    } catch (const RunError&) {
      if (overlap == Overlap::kNone) throw;
      overlap = overlap == Overlap::kAll ? Overlap::kChains : Overlap::kNone;
    }
  }
}

}  // namespace litefuse::cuda

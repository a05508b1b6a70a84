#include "backends/cuda/graph_builder.h"

#include <utility>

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

}  // namespace

GraphBuilder::GraphBuilder(const Context& context, Overlap overlap)
    : driver_(context.driver), overlap_(overlap), graph_(context) {
  driver_.check(driver_.graph_create(graph_.receive(), 0), "create a graph");
}

void GraphBuilder::add_node(const KernelNodeParams& params, std::span<const int> after) {
  const bool continues_chain = after.size() == 1 && !std::exchange(nodes_.at(after[0]).is_continued, true);
  const bool overlaps = overlap_ == Overlap::kAll || (overlap_ == Overlap::kChains && continues_chain);
  std::vector<NodeHandle> earlier;
  for (const int index : after) {
    earlier.push_back(nodes_.at(index).handle);
    nodes_[index].has_dependents = true;
  }
  edges_ += earlier.size();
  NodeHandle& node = nodes_.emplace_back().handle;
  driver_.check(driver_.graph_add_kernel(&node, graph_.get(), overlaps ? nullptr : earlier.data(),
                                         overlaps ? 0 : earlier.size(), &params),
                "add a kernel to a graph");
  if (!overlaps) return;
  const EdgeData edge{.from_port = kPortProgrammatic, .type = kEdgeProgrammatic};
  for (const NodeHandle& from : earlier)
    driver_.check(driver_.graph_add_edges(graph_.get(), &from, &node, &edge, 1), "add an edge to a graph");
  programmatic_edges_ += earlier.size();
}

void GraphBuilder::add_launch(const Launch& launch, std::span<const int> after) {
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
    arguments.push_back(&maps.emplace_back(encode(driver_, map, addresses.at(map.parameter))));
  KernelNodeParams params = module.node_params(launch.workgroups);
  params.arguments = arguments.data();
  add_node(params, after);
}

void GraphBuilder::add_copies(const Module& copy_kernel, CopyTable table, std::span<const int> after) {
  KernelNodeParams params = copy_kernel.node_params(table.workgroups());
  void* argument = &table;
  params.arguments = &argument;
  add_node(params, after);
}

void GraphBuilder::add_launches(std::span<const Launch> launches) {
  const auto first = static_cast<int>(nodes_.size());
  for (const Launch& launch : launches) {
    std::vector<int> after = launch.after;
    for (int& index : after) index += first;
    if (after.empty() && first > 0) after.push_back(first - 1);
    add_launch(launch, after);
  }
}

std::vector<int> GraphBuilder::last_nodes() const {
  std::vector<int> last;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (!nodes_[i].has_dependents) last.push_back(static_cast<int>(i));
  }
  return last;
}

int64_t GraphBuilder::add_launches_with_copies(std::span<const Launch> launches, const Transfers& transfers,
                                               const Module& copy_kernel) {
  if (!transfers.uploads.empty()) add_copies(copy_kernel, CopyTable::of(transfers.uploads, false, 0), {});
  add_launches(launches);
  if (transfers.downloads.empty() && transfers.flags == 0) return 0;
  // One kernel takes all downloads. A node for each output, beside the remaining launches, was measured no faster.
  const CopyTable table = CopyTable::of(transfers.downloads, true, transfers.flags);
  add_copies(copy_kernel, table, last_nodes());
  return transfers.flags == 0 ? 0 : table.workgroups();
}

void GraphBuilder::instantiate(GraphExecHandle* executable) const {
  driver_.check(driver_.graph_instantiate(executable, graph_.get(), 0), "instantiate a graph");
}

std::string GraphBuilder::description() const {
  return fmt::format("CUDA graph, {} of {} edges programmatic", programmatic_edges_, edges_);
}

}  // namespace litefuse::cuda

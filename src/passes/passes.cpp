#include "passes/passes.h"

#include <array>
#include <atomic>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/os.h"
#include "graph/text.h"

namespace litefuse::passes {
namespace {

template <void (*Rewrite)(Graph&)>
void always(Graph& graph, const Options& /*options*/) {
  Rewrite(graph);
}

constexpr auto kPasses = std::to_array<Pass>({
    {"split_recurrences",
     [](Graph& graph, const Options& options) { split_recurrences(graph, options.max_loop_iterations); }},
    {"join_slices", always<join_slices>},
    {"nest_concatenations", always<nest_concatenations>},
    {"normalize", always<normalize>},
    {"shorten_requantization", always<shorten_requantization>},
    {"cancel_transposes", always<cancel_transposes>},
    {"fold_padding", always<fold_padding>},
    {"postpone_upsampling", always<postpone_upsampling>},
    {"unflatten_matmuls", always<unflatten_matmuls>},
    {"postpone_scales", always<postpone_scales>},
    {"fold_transposes", always<fold_transposes>},
    {"multiply_bytes",
     [](Graph& graph, const Options& options) {
       if (options.int8) multiply_bytes(graph, *options.int8);
     }},
    {"untranspose_convolutions",
     [](Graph& graph, const Options& options) {
       if (options.tensor_cores) untranspose_convolutions(graph, options.fp16);
     }},
    {"use_winograd",
     [](Graph& graph, const Options& options) {
       if (options.winograd) use_winograd(graph, *options.winograd);
     }},
    {"unfold_narrow_convolutions",
     [](Graph& graph, const Options& options) {
       if (options.tensor_cores) unfold_narrow_convolutions(graph);
     }},
    {"merge_sibling_matmuls", always<merge_sibling_matmuls>},
    {"fuse_attention",
     [](Graph& graph, const Options& options) {
       if (options.attention) fuse_attention(graph, *options.attention);
     }},
    {"round_inputs",
     [](Graph& graph, const Options& options) {
       if (options.tensor_cores && options.fp16) round_inputs(graph);
     }},
    {"limit_attended_keys",
     [](Graph& graph, const Options& options) {
       // The limit takes one more binding.
       if (options.attention && options.attention->max_score_steps >= 3) limit_attended_keys(graph);
     }},
    {"split_attention_keys", always<split_attention_keys>},
    {"split_long_attention",
     [](Graph& graph, const Options& options) { split_long_attention(graph, options.shared_elements); }},
    {"sink_reshapes", always<sink_reshapes>},
    {"fold_norms",
     [](Graph& graph, const Options& options) {
       if (options.gemm_scales_rows) fold_norms(graph);
     }},
    {"split_k", [](Graph& graph, const Options& options) { split_k(graph, options.compute_units); }},
    {"separate_pools", always<separate_pools>},
    {"split_image_reductions", always<split_image_reductions>},
    {"split_long_reductions", always<split_long_reductions>},
});

// The type and element count of each input and output. A scalar may become a vector of one element.
std::vector<std::pair<ElementType, int64_t>> interface_of(const Graph& graph) {
  std::vector<std::pair<ElementType, int64_t>> tensors;
  for (const std::vector<TensorId>* ids : {&graph.inputs, &graph.outputs}) {
    for (const TensorId id : *ids) tensors.emplace_back(graph.tensors[id].type, element_count(graph.shape(id)));
  }
  return tensors;
}

// Writes one graph's versions into the folder that LITEFUSE_DUMP_GRAPHS names, if it names one.
class GraphDump {
 public:
  GraphDump() {
    const std::optional<std::string> folder = environment("LITEFUSE_DUMP_GRAPHS");
    if (!folder) return;
    std::error_code error;
    std::filesystem::create_directories(os::native_path(*folder), error);
    if (error) fail("cannot make the folder {}, which LITEFUSE_DUMP_GRAPHS names: {}", *folder, error.message());
    static std::atomic<int> graphs = 0;
    prefix_ = fmt::format("{}/graph{}", *folder, graphs++);
  }

  void write_if_changed(const Graph& graph, size_t step, std::string_view name) {
    if (prefix_.empty()) return;
    std::string text = to_string(graph);
    if (text != latest_) replace_file(fmt::format("{}_{:02}_{}.txt", prefix_, step, name), text);
    latest_ = std::move(text);
  }

 private:
  std::string prefix_;
  std::string latest_;
};

}  // namespace

std::span<const Pass> all_passes() { return kPasses; }

void run_pass(const Pass& pass, Graph& graph, const Options& options) {
  const auto before = interface_of(graph);
  try {
    pass.run(graph, options);
    verify(graph);
    ensure(interface_of(graph) == before, "an input or an output changed its type or size");
  } catch (const InternalError& error) {
    throw InternalError(fmt::format("{}, after the pass {}", error.what(), pass.name));
  }
}

void run_all(Graph& graph, const Options& options) {
  verify(graph);
  GraphDump dump;
  size_t step = 0;
  dump.write_if_changed(graph, step, "input");
  for (const Pass& pass : kPasses) {
    check_interrupt();
    run_pass(pass, graph, options);
    dump.write_if_changed(graph, ++step, pass.name);
  }
  remove_unused(graph);
}

}  // namespace litefuse::passes

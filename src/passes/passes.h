#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "graph/graph.h"

// Rewrites that keep a graph's results, its inputs and its outputs.
namespace litefuse::passes {

constexpr size_t kMaxConcatInputs = 8;

// The convolutions for which Winograd's fewer products outweigh its transforms.
struct WinogradLimits {
  int64_t fewest_patches = 0;
  int64_t fewest_channels = 0;
};

struct Options {
  bool tensor_cores = false;  // Products will run on them.
  bool fp16 = false;          // Those of float layers too, and not only those of quantized ones.
  std::optional<WinogradLimits> winograd;
  int compute_units = 0;
  int64_t shared_elements = 0;  // The floats or halves that a group's shared memory holds, if it is faster than caches.
};

struct Pass {
  std::string_view name;
  void (*run)(Graph& graph, const Options& options);  // It does nothing if the options leave it out.
};

// Those below, in the order in which they run.
std::span<const Pass> all_passes();

// Verifies the graph afterwards, in every build. Throws an InternalError that names the pass if it broke the graph.
void run_pass(const Pass& pass, Graph& graph, const Options& options);

// If LITEFUSE_DUMP_GRAPHS names a folder, the graph goes there as text, first and after each pass that changes it.
void run_all(Graph& graph, const Options& options);

// A concatenation of many slices of one tensor, as in Keras's upsampling, becomes a broadcast or a gather.
void join_slices(Graph& graph);
// A concatenation that begins with all parts of an earlier one takes that instead, so that no part is in two.
void nest_concatenations(Graph& graph);
// Leaves no scalar, no op with an empty input, no concatenation of very many inputs, and no constant matrix with
// leading axes of 1.
void normalize(Graph& graph);
// Between quantized layers, values stay in float, less their zero point, and each layer's rescaling takes few steps.
void shorten_requantization(Graph& graph);
// Transposes that undo each other vanish, also with reshapes, elementwise ops and norms between them.
void cancel_transposes(Graph& graph);
// Zero padding of an image's sides goes into the convolution that reads it.
void fold_padding(Graph& graph);
// A product between reshapes that join and part its batch axes does without them.
void unflatten_matmuls(Graph& graph);
// Where both operands of a product are computed, a number that scales one of them scales the result instead.
void postpone_scales(Graph& graph);
// A transpose that moves the last axis of a product's right operand becomes one that keeps it.
void fold_transposes(Graph& graph);
// A transposed convolution becomes a plain one, which makes the pixels of each stride as channels, and a view.
// Unless `fp16`, it stays if that would take zero weights that an infinity or a NaN could meet.
void untranspose_convolutions(Graph& graph, bool fp16);
// A 3x3 convolution becomes an input transform, 36 matrix products and an output transform.
void use_winograd(Graph& graph, const WinogradLimits& limits);
// A convolution of very few channels takes the taps along a row as more channels.
void unfold_narrow_convolutions(Graph& graph);
// Products of one input with several constant matrices become one product, and slices of it.
void merge_sibling_matmuls(Graph& graph);
// Attention to many keys takes them in parts that fit into shared memory, and then weighs the parts' results.
void split_long_attention(Graph& graph, int64_t shared_elements);
// A product with few results and a long depth takes the depth in parts, so that many groups share it.
void split_k(Graph& graph, int compute_units);
// The maximum or minimum of a large, sliding window is taken along one axis at a time.
void separate_pools(Graph& graph);
// A reduction over a large image begins with cells, which its producer can compute.
void split_image_reductions(Graph& graph);
// Any other reduction of very many terms to a few results begins with parts, so that many groups share it.
void split_long_reductions(Graph& graph);

}  // namespace litefuse::passes

#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "graph/graph.h"

// Rewrites that keep a graph's results, its inputs and its outputs.
namespace litefuse::passes {

constexpr size_t kMaxConcatInputs = 8;
// Attention of more queries than this fills the tiles of flash attention.
constexpr int64_t kMaxDecodeQueries = 15;

// The smallest convolution for which Winograd's saved multiplications outweigh its transforms.
struct WinogradLimits {
  int64_t fewest_patches = 0;
  int64_t fewest_channels = 0;
};

// The attention that becomes one op. Any other stays as matmuls and a softmax.
struct AttentionLimits {
  int64_t min_queries = 1;
  int64_t min_keys = 1;
  int64_t max_head_size = 256;
  int64_t max_score_steps = 8;
  // With many queries, larger heads would spill, which only scores that are too large to store make worth it.
  int64_t max_unspilled_head_size = 256;
};

// The smallest quantized layer whose multiplications outweigh its loads and its requantization.
struct Int8Limits {
  int64_t min_k = 128;
  int64_t min_columns = 32;
  double min_multiplies = 0;
};

struct Options {
  bool tensor_cores = false;      // Matmuls and convolutions will run on tensor cores.
  bool fp16 = false;              // Float layers run in fp16, and not only quantized ones.
  bool gemm_scales_rows = false;  // See fold_norms.
  std::optional<WinogradLimits> winograd;
  std::optional<AttentionLimits> attention;
  std::optional<Int8Limits> int8;
  int compute_units = 0;
  int64_t max_loop_iterations = 0;  // As in Target.
  int64_t shared_elements = 0;      // Elements that fit in a workgroup's shared memory; 0 where caches are as fast.
};

struct Pass {
  std::string_view name;
  void (*run)(Graph& graph, const Options& options);  // It does nothing if the options leave it out.
};

// The passes below, in the order in which they run.
std::span<const Pass> all_passes();

// Verifies the graph afterwards, in every build. Throws an InternalError that names the pass if it broke the graph.
void run_pass(const Pass& pass, Graph& graph, const Options& options);

// If LITEFUSE_DUMP_GRAPHS names a folder, the graph goes there as text, first and after each pass that changes it.
void run_all(Graph& graph, const Options& options);

// Where a driver limits a kernel's loop iterations, a long recurrence runs in parts.
void split_recurrences(Graph& graph, int64_t max_iterations);
// A concatenation of many slices of one tensor, as in Keras's upsampling, becomes a broadcast or a gather.
void join_slices(Graph& graph);
// A concatenation that extends an earlier one reads that one, so that each part can be written in place once.
void nest_concatenations(Graph& graph);
// Leaves no scalar, no op with an empty input, no resize to the same size, no concatenation of very many inputs, and no
// constant matrix with leading axes of 1.
void normalize(Graph& graph);
// Keeps values between quantized layers in float, less their zero point, and folds each layer's bias and rounding into
// its rescale.
void shorten_requantization(Graph& graph);
// A large quantized layer reads bytes, which int8 tensor cores and dot products can multiply.
void multiply_bytes(Graph& graph, const Int8Limits& limits);

// Transposes that undo each other vanish, also with reshapes, elementwise ops and norms between them.
void cancel_transposes(Graph& graph);
// Zero padding of an image's sides goes into the convolution that reads it.
void fold_padding(Graph& graph);
// A 1x1 convolution of upsampled images, or of their concatenation, comes before the upsampling.
void postpone_upsampling(Graph& graph);

// Removes the reshapes that flatten and restore a matmul's batch axes.
void unflatten_matmuls(Graph& graph);
// Moves a scalar factor from an operand of a matmul to its result, where neither operand is constant.
void postpone_scales(Graph& graph);
// Folds a transpose of the last two axes of a matmul's right operand into `transpose_b`.
void fold_transposes(Graph& graph);
// A transposed convolution becomes a plain convolution and a depth-to-space view. Without `fp16` it is left alone if
// that needs zero weights, which would spread an infinity or a NaN.
void untranspose_convolutions(Graph& graph, bool fp16);
// A 3x3 convolution becomes an input transform, 36 matmuls and an output transform.
void use_winograd(Graph& graph, const WinogradLimits& limits);
// A convolution of very few input channels treats a row of taps as more channels (im2col along the width).
void unfold_narrow_convolutions(Graph& graph);
// Matmuls of one input with several constant matrices, as for Q, K and V, become one matmul and slices of it.
void merge_sibling_matmuls(Graph& graph);
// A matmul, a softmax and a matmul become an Attention op, with the masks, biases, scales and soft caps between them.
void fuse_attention(Graph& graph, const AttentionLimits& limits);

// Attention of many queries to a KV cache learns from its mask where it may stop.
void limit_attended_keys(Graph& graph);

// Attention of few queries to many keys takes the keys in parts, and then merges their results.
void split_attention_keys(Graph& graph);

// Elementwise ops that follow a matmul or convolution after a reshape move ahead of it, and so into the epilogue.
void sink_reshapes(Graph& graph);

// A layer norm or RMS norm that only one layer reads moves into that layer's weights and biases, but for the scale of
// each row. A GEMM kernel finds that scale from the tiles that it multiplies anyway.
void fold_norms(Graph& graph);

// A float input that a large matmul or attention reads many times is rounded to fp16 once, so that tiles of it can be
// copied as they are.
void round_inputs(Graph& graph);

// Other attention over many keys runs on chunks of keys that fit in shared memory, and then merges their results.
void split_long_attention(Graph& graph, int64_t shared_elements);
// Split-K: a matmul with few results and a long K is cut along K, so that many workgroups share it.
void split_k(Graph& graph, int compute_units);
// The maximum or minimum of a large, sliding window is taken along one axis at a time.
void separate_pools(Graph& graph);
// A reduction over a large image first pools it into cells, which can fuse with the image's producer.
void split_image_reductions(Graph& graph);
// Any other reduction of very many terms to a few results runs in two steps, so that many workgroups share it.
void split_long_reductions(Graph& graph);

}  // namespace litefuse::passes

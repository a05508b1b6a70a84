#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/bytes.h"
#include "tensor/element_type.h"
#include "tensor/shape.h"

// A LiteRT model as plain data, free of the file format. Whoever fills it makes sure that the indices of tensors
// and of signatures' subgraphs are in range, and that a constant's bytes fit its shape. Lowering checks the rest.
namespace litefuse::model {

// A stored value q stands for (q - zero point) * scale. Both lists are empty if the tensor is not quantized, or is
// quantized in blocks.
struct Quantization {
  std::vector<float> scales;  // One, or one for each entry of `axis`.
  std::vector<int64_t> zero_points;
  int axis = 0;
  // Above 0, each run of this many elements along the last axis has a scale, and `axis` is unused.
  int64_t block_size = 0;
  // In place of the lists, as float32: there are millions of blocks. The zero points may be empty.
  Bytes block_scales;
  Bytes block_zero_points;
};

// How a file stores a sparse constant, for the tensor details that the API shows. The constant itself is dense.
struct Sparsity {
  struct Dimension {
    bool is_compressed = false;
    int32_t dense_size = 0;
    std::vector<int64_t> segments;
    std::vector<int64_t> indices;
  };
  std::vector<int32_t> traversal_order;
  std::vector<int32_t> block_map;
  std::vector<Dimension> dimensions;
};

enum class Kind : uint8_t {
  kPlain,
  kComplex,   // complex64. Its `type` is int64, with the same bytes, so ops that only move elements serve it.
  kResource,  // The handle of a variable. It has no `type`.
  kBfloat16,  // Its `type` is int16, with the same bytes.
  kUnsigned,  // uint16, uint32 or uint64. Its `type` is the signed one of that width.
};

struct Tensor {
  std::string name;
  std::optional<ElementType> type;  // Empty for a type or an encoding that litefuse lacks.
  std::string type_name;            // As in "float32" or "complex64".
  Shape shape;
  Shape shape_signature;  // `shape`, with -1 for each extent that the model declares free.
  Quantization quantization;
  std::optional<Bytes> constant;  // Dense and row-major.
  bool is_variable = false;
  bool survives_resets = false;  // A variable that is set up only once: the counter of a random op without a seed.
  Kind kind = Kind::kPlain;
  int packed_bits = 0;  // 4 or 2 for a constant that the file packs so. `constant` unpacks them to bytes, deferred.
  std::optional<Sparsity> sparsity;
};

// LiteRT's numbers.
enum Padding : int32_t { kSame = 0, kValid = 1 };
enum Activation : int32_t { kNone = 0, kRelu = 1, kReluN1To1 = 2, kRelu6 = 3, kTanh = 4, kSignBit = 5 };

// What a window or a scatter combines values with. All but the last are LiteRT's numbers.
enum Combiner : int32_t { kUnsupported = 0, kPlus, kTimes, kMinimum, kMaximum, kAll, kAny, kReplace };

// The options of all ops, under LiteRT's names. An op reads those that it has. Flags are 0 or 1.
struct Options {
  int32_t activation = kNone;
  int32_t padding = kSame;
  int32_t stride_w = 0;
  int32_t stride_h = 0;
  int32_t dilation_w = 1;
  int32_t dilation_h = 1;
  int32_t filter_w = 0;
  int32_t filter_h = 0;
  int32_t axis = 0;
  int32_t batch_dims = 0;
  int32_t block_size = 0;
  int32_t keep_dims = 0;
  int32_t weights_format = 0;
  int32_t adj_x = 0;
  int32_t adj_y = 0;
  int32_t align_corners = 0;
  int32_t half_pixel_centers = 0;
  int32_t approximate = 0;
  int32_t mirror_mode = 0;  // 0 reflects about the edge element and 1 repeats it.
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  int32_t shrink_axis_mask = 0;
  int32_t offset = 0;
  int32_t exclusive = 0;
  int32_t reverse = 0;
  int32_t radius = 0;
  int32_t stride_d = 0;
  int32_t dilation_d = 1;
  int32_t time_major = 0;
  int32_t kernel_type = 0;  // 0 is the full LSTM and 1 the basic one.
  int32_t diagonal_recurrent_tensors = 0;
  int32_t pot_scale_int16 = 1;
  int32_t quantized_bias_type = 0;  // The schema's TensorType, or 0 if it is not given.
  int32_t seq_dim = 0;
  int32_t batch_dim = 0;
  int32_t merge_outputs = 0;
  int32_t rank = 0;  // Of an SVDF.
  int32_t num_bits = 0;
  int32_t narrow_range = 0;
  int32_t reduce_function = kUnsupported;  // A Combiner. For StableHLO's ops, the reader finds it in their body.
  int32_t combiner = 0;                    // Of EMBEDDING_LOOKUP_SPARSE: sum, mean, or sum over the weights' norm.
  int32_t projection_type = 0;             // 1 is sparse and 2 dense.
  int32_t algorithm = 0;                   // 0 and 1 are Philox, and 2 is Threefry.
  int32_t replaces_item = 0;               // No file has this one; see list_updates.h.
  // Indices of subgraphs. Lowering checks them.
  int32_t cond_subgraph = 0;
  int32_t body_subgraph = 0;
  int32_t then_subgraph = 0;
  int32_t else_subgraph = 0;
  int32_t init_subgraph = 0;
  int32_t decomposition_subgraph = 0;
  float cell_clip = 0;
  float proj_clip = 0;
  float bias = 0;
  float alpha = 0;
  float beta = 0;
  float min = 0;
  float max = 0;
  int64_t seed = 0;
  int64_t seed2 = 0;
  int64_t index_vector_dim = 0;
  std::vector<float> boundaries;
  std::vector<int32_t> branch_subgraphs;
  // Of StableHLO's ops, by axis. A scatter's lists bear the names of the gather's that match them.
  std::vector<int64_t> window_dimensions;
  std::vector<int64_t> window_strides;
  std::vector<int64_t> window_dilations;
  std::vector<int64_t> window_padding;  // Before and after each axis.
  std::vector<int64_t> base_dilations;
  std::vector<int64_t> edge_padding_low;
  std::vector<int64_t> edge_padding_high;
  std::vector<int64_t> interior_padding;
  std::vector<int64_t> offset_dims;
  std::vector<int64_t> collapsed_slice_dims;
  std::vector<int64_t> start_index_map;
  std::vector<int64_t> slice_sizes;
  std::vector<int64_t> dims;    // RESHAPE's new_shape, or SQUEEZE's squeeze_dims.
  std::vector<uint8_t> custom;  // A custom op's options, unparsed.
  std::string container;
  std::string shared_name;
  std::string composite_name;
};

constexpr int kAbsent = -1;  // An optional input that is left out.

struct Op {
  std::string name;  // As in "CONV_2D", or a custom op's own name.
  bool is_custom = false;
  std::vector<int> inputs;  // Indices into the subgraph's tensors.
  std::vector<int> outputs;
  Options options;
  std::vector<int> intermediates;  // Tensors that only carry the scales of a quantized LSTM's inner values.
  bool is_absorbed = false;        // Another op does its work, and it has no inputs and no outputs.
  bool runs_on_host = false;       // Unlike others of its name, since the size of its result depends on data.
};

struct Subgraph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Op> ops;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct NamedTensor {
  std::string name;
  int tensor = 0;
};

struct Signature {
  std::string key;
  int subgraph = 0;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

struct Metadata {
  std::string name;  // As in "TFLITE_METADATA".
  Bytes bytes;       // Aligned to 8, and not verified.
};

struct Model {
  std::vector<Subgraph> subgraphs;  // At least one. The first is the main one.
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;
};

// Makes `packed` the constant of a tensor whose shape, type and packed_bits are set. Low bits come first.
void set_packed_constant(Tensor& tensor, const Bytes& packed);

// A constant's bytes as the file has them.
Bytes stored_bytes(const Tensor& tensor);

// Gives a tensor the blockwise quantization that two other constants hold. Null zero points are all 0.
void set_block_quantization(Tensor& tensor, int64_t block_size, const Tensor& scales, const Tensor* zero_points);

}  // namespace litefuse::model

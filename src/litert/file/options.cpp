#include "litert/file/options.h"

#include <string>
#include <type_traits>

namespace litefuse::tflite {
namespace {

template <typename Member, typename Field>
void assign(Member& member, Field field, FlatBufferReader& reader) {
  if constexpr (std::is_same_v<Member, std::string>) {
    member = reader.string(field);
  } else if constexpr (std::is_pointer_v<Field>) {
    member = reader.vector<typename Member::value_type>(field);
  } else {
    member = static_cast<Member>(field);
  }
}

// A field's name means the same in every table that has it, so one list serves them all.
template <typename Table>
model::Options copy_fields(const Table* table, FlatBufferReader& reader) {
  model::Options options;
  if (table == nullptr) return options;
#define COPY_IF_PRESENT(member, field) \
  if constexpr (requires { table->field(); }) assign(options.member, table->field(), reader)
  COPY_IF_PRESENT(activation, fused_activation_function);
  if constexpr (std::is_same_v<Table, schema::StablehloReduceWindowOptions>) {
    COPY_IF_PRESENT(window_padding, padding);
  } else {
    COPY_IF_PRESENT(padding, padding);
  }
  COPY_IF_PRESENT(stride_w, stride_w);
  COPY_IF_PRESENT(stride_h, stride_h);
  COPY_IF_PRESENT(stride_d, stride_d);
  COPY_IF_PRESENT(dilation_w, dilation_w_factor);
  COPY_IF_PRESENT(dilation_h, dilation_h_factor);
  COPY_IF_PRESENT(dilation_d, dilation_d_factor);
  COPY_IF_PRESENT(filter_w, filter_width);
  COPY_IF_PRESENT(filter_h, filter_height);
  COPY_IF_PRESENT(axis, axis);
  COPY_IF_PRESENT(batch_dims, batch_dims);
  COPY_IF_PRESENT(block_size, block_size);
  COPY_IF_PRESENT(keep_dims, keep_dims);
  COPY_IF_PRESENT(keep_dims, keep_num_dims);
  COPY_IF_PRESENT(weights_format, weights_format);
  COPY_IF_PRESENT(quantized_bias_type, quantized_bias_type);
  COPY_IF_PRESENT(adj_x, adj_x);
  COPY_IF_PRESENT(adj_y, adj_y);
  COPY_IF_PRESENT(align_corners, align_corners);
  COPY_IF_PRESENT(half_pixel_centers, half_pixel_centers);
  COPY_IF_PRESENT(approximate, approximate);
  COPY_IF_PRESENT(mirror_mode, mode);
  COPY_IF_PRESENT(begin_mask, begin_mask);
  COPY_IF_PRESENT(end_mask, end_mask);
  COPY_IF_PRESENT(ellipsis_mask, ellipsis_mask);
  COPY_IF_PRESENT(new_axis_mask, new_axis_mask);
  COPY_IF_PRESENT(shrink_axis_mask, shrink_axis_mask);
  COPY_IF_PRESENT(offset, offset);
  COPY_IF_PRESENT(exclusive, exclusive);
  COPY_IF_PRESENT(reverse, reverse);
  COPY_IF_PRESENT(seq_dim, seq_dim);
  COPY_IF_PRESENT(batch_dim, batch_dim);
  COPY_IF_PRESENT(pot_scale_int16, pot_scale_int16);
  COPY_IF_PRESENT(radius, radius);
  COPY_IF_PRESENT(bias, bias);
  COPY_IF_PRESENT(alpha, alpha);
  COPY_IF_PRESENT(beta, beta);
  COPY_IF_PRESENT(time_major, time_major);
  COPY_IF_PRESENT(kernel_type, kernel_type);
  COPY_IF_PRESENT(diagonal_recurrent_tensors, diagonal_recurrent_tensors);
  COPY_IF_PRESENT(cell_clip, cell_clip);
  COPY_IF_PRESENT(proj_clip, proj_clip);
  COPY_IF_PRESENT(cond_subgraph, cond_subgraph_index);
  COPY_IF_PRESENT(body_subgraph, body_subgraph_index);
  COPY_IF_PRESENT(then_subgraph, then_subgraph_index);
  COPY_IF_PRESENT(else_subgraph, else_subgraph_index);
  COPY_IF_PRESENT(init_subgraph, init_subgraph_index);
  COPY_IF_PRESENT(decomposition_subgraph, decomposition_subgraph_index);
  COPY_IF_PRESENT(dims, new_shape);
  COPY_IF_PRESENT(dims, squeeze_dims);
  COPY_IF_PRESENT(container, container);
  COPY_IF_PRESENT(shared_name, shared_name);
  COPY_IF_PRESENT(composite_name, name);
  COPY_IF_PRESENT(merge_outputs, merge_outputs);
  COPY_IF_PRESENT(rank, rank);
  COPY_IF_PRESENT(num_bits, num_bits);
  COPY_IF_PRESENT(narrow_range, narrow_range);
  COPY_IF_PRESENT(min, min);
  COPY_IF_PRESENT(max, max);
  COPY_IF_PRESENT(boundaries, boundaries);
  COPY_IF_PRESENT(reduce_function, reduce_function);
  COPY_IF_PRESENT(combiner, combiner);
  COPY_IF_PRESENT(projection_type, type);
  COPY_IF_PRESENT(algorithm, algorithm);
  COPY_IF_PRESENT(seed, seed);
  COPY_IF_PRESENT(seed2, seed2);
  COPY_IF_PRESENT(branch_subgraphs, branch_subgraph_indices);
  COPY_IF_PRESENT(body_subgraph, update_computation_subgraph_index);
  COPY_IF_PRESENT(window_dimensions, window_dimensions);
  COPY_IF_PRESENT(window_strides, window_strides);
  COPY_IF_PRESENT(window_dilations, window_dilations);
  COPY_IF_PRESENT(base_dilations, base_dilations);
  COPY_IF_PRESENT(edge_padding_low, edge_padding_low);
  COPY_IF_PRESENT(edge_padding_high, edge_padding_high);
  COPY_IF_PRESENT(interior_padding, interior_padding);
  COPY_IF_PRESENT(index_vector_dim, index_vector_dim);
  COPY_IF_PRESENT(offset_dims, offset_dims);
  COPY_IF_PRESENT(offset_dims, update_window_dims);
  COPY_IF_PRESENT(collapsed_slice_dims, collapsed_slice_dims);
  COPY_IF_PRESENT(collapsed_slice_dims, inserted_window_dims);
  COPY_IF_PRESENT(start_index_map, start_index_map);
  COPY_IF_PRESENT(start_index_map, scatter_dims_to_operand_dims);
  COPY_IF_PRESENT(slice_sizes, slice_sizes);
#undef COPY_IF_PRESENT
  return options;
}

}  // namespace

model::Options read_options(schema::BuiltinOperator code, const schema::Operator& op, FlatBufferReader& reader) {
  using enum schema::BuiltinOperator;
  const auto from = [&](const auto* table) { return copy_fields(table, reader); };
  // As in LiteRT, options that belong to another op count as none: these accessors then give null.
  switch (code) {
    case CONV_2D: return from(op.builtin_options_as_Conv2DOptions());
    case DEPTHWISE_CONV_2D: return from(op.builtin_options_as_DepthwiseConv2DOptions());
    case TRANSPOSE_CONV: return from(op.builtin_options_as_TransposeConvOptions());
    case CONV_3D:
    case CONV_3D_TRANSPOSE: return from(op.builtin_options_as_Conv3DOptions());
    case AVERAGE_POOL_2D:
    case MAX_POOL_2D:
    case L2_POOL_2D: return from(op.builtin_options_as_Pool2DOptions());
    case FULLY_CONNECTED: return from(op.builtin_options_as_FullyConnectedOptions());
    case BATCH_MATMUL: return from(op.builtin_options_as_BatchMatMulOptions());
    case ADD: return from(op.builtin_options_as_AddOptions());
    case SUB: return from(op.builtin_options_as_SubOptions());
    case MUL: return from(op.builtin_options_as_MulOptions());
    case DIV: return from(op.builtin_options_as_DivOptions());
    case LEAKY_RELU: return from(op.builtin_options_as_LeakyReluOptions());
    case GELU: return from(op.builtin_options_as_GeluOptions());
    case MEAN:
    case SUM:
    case REDUCE_MAX:
    case REDUCE_MIN:
    case REDUCE_PROD:
    case REDUCE_ALL:
    case REDUCE_ANY: return from(op.builtin_options_as_ReducerOptions());
    case CUMSUM: return from(op.builtin_options_as_CumsumOptions());
    case SOFTMAX: return from(op.builtin_options_as_SoftmaxOptions());
    case L2_NORMALIZATION: return from(op.builtin_options_as_L2NormOptions());
    case LOCAL_RESPONSE_NORMALIZATION: return from(op.builtin_options_as_LocalResponseNormalizationOptions());
    case RESHAPE: return from(op.builtin_options_as_ReshapeOptions());
    case SQUEEZE: return from(op.builtin_options_as_SqueezeOptions());
    case CONCATENATION: return from(op.builtin_options_as_ConcatenationOptions());
    case PACK: return from(op.builtin_options_as_PackOptions());
    case UNPACK: return from(op.builtin_options_as_UnpackOptions());
    case STRIDED_SLICE: return from(op.builtin_options_as_StridedSliceOptions());
    case MIRROR_PAD: return from(op.builtin_options_as_MirrorPadOptions());
    case SPACE_TO_DEPTH: return from(op.builtin_options_as_SpaceToDepthOptions());
    case DEPTH_TO_SPACE: return from(op.builtin_options_as_DepthToSpaceOptions());
    case REVERSE_SEQUENCE: return from(op.builtin_options_as_ReverseSequenceOptions());
    case RESIZE_BILINEAR: return from(op.builtin_options_as_ResizeBilinearOptions());
    case RESIZE_NEAREST_NEIGHBOR: return from(op.builtin_options_as_ResizeNearestNeighborOptions());
    case GATHER: return from(op.builtin_options_as_GatherOptions());
    case ONE_HOT: return from(op.builtin_options_as_OneHotOptions());
    case LSTM: return from(op.builtin_options_as_LSTMOptions());
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return from(op.builtin_options_as_UnidirectionalSequenceLSTMOptions());
    case BIDIRECTIONAL_SEQUENCE_LSTM: return from(op.builtin_options_as_BidirectionalSequenceLSTMOptions());
    case RNN: return from(op.builtin_options_as_RNNOptions());
    case UNIDIRECTIONAL_SEQUENCE_RNN: return from(op.builtin_options_as_SequenceRNNOptions());
    case BIDIRECTIONAL_SEQUENCE_RNN: return from(op.builtin_options_as_BidirectionalSequenceRNNOptions());
    case SVDF: return from(op.builtin_options_as_SVDFOptions());
    case FAKE_QUANT: return from(op.builtin_options_as_FakeQuantOptions());
    case BUCKETIZE: return from(op.builtin_options_as_BucketizeOptions());
    case EMBEDDING_LOOKUP_SPARSE: return from(op.builtin_options_as_EmbeddingLookupSparseOptions());
    case LSH_PROJECTION: return from(op.builtin_options_as_LSHProjectionOptions());
    case RANDOM_UNIFORM:
    case RANDOM_STANDARD_NORMAL:
    case MULTINOMIAL: return from(op.builtin_options_as_RandomOptions());
    case REDUCE_WINDOW: return from(op.builtin_options_2_as_ReduceWindowOptions());
    case STABLEHLO_CASE: return from(op.builtin_options_2_as_StablehloCaseOptions());
    case STABLEHLO_GATHER: return from(op.builtin_options_2_as_StablehloGatherOptions());
    case STABLEHLO_PAD: return from(op.builtin_options_2_as_StablehloPadOptions());
    case STABLEHLO_REDUCE_WINDOW: return from(op.builtin_options_2_as_StablehloReduceWindowOptions());
    case STABLEHLO_RNG_BIT_GENERATOR: return from(op.builtin_options_2_as_StablehloRngBitGeneratorOptions());
    case STABLEHLO_SCATTER: return from(op.builtin_options_2_as_StablehloScatterOptions());
    case IF: return from(op.builtin_options_as_IfOptions());
    case WHILE: return from(op.builtin_options_as_WhileOptions());
    case CALL_ONCE: return from(op.builtin_options_as_CallOnceOptions());
    case VAR_HANDLE: return from(op.builtin_options_as_VarHandleOptions());
    case STABLEHLO_COMPOSITE: return from(op.builtin_options_2_as_StableHLOCompositeOptions());
    default: return {};
  }
}

}  // namespace litefuse::tflite

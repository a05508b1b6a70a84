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
  COPY_IF_PRESENT(padding, padding);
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
    case CONV_3D: return from(op.builtin_options_as_Conv3DOptions());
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
    case IF: return from(op.builtin_options_as_IfOptions());
    case WHILE: return from(op.builtin_options_as_WhileOptions());
    case CALL_ONCE: return from(op.builtin_options_as_CallOnceOptions());
    case VAR_HANDLE: return from(op.builtin_options_as_VarHandleOptions());
    case STABLEHLO_COMPOSITE: return from(op.builtin_options_2_as_StableHLOCompositeOptions());
    default: return {};
  }
}

}  // namespace litefuse::tflite

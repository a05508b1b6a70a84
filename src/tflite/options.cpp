#include "tflite/options.h"

#include <algorithm>
#include <variant>

#include "tflite/schema.h"

namespace litefuse::tflite {
namespace {

using O = model::Options;

// How a field is stored, and the member that it fills.
struct Byte {
  int32_t O::*member;
};
struct Word {
  int32_t O::*member;
};
struct Float {
  float O::*member;
};
struct Text {
  std::string O::*member;
};
struct Dims {};
struct Unused {};

// One member of the schema's BuiltinOptions union, or of its BuiltinOptions2.
struct Layout {
  std::vector<std::string_view> ops;
  uint8_t type;
  std::vector<std::variant<Byte, Word, Float, Text, Dims, Unused>> fields;  // By id.
  bool is_in_second_union = false;
};

const std::vector<Layout>& layouts() {
  constexpr Byte kActivation{&O::activation};
  constexpr Byte kPadding{&O::padding};
  constexpr Word kStrideW{&O::stride_w};
  constexpr Word kStrideH{&O::stride_h};
  constexpr Word kDilationW{&O::dilation_w};
  constexpr Word kDilationH{&O::dilation_h};
  constexpr Word kAxis{&O::axis};
  constexpr Byte kAlignCorners{&O::align_corners};
  constexpr Byte kHalfPixelCenters{&O::half_pixel_centers};
  constexpr Byte kBiasType{&O::quantized_bias_type};
  constexpr Float kCellClip{&O::cell_clip};
  constexpr Float kProjClip{&O::proj_clip};
  static const std::vector<Layout> kLayouts = {
      {{"CONV_2D"}, 1, {kPadding, kStrideW, kStrideH, kActivation, kDilationW, kDilationH, kBiasType}},
      {{"DEPTHWISE_CONV_2D"}, 2, {kPadding, kStrideW, kStrideH, Unused{}, kActivation, kDilationW, kDilationH}},
      {{"AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"},
       5,
       {kPadding, kStrideW, kStrideH, Word{&O::filter_w}, Word{&O::filter_h}, kActivation}},
      {{"FULLY_CONNECTED"}, 8, {kActivation, Byte{&O::weights_format}, Byte{&O::keep_dims}, Unused{}, kBiasType}},
      {{"SOFTMAX"}, 9, {Float{&O::beta}}},
      {{"CONCATENATION"}, 10, {kAxis, kActivation}},
      {{"ADD"}, 11, {kActivation, Byte{&O::pot_scale_int16}}},
      {{"L2_NORMALIZATION"}, 12, {kActivation}},
      {{"RESIZE_BILINEAR"}, 15, {Unused{}, Unused{}, kAlignCorners, kHalfPixelCenters}},
      {{"RESHAPE"}, 17, {Dims{}}},
      {{"SPACE_TO_DEPTH"}, 19, {Word{&O::block_size}}},
      {{"MUL"}, 21, {kActivation}},
      {{"GATHER"}, 23, {kAxis, Word{&O::batch_dims}}},
      {{"MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ALL", "REDUCE_ANY"},
       27,
       {Byte{&O::keep_dims}}},
      {{"SUB"}, 28, {kActivation, Byte{&O::pot_scale_int16}}},
      {{"DIV"}, 29, {kActivation}},
      {{"SQUEEZE"}, 30, {Dims{}}},
      {{"STRIDED_SLICE"},
       32,
       {Word{&O::begin_mask}, Word{&O::end_mask}, Word{&O::ellipsis_mask}, Word{&O::new_axis_mask},
        Word{&O::shrink_axis_mask}, Byte{&O::offset}}},
      {{"TRANSPOSE_CONV"}, 49, {kPadding, kStrideW, kStrideH, kActivation, kBiasType}},
      {{"PACK"}, 59, {Unused{}, kAxis}},
      {{"UNPACK"}, 64, {Unused{}, kAxis}},
      {{"RESIZE_NEAREST_NEIGHBOR"}, 74, {kAlignCorners, kHalfPixelCenters}},
      {{"LEAKY_RELU"}, 75, {Float{&O::alpha}}},
      {{"MIRROR_PAD"}, 77, {Byte{&O::mirror_mode}}},
      {{"DEPTH_TO_SPACE"}, 94, {Word{&O::block_size}}},
      {{"BATCH_MATMUL"}, 101, {Byte{&O::adj_x}, Byte{&O::adj_y}}},
      {{"LOCAL_RESPONSE_NORMALIZATION"}, 13, {Word{&O::radius}, Float{&O::bias}, Float{&O::alpha}, Float{&O::beta}}},
      {{"ONE_HOT"}, 61, {kAxis}},
      {{"CUMSUM"}, 102, {Byte{&O::exclusive}, Byte{&O::reverse}}},
      {{"CONV_3D"},
       106,
       {kPadding, Word{&O::stride_d}, kStrideW, kStrideH, kActivation, Word{&O::dilation_d}, kDilationW, kDilationH}},
      {{"GELU"}, 116, {Byte{&O::approximate}}},
      {{"LSTM"}, 14, {kActivation, kCellClip, kProjClip, Byte{&O::kernel_type}}},
      {{"UNIDIRECTIONAL_SEQUENCE_LSTM"},
       71,
       {kActivation, kCellClip, kProjClip, Byte{&O::time_major}, Unused{}, Byte{&O::diagonal_recurrent_tensors}}},
      {{"REVERSE_SEQUENCE"}, 87, {Word{&O::seq_dim}, Word{&O::batch_dim}}},
      {{"IF"}, 92, {Word{&O::then_subgraph}, Word{&O::else_subgraph}}},
      {{"WHILE"}, 93, {Word{&O::cond_subgraph}, Word{&O::body_subgraph}}},
      {{"CALL_ONCE"}, 103, {Word{&O::init_subgraph}}},
      {{"VAR_HANDLE"}, 111, {Text{&O::container}, Text{&O::shared_name}}},
      {{"STABLEHLO_COMPOSITE"}, 21, {Text{&O::composite_name}, Word{&O::decomposition_subgraph}}, true},
  };
  return kLayouts;
}

struct FieldReader {
  const Table& table;
  int id;
  O& options;

  void operator()(Byte field) const {
    options.*field.member = table.scalar(id, static_cast<uint8_t>(options.*field.member));
  }
  void operator()(Word field) const { options.*field.member = table.scalar(id, options.*field.member); }
  void operator()(Float field) const { options.*field.member = table.scalar<float>(id); }
  void operator()(Text field) const { options.*field.member = table.string(id); }
  void operator()(Dims /*field*/) const { options.dims = table.vector<int32_t, int64_t>(id); }
  void operator()(Unused /*field*/) const {}
};

}  // namespace

model::Options read_options(std::string_view name, const Table& op) {
  model::Options options;
  namespace field = schema::operator_;
  for (const Layout& layout : layouts()) {
    const auto type =
        op.scalar<uint8_t>(layout.is_in_second_union ? field::kBuiltinOptions2Type : field::kBuiltinOptionsType);
    // As in LiteRT, options that belong to another op count as none.
    if (layout.type != type || std::find(layout.ops.begin(), layout.ops.end(), name) == layout.ops.end()) continue;
    const Table table = op.table(layout.is_in_second_union ? field::kBuiltinOptions2 : field::kBuiltinOptions);
    for (int id = 0; id < std::ssize(layout.fields); ++id)
      std::visit(FieldReader{table, id, options}, layout.fields[id]);
  }
  return options;
}

}  // namespace litefuse::tflite

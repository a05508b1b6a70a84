#include "parameters.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <variant>

namespace litefuse::delegate {
namespace {

using O = model::Options;

// The C type of a field, and the member that it fills, if any.
struct Int {
  int32_t O::*member = nullptr;
};
struct Bool {
  int32_t O::*member = nullptr;
};
struct Float {
  float O::*member;
};
// An enum that has "unknown" before the schema's first value.
struct Shifted {
  int32_t O::*member;
};
// Hosts that predate this version of the op end the struct before it.
struct BiasType {
  int since_version;
};
struct Dims {};  // Eight ints, and how many of them count.

struct Layout {
  std::vector<std::string_view> ops;
  std::vector<std::variant<Int, Bool, Float, Shifted, BiasType, Dims>> fields;
};

const std::vector<Layout>& layouts() {
  constexpr Shifted kPadding{&O::padding};
  constexpr Int kActivation{&O::activation};
  constexpr Int kStrideW{&O::stride_w};
  constexpr Int kStrideH{&O::stride_h};
  constexpr Int kDilationW{&O::dilation_w};
  constexpr Int kDilationH{&O::dilation_h};
  constexpr Int kAxis{&O::axis};
  static const std::vector<Layout> kLayouts = {
      {{"CONV_2D"}, {kPadding, kStrideW, kStrideH, kActivation, kDilationW, kDilationH, BiasType{7}}},
      {{"CONV_3D", "CONV_3D_TRANSPOSE"},
       {kPadding, kStrideW, kStrideH, Int{&O::stride_d}, kDilationW, kDilationH, Int{&O::dilation_d}, kActivation}},
      {{"DEPTHWISE_CONV_2D"}, {kPadding, kStrideW, kStrideH, Int{}, kActivation, kDilationW, kDilationH}},
      {{"TRANSPOSE_CONV"}, {kPadding, kStrideW, kStrideH, kActivation, BiasType{5}}},
      {{"AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"},
       {kPadding, kStrideW, kStrideH, Int{&O::filter_w}, Int{&O::filter_h}, kActivation}},
      {{"FULLY_CONNECTED"}, {kActivation, Int{&O::weights_format}, Bool{&O::keep_dims}, Bool{}, BiasType{10}}},
      {{"BATCH_MATMUL"}, {Bool{&O::adj_x}, Bool{&O::adj_y}}},
      {{"ADD", "SUB"}, {kActivation, Bool{&O::pot_scale_int16}}},
      {{"MUL", "DIV", "L2_NORMALIZATION"}, {kActivation}},
      {{"SOFTMAX"}, {Float{&O::beta}}},
      {{"LEAKY_RELU"}, {Float{&O::alpha}}},
      {{"GELU"}, {Bool{&O::approximate}}},
      {{"LOCAL_RESPONSE_NORMALIZATION"}, {Int{&O::radius}, Float{&O::bias}, Float{&O::alpha}, Float{&O::beta}}},
      {{"MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ALL", "REDUCE_ANY"}, {Bool{&O::keep_dims}}},
      {{"CUMSUM"}, {Bool{&O::exclusive}, Bool{&O::reverse}}},
      {{"CONCATENATION"}, {kAxis, kActivation}},
      {{"RESHAPE", "SQUEEZE"}, {Dims{}}},
      {{"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}, {Bool{&O::align_corners}, Bool{&O::half_pixel_centers}}},
      {{"SPACE_TO_DEPTH", "DEPTH_TO_SPACE"}, {Int{&O::block_size}}},
      {{"GATHER"}, {kAxis, Int{&O::batch_dims}}},
      {{"STRIDED_SLICE"},
       {Int{&O::begin_mask}, Int{&O::end_mask}, Int{&O::ellipsis_mask}, Int{&O::new_axis_mask},
        Int{&O::shrink_axis_mask}, Bool{&O::offset}}},
      {{"PACK", "UNPACK"}, {Int{}, kAxis}},
      {{"ONE_HOT"}, {kAxis}},
      {{"MIRROR_PAD"}, {Shifted{&O::mirror_mode}}},
      {{"REVERSE_SEQUENCE"}, {Int{&O::seq_dim}, Int{&O::batch_dim}}},
      // Their structs only repeat what their tensors tell.
      {{"ARG_MAX", "ARG_MIN", "CAST", "SHAPE", "SPLIT", "SPLIT_V"}, {}},
  };
  return kLayouts;
}

class FieldReader {
 public:
  FieldReader(const std::byte* data, int version, O& options) : data_(data), version_(version), options_(options) {}

  void operator()(Int field) { store(field.member, next<int32_t>()); }
  void operator()(Bool field) { store(field.member, next<uint8_t>()); }
  void operator()(Float field) { options_.*field.member = next<float>(); }
  void operator()(Shifted field) { store(field.member, next<int32_t>() - 1); }

  void operator()(BiasType field) {
    // The host and the schema give int32 and int64 the same numbers.
    const int32_t type = version_ >= field.since_version ? next<int32_t>() : 0;
    options_.quantized_bias_type = type == 2 || type == 4 ? type : 0;
  }

  void operator()(Dims /*field*/) {
    const auto dims = next<std::array<int32_t, 8>>();
    options_.dims.assign(dims.begin(), dims.begin() + std::clamp<int32_t>(next<int32_t>(), 0, dims.size()));
  }

 private:
  template <typename T>
  T next() {
    T value{};
    offset_ = (offset_ + alignof(T) - 1) / alignof(T) * alignof(T);
    std::memcpy(&value, data_ + offset_, sizeof value);
    offset_ += sizeof value;
    return value;
  }

  void store(int32_t O::*member, int32_t value) {
    if (member != nullptr) options_.*member = value;
  }

  const std::byte* data_;
  int version_;
  O& options_;
  size_t offset_ = 0;
};

}  // namespace

bool read_parameters(const host::Node& node, int version, model::Op& op) {
  if (op.is_custom) {
    if (node.custom_data != nullptr)
      op.options.custom.assign(node.custom_data, node.custom_data + node.custom_data_size);
    return true;
  }
  if (node.builtin_data == nullptr) return true;
  for (const Layout& layout : layouts()) {
    if (std::ranges::find(layout.ops, op.name) == layout.ops.end()) continue;
    FieldReader reader(node.builtin_data, version, op.options);
    for (const auto& field : layout.fields) std::visit(reader, field);
    return true;
  }
  return false;
}

}  // namespace litefuse::delegate

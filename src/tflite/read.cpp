#include "tflite/read.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "lower/budget.h"
#include "tflite/options.h"
#include "tflite/schema.h"
#include "tflite/sparse.h"
#include "tflite/table.h"

namespace litefuse {
namespace {

using tflite::Table;
namespace schema = tflite::schema;

struct TensorType {
  std::string_view name;
  std::optional<ElementType> type;
  model::Kind kind = model::Kind::kPlain;
  int packed_bits = 0;
};

// Indexed by the schema's TensorType.
constexpr std::array<TensorType, 23> kTypes = {{{"float32", ElementType::kF32},
                                                {"float16", ElementType::kF16},
                                                {"int32", ElementType::kI32},
                                                {"uint8", ElementType::kU8},
                                                {"int64", ElementType::kI64},
                                                {"string"},
                                                {"bool", ElementType::kBool},
                                                {"int16", ElementType::kI16},
                                                {"complex64", ElementType::kI64, model::Kind::kComplex},
                                                {"int8", ElementType::kI8},
                                                {"float64"},
                                                {"complex128"},
                                                {"uint64"},
                                                {"resource", std::nullopt, model::Kind::kResource},
                                                {"variant"},
                                                {"uint32"},
                                                {"uint16"},
                                                {"int4", ElementType::kI8, model::Kind::kPlain, 4},
                                                {"bfloat16"},
                                                {"int2", ElementType::kI8, model::Kind::kPlain, 2},
                                                {"uint4"},
                                                {"float8_e4m3fn"},
                                                {"float8_e5m2"}}};

bool is_aligned(const std::byte* address, int64_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

Bytes aligned_copy(std::span<const std::byte> bytes) { return Bytes::of(std::vector(bytes.begin(), bytes.end())); }

int checked_index(int64_t index, size_t count, const char* what) {
  if (index < 0 || std::cmp_greater_equal(index, count)) reject("it names {} {}, but there are {}", what, index, count);
  return static_cast<int>(index);
}

model::Quantization read_quantization(const Table& table) {
  namespace field = schema::quantization_parameters;
  model::Quantization quantization{table.vector<float>(field::kScale), table.vector<int64_t>(field::kZeroPoint),
                                   table.scalar<int32_t>(field::kQuantizedDimension)};
  const size_t count = quantization.scales.size();
  if (count == 0) return {};
  if (quantization.zero_points.size() == 1)
    quantization.zero_points.assign(count, int64_t{quantization.zero_points[0]});
  if (quantization.zero_points.size() != count) {
    reject("it has {} scales but {} zero points", count, quantization.zero_points.size());
  }
  return quantization;
}

std::vector<model::NamedTensor> read_names(const std::vector<Table>& tables, const model::Subgraph& subgraph) {
  std::vector<model::NamedTensor> names;
  for (const Table& table : tables) {
    const auto index = table.scalar<uint32_t>(schema::tensor_map::kTensorIndex);
    names.push_back({table.string(schema::tensor_map::kName), checked_index(index, subgraph.tensors.size(), "tensor")});
  }
  return names;
}

// Absent unless the tensor is quantized in blocks along its last axis.
Table blocks_of(const Table& tensor) {
  constexpr uint8_t kBlockwise = 2;
  const Table quantization = tensor.table(schema::tensor::kQuantization);
  if (quantization.scalar<uint8_t>(schema::quantization_parameters::kDetailsType) != kBlockwise) return {};
  const Table blocks = quantization.table(schema::quantization_parameters::kDetails);
  return blocks.view(schema::blockwise_quantization::kBlockShape).empty() ? blocks : Table();
}

void read_blocks(const Table& source, const model::Subgraph& subgraph, model::Tensor& tensor) {
  namespace field = schema::blockwise_quantization;
  const Table blocks = blocks_of(source);
  if (!blocks.is_present()) return;
  const auto at = [&](int32_t index) {
    return &subgraph.tensors[checked_index(index, subgraph.tensors.size(), "tensor")];
  };
  const model::Tensor& scales = *at(blocks.scalar<int32_t>(field::kScales));
  const auto zero_points = blocks.scalar<int32_t>(field::kZeroPoints);
  source.charge(element_count(scales.shape) * (sizeof(float) + sizeof(int64_t)));
  model::set_block_quantization(tensor, blocks.scalar<int32_t>(field::kBlockSize), scales,
                                zero_points < 0 ? nullptr : at(zero_points));
}

void check_count(const std::vector<Table>& subgraphs, int field, const char* what) {
  size_t count = 0;
  for (const Table& subgraph : subgraphs) count += subgraph.view(field, sizeof(uint32_t)).size() / sizeof(uint32_t);
  if (count > kMaxOps) reject("it has {} {}, above the limit of {}", count, what, kMaxOps);
}

class Reader {
 public:
  explicit Reader(const Bytes& file)
      : file_(std::make_shared<const Bytes>(is_aligned(file.data(), 8) ? file : aligned_copy(file.as<std::byte>()))),
        root_(Table::root(file_->as<std::byte>())),
        buffers_(root_.tables(schema::model::kBuffers)),
        codes_(root_.tables(schema::model::kOperatorCodes)) {}

  model::Model read() const {
    const auto version = root_.scalar<uint32_t>(schema::model::kVersion);
    if (version != 3) reject("the file has schema version {}, and only version 3 is known", version);
    model::Model model;
    const std::vector<Table> subgraphs = root_.tables(schema::model::kSubgraphs);
    check_count(subgraphs, schema::sub_graph::kTensors, "tensors");
    check_count(subgraphs, schema::sub_graph::kOperators, "ops");
    for (const Table& table : subgraphs) {
      const std::string where = model.subgraphs.empty() ? "" : fmt::format("subgraph {}, ", model.subgraphs.size());
      model.subgraphs.push_back(read_subgraph(table, where));
    }
    if (model.subgraphs.empty()) reject("the model has no subgraph");
    for (const Table& table : root_.tables(schema::model::kSignatureDefs)) {
      model.signatures.push_back(read_signature(table, model));
    }
    for (const Table& table : root_.tables(schema::model::kMetadata)) {
      // LiteRT, too, passes over an entry that names no buffer.
      const auto index = table.scalar<uint32_t>(schema::metadata::kBuffer);
      if (index < buffers_.size())
        model.metadata.push_back({table.string(schema::metadata::kName), aligned(buffer_bytes(index), 8)});
    }
    return model;
  }

 private:
  static model::Signature read_signature(const Table& table, const model::Model& model) {
    namespace field = schema::signature_def;
    model::Signature signature{.key = table.string(field::kSignatureKey)};
    try {
      signature.subgraph =
          checked_index(table.scalar<uint32_t>(field::kSubgraphIndex), model.subgraphs.size(), "subgraph");
      signature.inputs = read_names(table.tables(field::kInputs), model.subgraphs[signature.subgraph]);
      signature.outputs = read_names(table.tables(field::kOutputs), model.subgraphs[signature.subgraph]);
    } catch (const InputError& error) {
      reject("signature \"{}\": {}", signature.key, error.what());
    }
    return signature;
  }

  model::Subgraph read_subgraph(const Table& table, const std::string& where) const {
    namespace field = schema::sub_graph;
    model::Subgraph subgraph{.name = table.string(field::kName),
                             .inputs = table.vector<int32_t>(field::kInputs),
                             .outputs = table.vector<int32_t>(field::kOutputs)};
    const std::vector<Table> sources = table.tables(field::kTensors);
    subgraph.tensors.resize(sources.size());
    const auto for_each_tensor = [&](const auto& read) {
      for (size_t index = 0; index < sources.size(); ++index) {
        try {
          read(sources[index], subgraph.tensors[index]);
        } catch (const InputError& error) {
          reject("{}tensor {} (\"{}\"): {}", where, index, subgraph.tensors[index].name, error.what());
        }
      }
    };
    for_each_tensor([&](const Table& source, model::Tensor& tensor) { read_tensor(source, tensor); });
    for_each_tensor([&](const Table& source, model::Tensor& tensor) { read_blocks(source, subgraph, tensor); });
    for (const Table& source : table.tables(field::kOperators)) {
      try {
        subgraph.ops.push_back(read_op(source, subgraph.tensors.size()));
      } catch (const InputError& error) {
        reject("{}op {}: {}", where, subgraph.ops.size(), error.what());
      }
    }
    try {
      for (const int index : subgraph.inputs) checked_index(index, subgraph.tensors.size(), "tensor");
      for (const int index : subgraph.outputs) checked_index(index, subgraph.tensors.size(), "tensor");
    } catch (const InputError& error) {
      reject("{}the list of inputs and outputs: {}", where, error.what());
    }
    return subgraph;
  }

  void read_tensor(const Table& table, model::Tensor& tensor) const {
    namespace field = schema::tensor;
    tensor.name = table.string(field::kName);
    tensor.shape = table.vector<int32_t, int64_t>(field::kShape);
    check_stored_shape(tensor.shape);
    tensor.shape_signature = table.vector<int32_t, int64_t>(field::kShapeSignature);
    if (tensor.shape_signature.size() != tensor.shape.size()) tensor.shape_signature = tensor.shape;
    tensor.is_variable = table.scalar<uint8_t>(field::kIsVariable) != 0;
    const Table quantization = table.table(field::kQuantization);
    tensor.quantization = read_quantization(quantization);

    const auto code = table.scalar<uint8_t>(field::kType);
    if (code >= kTypes.size()) {
      tensor.type_name = fmt::format("type {}", code);
    } else if (quantization.scalar<uint8_t>(schema::quantization_parameters::kDetailsType) != 0 &&
               !blocks_of(table).is_present()) {
      tensor.type_name = fmt::format("{} with an unknown kind of quantization", kTypes[code].name);
    } else if (table.scalar<uint32_t>(field::kExternalBuffer) != 0) {
      tensor.type_name = fmt::format("{} stored in another file", kTypes[code].name);
    } else {
      tensor.type_name = kTypes[code].name;
      tensor.type = kTypes[code].type;
      tensor.kind = kTypes[code].kind;
      tensor.packed_bits = kTypes[code].packed_bits;
    }
    if (tensor.type) read_constant(table, *tensor.type, tensor);
    if (tensor.packed_bits > 0 && !tensor.constant) tensor.type.reset();
  }

  void read_constant(const Table& table, ElementType type, model::Tensor& tensor) const {
    constexpr int64_t kSparseExpansion = 16;  // Even a model with one weight in 250 left passes.
    const auto index = table.scalar<uint32_t>(schema::tensor::kBuffer);
    if (index == 0) return;
    const std::span<const std::byte> bytes = buffer_bytes(index);
    const int64_t size = element_count(tensor.shape) * byte_size(type);
    if (const Table sparsity = table.table(schema::tensor::kSparsity); sparsity.is_present()) {
      if (tensor.packed_bits > 0) reject("sparse {} is not supported", tensor.type_name);
      table.charge(size / kSparseExpansion);
      tensor.constant = tflite::densify(tensor.sparsity.emplace(tflite::read_sparsity(sparsity)), tensor.shape,
                                        byte_size(type), bytes);
    } else if (bytes.empty()) {
      return;
    } else if (tensor.packed_bits > 0) {
      table.charge(bytes.size());
      model::set_packed_constant(tensor, Bytes(file_, bytes));
    } else if (std::ssize(bytes) == size) {
      tensor.constant = aligned(bytes, byte_size(type));
    } else {
      reject("{} {} takes {} bytes, but its buffer has {}", tensor.type_name, to_string(tensor.shape), size,
             bytes.size());
    }
  }

  std::span<const std::byte> buffer_bytes(uint32_t index) const {
    const Table& buffer = buffers_[checked_index(index, buffers_.size(), "buffer")];
    return payload(buffer, schema::buffer::kData, schema::buffer::kOffset, schema::buffer::kSize);
  }

  Bytes aligned(std::span<const std::byte> bytes, int64_t alignment) const {
    if (is_aligned(bytes.data(), alignment)) return {file_, bytes};
    root_.charge(bytes.size());
    return aligned_copy(bytes);
  }

  // Bytes that are either a vector of the table or, in a large file, a range after the FlatBuffer.
  std::span<const std::byte> payload(const Table& table, int vector_field, int offset_field, int size_field) const {
    const auto offset = table.scalar<uint64_t>(offset_field);
    if (offset <= 1) return table.view(vector_field);
    const auto size = table.scalar<uint64_t>(size_field);
    if (offset > file_->size() || size > file_->size() - offset) {
      reject("its {} bytes at offset {} lie outside the file, which has {}", size, offset, file_->size());
    }
    return {file_->data() + offset, size};
  }

  model::Op read_op(const Table& table, size_t tensor_count) const {
    namespace field = schema::operator_;
    const Table& code = codes_[checked_index(table.scalar<uint32_t>(field::kOpcodeIndex), codes_.size(), "op code")];
    model::Op op{.name = model::builtin_name(
                     std::max<int32_t>(code.scalar<int8_t>(schema::operator_code::kDeprecatedBuiltinCode),
                                       code.scalar<int32_t>(schema::operator_code::kBuiltinCode))),
                 .inputs = table.vector<int32_t>(field::kInputs),
                 .outputs = table.vector<int32_t>(field::kOutputs),
                 .intermediates = table.vector<int32_t>(field::kIntermediates)};
    for (const int index : op.intermediates) checked_index(index, tensor_count, "tensor");
    for (const int index : op.inputs) {
      if (index != model::kAbsent) checked_index(index, tensor_count, "tensor");
    }
    for (const int index : op.outputs) checked_index(index, tensor_count, "tensor");

    op.is_custom = op.name == "CUSTOM";
    if (op.is_custom) {
      op.name = code.string(schema::operator_code::kCustomCode);
      const auto bytes =
          payload(table, field::kCustomOptions, field::kLargeCustomOptionsOffset, field::kLargeCustomOptionsSize);
      table.charge(bytes.size());
      for (const std::byte byte : bytes) op.options.custom.push_back(std::to_integer<uint8_t>(byte));
    } else {
      op.options = tflite::read_options(op.name, table);
    }
    return op;
  }

  std::shared_ptr<const Bytes> file_;
  Table root_;
  std::vector<Table> buffers_;
  std::vector<Table> codes_;
};

}  // namespace

model::Model read_tflite(const Bytes& file, std::string_view source) {
  const std::span<const char> text = file.as<char>();
  if (text.empty()) reject("{}: the file is empty", source);
  if (text.size() < 8 || std::string_view(&text[4], 4) != "TFL3") {
    reject("{}: not a .tflite model (it lacks the identifier \"TFL3\"); it begins with {}", source,
           quote_first_bytes({text.data(), text.size()}));
  }
  try {
    return Reader(file).read();
  } catch (const InputError& error) {
    reject("{}: {}", source, error.what());
  }
}

}  // namespace litefuse

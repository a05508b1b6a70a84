#include "litert/file/read.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "graph/build/budget.h"
#include "graph/infer.h"
#include "litert/file/flatbuffer_reader.h"
#include "litert/file/options.h"
#include "litert/file/schema.h"
#include "litert/file/sparse.h"
#include "litert/model/prepare.h"

namespace litefuse {
namespace {

namespace schema = tflite::schema;

static_assert(std::endian::native == std::endian::little, "constants are used as the file stores them");

// How litefuse holds one of the schema's types.
struct Representation {
  std::optional<ElementType> type;
  model::Kind kind = model::Kind::kPlain;
  int packed_bits = 0;
};

Representation represent(schema::TensorType type) {
  using enum schema::TensorType;
  switch (type) {
    case FLOAT32: return {ElementType::kF32};
    case FLOAT16: return {ElementType::kF16};
    case INT64: return {ElementType::kI64};
    case INT32: return {ElementType::kI32};
    case INT16: return {ElementType::kI16};
    case INT8: return {ElementType::kI8};
    case INT4: return {ElementType::kI8, model::Kind::kPlain, 4};
    case INT2: return {ElementType::kI8, model::Kind::kPlain, 2};
    case UINT8: return {ElementType::kU8};
    case BOOL: return {ElementType::kBool};
    case BFLOAT16: return {ElementType::kI16, model::Kind::kBfloat16};
    case UINT16: return {ElementType::kI16, model::Kind::kUnsigned};
    case UINT32: return {ElementType::kI32, model::Kind::kUnsigned};
    case UINT64: return {ElementType::kI64, model::Kind::kUnsigned};
    case COMPLEX64: return {ElementType::kI64, model::Kind::kComplex};
    case RESOURCE: return {std::nullopt, model::Kind::kResource};
    default: return {};
  }
}

// As in "float32".
std::string name_of(schema::TensorType type) {
  std::string name = schema::EnumNameTensorType(type);
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;  // Whatever the locale.
  return name.empty() ? fmt::format("type {}", static_cast<uint8_t>(type)) : name;
}

bool is_aligned(const std::byte* address, int64_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

Bytes aligned_copy(std::span<const std::byte> bytes) { return Bytes::of(std::vector(bytes.begin(), bytes.end())); }

int checked_index(int64_t index, size_t count, const char* what) {
  if (index < 0 || std::cmp_greater_equal(index, count)) reject("it names {} {}, but there are {}", what, index, count);
  return static_cast<int>(index);
}

// Null unless the tensor is quantized in blocks along its last axis.
const schema::BlockwiseQuantization* blocks_of(const schema::Tensor& tensor) {
  if (tensor.quantization() == nullptr) return nullptr;
  const schema::BlockwiseQuantization* blocks = tensor.quantization()->details_as_BlockwiseQuantization();
  return blocks != nullptr && flatbuffers::VectorLength(blocks->block_shape()) == 0 ? blocks : nullptr;
}

bool has_unknown_quantization(const schema::Tensor& tensor) {
  return tensor.quantization() != nullptr &&
         tensor.quantization()->details_type() != schema::QuantizationDetails::NONE && blocks_of(tensor) == nullptr;
}

void check_counts(const std::vector<const schema::SubGraph*>& subgraphs) {
  uint64_t tensors = 0;
  uint64_t ops = 0;
  for (const schema::SubGraph* subgraph : subgraphs) {
    tensors += flatbuffers::VectorLength(subgraph->tensors());
    ops += flatbuffers::VectorLength(subgraph->operators());
  }
  if (tensors > kMaxOps) reject("it has {} tensors, above the limit of {}", tensors, kMaxOps);
  if (ops > kMaxOps) reject("it has {} ops, above the limit of {}", ops, kMaxOps);
}

class ModelReader {
 public:
  explicit ModelReader(const Bytes& file)
      : file_(std::make_shared<const Bytes>(is_aligned(file.data(), 8) ? file : aligned_copy(file.as<std::byte>()))),
        reader_(file_->as<std::byte>()),
        root_(reader_.verified_root<schema::Model>()),
        buffers_(reader_.tables(root_.buffers())),
        codes_(reader_.tables(root_.operator_codes())) {}

  model::Model read() {
    if (root_.version() != 3) reject("the file has schema version {}, and only version 3 is known", root_.version());
    model::Model model;
    const std::vector<const schema::SubGraph*> subgraphs = reader_.tables(root_.subgraphs());
    check_counts(subgraphs);
    for (const schema::SubGraph* table : subgraphs) {
      const std::string where = model.subgraphs.empty() ? "" : fmt::format("subgraph {}, ", model.subgraphs.size());
      model.subgraphs.push_back(read_subgraph(*table, where));
    }
    if (model.subgraphs.empty()) reject("the model has no subgraph");
    for (const schema::SignatureDef* table : reader_.tables(root_.signature_defs())) {
      model.signatures.push_back(read_signature(*table, model));
    }
    for (const schema::Metadata* table : reader_.tables(root_.metadata())) {
      // LiteRT, too, passes over an entry that names no buffer.
      if (table->buffer() < buffers_.size())
        model.metadata.push_back({reader_.string(table->name()), aligned(buffer_bytes(table->buffer()), 8)});
    }
    model::prepare_ops(model);
    return model;
  }

 private:
  model::Signature read_signature(const schema::SignatureDef& table, const model::Model& model) {
    model::Signature signature{.key = reader_.string(table.signature_key())};
    const auto read_names = [&](const auto* entries) {
      const size_t tensor_count = model.subgraphs[signature.subgraph].tensors.size();
      std::vector<model::NamedTensor> names;
      for (const schema::TensorMap* entry : reader_.tables(entries))
        names.push_back({reader_.string(entry->name()), checked_index(entry->tensor_index(), tensor_count, "tensor")});
      return names;
    };
    try {
      signature.subgraph = checked_index(table.subgraph_index(), model.subgraphs.size(), "subgraph");
      signature.inputs = read_names(table.inputs());
      signature.outputs = read_names(table.outputs());
    } catch (const InputError& error) {
      reject("signature \"{}\": {}", signature.key, error.what());
    }
    return signature;
  }

  model::Subgraph read_subgraph(const schema::SubGraph& table, const std::string& where) {
    model::Subgraph subgraph{.name = reader_.string(table.name()),
                             .inputs = reader_.vector<int>(table.inputs()),
                             .outputs = reader_.vector<int>(table.outputs())};
    const std::vector<const schema::Tensor*> sources = reader_.tables(table.tensors());
    subgraph.tensors.resize(sources.size());
    const auto for_each_tensor = [&](const auto& read) {
      for (size_t index = 0; index < sources.size(); ++index) {
        try {
          read(*sources[index], subgraph.tensors[index]);
        } catch (const InputError& error) {
          reject("{}tensor {} (\"{}\"): {}", where, index, subgraph.tensors[index].name, error.what());
        }
      }
    };
    for_each_tensor([&](const schema::Tensor& source, model::Tensor& tensor) { read_tensor(source, tensor); });
    for_each_tensor(
        [&](const schema::Tensor& source, model::Tensor& tensor) { read_blocks(source, subgraph, tensor); });
    for (const schema::Operator* source : reader_.tables(table.operators())) {
      try {
        subgraph.ops.push_back(read_op(*source, subgraph.tensors.size()));
      } catch (const InputError& error) {
        reject("{}op {}: {}", where, subgraph.ops.size(), error.what());
      }
    }
    try {
      for (const std::vector<int>* indices : {&subgraph.inputs, &subgraph.outputs}) {
        for (const int index : *indices)
          check_stored_shape(subgraph.tensors[checked_index(index, subgraph.tensors.size(), "tensor")].shape);
      }
    } catch (const InputError& error) {
      reject("{}the list of inputs and outputs: {}", where, error.what());
    }
    return subgraph;
  }

  void read_tensor(const schema::Tensor& table, model::Tensor& tensor) {
    tensor.name = reader_.string(table.name());
    tensor.shape = reader_.vector<int64_t>(table.shape());
    check_shape(tensor.shape);
    // Lowering checks the results of float ops, since attention's scores are never stored.
    if (table.type() != schema::TensorType::FLOAT32 || table.is_variable() || table.sparsity() != nullptr)
      check_stored_shape(tensor.shape);
    tensor.shape_signature = reader_.vector<int64_t>(table.shape_signature());
    if (tensor.shape_signature.size() != tensor.shape.size()) tensor.shape_signature = tensor.shape;
    tensor.is_variable = table.is_variable();
    if (table.quantization() != nullptr) tensor.quantization = read_quantization(*table.quantization());

    tensor.type_name = name_of(table.type());
    if (has_unknown_quantization(table)) {
      tensor.type_name += " with an unknown kind of quantization";
    } else if (table.external_buffer() != 0) {
      tensor.type_name += " stored in another file";
    } else {
      const Representation representation = represent(table.type());
      tensor.type = representation.type;
      tensor.kind = representation.kind;
      tensor.packed_bits = representation.packed_bits;
    }
    if (tensor.type) read_constant(table, *tensor.type, tensor);
    if (tensor.packed_bits > 0 && !tensor.constant) tensor.type.reset();
  }

  model::Quantization read_quantization(const schema::QuantizationParameters& table) {
    model::Quantization quantization{reader_.vector<float>(table.scale()), reader_.vector<int64_t>(table.zero_point()),
                                     table.quantized_dimension()};
    const size_t count = quantization.scales.size();
    if (count == 0) return {};
    if (quantization.zero_points.size() == 1)
      quantization.zero_points.assign(count, int64_t{quantization.zero_points[0]});
    if (quantization.zero_points.size() != count) {
      reject("it has {} scales but {} zero points", count, quantization.zero_points.size());
    }
    return quantization;
  }

  // The scales are another tensor, so this comes after all are read.
  void read_blocks(const schema::Tensor& source, const model::Subgraph& subgraph, model::Tensor& tensor) {
    const schema::BlockwiseQuantization* blocks = blocks_of(source);
    if (blocks == nullptr) return;
    const auto at = [&](int32_t index) {
      return &subgraph.tensors[checked_index(index, subgraph.tensors.size(), "tensor")];
    };
    const model::Tensor& scales = *at(blocks->scales());
    if (blocks->zero_points() >= 0) reader_.charge(element_count(scales.shape) * sizeof(float));
    model::set_block_quantization(tensor, blocks->block_size(), scales,
                                  blocks->zero_points() < 0 ? nullptr : at(blocks->zero_points()));
  }

  void read_constant(const schema::Tensor& table, ElementType type, model::Tensor& tensor) {
    constexpr int64_t kSparseExpansion = 16;  // Even a model with one weight in 250 left passes.
    if (table.buffer() == 0) return;
    const std::span<const std::byte> bytes = buffer_bytes(table.buffer());
    const int64_t size = element_count(tensor.shape) * byte_size(type);
    if (table.sparsity() != nullptr) {
      if (tensor.packed_bits > 0) reject("sparse {} is not supported", tensor.type_name);
      reader_.charge(size / kSparseExpansion);
      tensor.sparsity = tflite::read_sparsity(*table.sparsity(), reader_);
      tensor.constant = tflite::densify(*tensor.sparsity, tensor.shape, byte_size(type), bytes);
    } else if (bytes.empty()) {
      return;
    } else if (tensor.packed_bits > 0) {
      model::set_packed_constant(tensor, Bytes(file_, bytes));
    } else if (std::ssize(bytes) == size) {
      tensor.constant = aligned(bytes, byte_size(type));
    } else {
      reject("{} {} takes {} bytes, but its buffer has {}", tensor.type_name, to_string(tensor.shape), size,
             bytes.size());
    }
  }

  std::span<const std::byte> buffer_bytes(uint32_t index) const {
    const schema::Buffer& buffer = *buffers_[checked_index(index, buffers_.size(), "buffer")];
    return payload(buffer.data(), buffer.offset(), buffer.size());
  }

  Bytes aligned(std::span<const std::byte> bytes, int64_t alignment) {
    if (is_aligned(bytes.data(), alignment)) return {file_, bytes};
    reader_.charge(bytes.size());
    return aligned_copy(bytes);
  }

  // Bytes that are either a vector of a table or, in a large file, a range after the FlatBuffer.
  std::span<const std::byte> payload(const flatbuffers::Vector<uint8_t>* vector, uint64_t offset, uint64_t size) const {
    if (offset <= 1) {
      if (vector == nullptr) return {};
      return std::as_bytes(std::span(vector->data(), vector->size()));
    }
    if (offset > file_->size() || size > file_->size() - offset) {
      reject("its {} bytes at offset {} lie outside the file, which has {}", size, offset, file_->size());
    }
    return file_->as<std::byte>().subspan(offset, size);
  }

  model::Op read_op(const schema::Operator& table, size_t tensor_count) {
    const schema::OperatorCode& entry = *codes_[checked_index(table.opcode_index(), codes_.size(), "op code")];
    const auto code =
        std::max(static_cast<schema::BuiltinOperator>(entry.deprecated_builtin_code()), entry.builtin_code());
    model::Op op{.is_custom = code == schema::BuiltinOperator::CUSTOM,
                 .inputs = reader_.vector<int>(table.inputs()),
                 .outputs = reader_.vector<int>(table.outputs()),
                 .intermediates = reader_.vector<int>(table.intermediates())};
    for (const int index : op.intermediates) checked_index(index, tensor_count, "tensor");
    for (const int index : op.inputs) {
      if (index != model::kAbsent) checked_index(index, tensor_count, "tensor");
    }
    for (const int index : op.outputs) checked_index(index, tensor_count, "tensor");

    if (op.is_custom) {
      op.name = reader_.string(entry.custom_code());
      const auto bytes =
          payload(table.custom_options(), table.large_custom_options_offset(), table.large_custom_options_size());
      reader_.charge(bytes.size());
      for (const std::byte byte : bytes) op.options.custom.push_back(std::to_integer<uint8_t>(byte));
    } else {
      op.name = builtin_op_name(static_cast<int>(code));
      op.options = tflite::read_options(code, table, reader_);
    }
    return op;
  }

  std::shared_ptr<const Bytes> file_;
  tflite::FlatBufferReader reader_;
  const schema::Model& root_;
  std::vector<const schema::Buffer*> buffers_;
  std::vector<const schema::OperatorCode*> codes_;
};

}  // namespace

std::string builtin_op_name(int code) {
  const std::string name = schema::EnumNameBuiltinOperator(static_cast<schema::BuiltinOperator>(code));
  return name.empty() ? fmt::format("BUILTIN_{}", code) : name;
}

model::Model read_tflite(const Bytes& file, std::string_view source) {
  const std::span<const char> text = file.as<char>();
  if (text.empty()) reject("{}: the file is empty", source);
  if (text.size() < 8 || std::string_view(&text[4], 4) != "TFL3") {
    reject("{}: not a .tflite model (it lacks the identifier \"TFL3\"); it begins with {}", source,
           quote_first_bytes({text.data(), text.size()}));
  }
  try {
    return ModelReader(file).read();
  } catch (const InputError& error) {
    reject("{}: {}", source, error.what());
  }
}

}  // namespace litefuse

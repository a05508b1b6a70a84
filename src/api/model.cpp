#include <utility>

#include "api/access.h"
#include "api/front_ends.h"

namespace litefuse {
namespace {

const model::Subgraph& subgraph_at(const ModelFile& file, int index) {
  const std::vector<model::Subgraph>& subgraphs = file.model.subgraphs;
  if (index < 0 || index >= std::ssize(subgraphs))
    reject("there is no subgraph {}: the model has {}", index, subgraphs.size());
  return subgraphs[index];
}

const model::Tensor& tensor_at(const ModelFile& file, int subgraph, int index) {
  const std::vector<model::Tensor>& tensors = subgraph_at(file, subgraph).tensors;
  if (index < 0 || index >= std::ssize(tensors))
    reject("there is no tensor {}: the model has {}", index, tensors.size());
  return tensors[index];
}

bool is_readable_constant(const model::Tensor& tensor) { return tensor.constant && tensor.type && !tensor.is_variable; }

std::vector<std::pair<std::string, int>> pairs_of(const std::vector<model::NamedTensor>& tensors) {
  std::vector<std::pair<std::string, int>> pairs;
  pairs.reserve(tensors.size());
  for (const model::NamedTensor& named : tensors) pairs.emplace_back(named.name, named.tensor);
  return pairs;
}

}  // namespace

Model make_model(model::Model&& model, std::string source) {
  return ApiAccess::model(make_model_file(std::move(model), std::move(source)));
}

Model::Model(std::shared_ptr<const ModelFile> file) : file_(std::move(file)) {}
Model Model::from_file(const std::string& path) { return Model(load_model_file(path)); }
Model Model::from_bytes(std::span<const std::byte> bytes) { return Model(load_model_bytes(bytes)); }

std::vector<std::string> Model::signatures() const {
  std::vector<std::string> keys;
  keys.reserve(file_->model.signatures.size());
  for (const model::Signature& signature : file_->model.signatures) keys.push_back(signature.key);
  return keys;
}

std::vector<SignatureInfo> Model::signature_details() const {
  std::vector<SignatureInfo> infos;
  infos.reserve(file_->model.signatures.size());
  for (const model::Signature& signature : file_->model.signatures)
    infos.push_back({signature.key, signature.subgraph, pairs_of(signature.inputs), pairs_of(signature.outputs)});
  return infos;
}

const std::string& Model::source() const { return file_->source; }
int Model::subgraph_count() const { return static_cast<int>(file_->model.subgraphs.size()); }
int Model::tensor_count(int subgraph) const { return static_cast<int>(subgraph_at(*file_, subgraph).tensors.size()); }

TensorDetails Model::tensor(int subgraph, int index) const {
  const model::Tensor& tensor = tensor_at(*file_, subgraph, index);
  TensorDetails details{.name = tensor.name,
                        .type = tensor.type_name,
                        .shape = tensor.shape,
                        .shape_signature = tensor.shape_signature,
                        .quantized_dimension = tensor.quantization.axis,
                        .block_size = tensor.quantization.block_size,
                        .is_variable = tensor.is_variable,
                        .is_constant = is_readable_constant(tensor)};
  if (details.block_size == 0) {
    details.scales = tensor.quantization.scales;
    details.zero_points = tensor.quantization.zero_points;
  }
  if (tensor.sparsity) {
    TensorDetails::Sparsity sparsity{tensor.sparsity->traversal_order, tensor.sparsity->block_map};
    for (const model::Sparsity::Dimension& axis : tensor.sparsity->dimensions)
      sparsity.dimensions.push_back({axis.is_compressed, axis.dense_size, axis.segments, axis.indices});
    details.sparsity = std::move(sparsity);
  }
  return details;
}

std::vector<std::byte> Model::constant(int subgraph, int index) const {
  const model::Tensor& tensor = tensor_at(*file_, subgraph, index);
  if (!is_readable_constant(tensor)) reject("tensor {} (\"{}\") is no constant", index, tensor.name);
  const Bytes bytes = tensor.constant.value_or(Bytes());
  return {bytes.data(), bytes.data() + bytes.size()};
}

std::vector<OpInfo> Model::ops(int subgraph) const {
  std::vector<OpInfo> ops;
  for (const model::Op& op : subgraph_at(*file_, subgraph).ops) ops.push_back({op.name, op.inputs, op.outputs});
  return ops;
}

std::span<const std::byte> Model::metadata(const std::string& name) const {
  for (const model::Metadata& entry : file_->model.metadata) {
    if (entry.name == name) return entry.bytes.as<std::byte>();
  }
  return {};
}

}  // namespace litefuse

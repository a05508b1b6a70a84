#include "litert/file/sparse.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "litert/file/flatbuffer_reader.h"
#include "litert/file/schema.h"

namespace litefuse::tflite {
namespace {

// A sparse tensor is a tree with one level for each axis, and one more for each axis that is cut into blocks.
struct Level {
  int64_t extent = 0;
  int64_t stride = 0;  // In the dense tensor.
  bool is_compressed = false;
  std::span<const int64_t> segments;  // Node n's children are segments[n] up to segments[n + 1].
  std::span<const int64_t> indices;   // Of each child along the level.
};

void expect(bool holds) {
  if (!holds) reject("its sparse encoding is inconsistent");
}

std::vector<int64_t> read_indices(schema::SparseIndexVector type, const void* table, FlatBufferReader& reader) {
  const auto values = [&](const auto* typed) {
    return typed == nullptr ? std::vector<int64_t>() : reader.vector<int64_t>(typed->values());
  };
  switch (type) {
    case schema::SparseIndexVector::Int32Vector: return values(static_cast<const schema::Int32Vector*>(table));
    case schema::SparseIndexVector::Uint16Vector: return values(static_cast<const schema::Uint16Vector*>(table));
    case schema::SparseIndexVector::Uint8Vector: return values(static_cast<const schema::Uint8Vector*>(table));
    default: reject("its sparse indices have an unknown type");
  }
}

std::vector<Level> read_levels(const model::Sparsity& sparsity, const Shape& shape) {
  const auto& [order, blocked_axes, dimensions] = sparsity;
  expect(blocked_axes.size() <= shape.size() && dimensions.size() == shape.size() + blocked_axes.size());
  std::vector<int32_t> all_axes(dimensions.size());
  std::iota(all_axes.begin(), all_axes.end(), 0);
  expect(std::is_permutation(order.begin(), order.end(), all_axes.begin(), all_axes.end()));

  Shape extents = shape;
  std::vector<int64_t> strides = dense_strides(shape);
  for (const int32_t axis : blocked_axes) {
    const auto level = std::find(order.begin(), order.end(), std::ssize(extents)) - order.begin();
    const int32_t block = dimensions[level].dense_size;
    expect(axis >= 0 && axis < std::ssize(shape) && block > 0 && extents[axis] % block == 0);
    extents.push_back(block);
    strides.push_back(strides[axis]);
    extents[axis] /= block;
    strides[axis] *= block;
  }

  std::vector<Level> levels;
  for (size_t i = 0; i < order.size(); ++i) {
    const auto& [is_compressed, dense_size, segments, indices] = dimensions[i];
    expect(is_compressed ? std::is_sorted(segments.begin(), segments.end()) : dense_size == extents[order[i]]);
    levels.push_back({extents[order[i]], strides[order[i]], is_compressed, segments, indices});
  }
  return levels;
}

// Calls `leaf` with the dense offset of each stored value under `node`.
template <typename Leaf>
void descend(std::span<const Level> levels, int64_t node, int64_t offset, const Leaf& leaf) {
  if (levels.empty()) return leaf(offset);
  const Level& level = levels.front();
  if (!level.is_compressed) {
    for (int64_t i = 0; i < level.extent; ++i) {
      descend(levels.subspan(1), node * level.extent + i, offset + i * level.stride, leaf);
    }
    return;
  }
  expect(node + 1 < std::ssize(level.segments));
  for (int64_t child = level.segments[node]; child < level.segments[node + 1]; ++child) {
    expect(child >= 0 && child < std::ssize(level.indices));
    const int64_t index = level.indices[child];
    expect(index >= 0 && index < level.extent);
    descend(levels.subspan(1), child, offset + index * level.stride, leaf);
  }
}

}  // namespace

model::Sparsity read_sparsity(const schema::SparsityParameters& parameters, FlatBufferReader& reader) {
  model::Sparsity sparsity{reader.vector<int32_t>(parameters.traversal_order()),
                           reader.vector<int32_t>(parameters.block_map())};
  for (const schema::DimensionMetadata* table : reader.tables(parameters.dim_metadata())) {
    model::Sparsity::Dimension& dimension = sparsity.dimensions.emplace_back();
    dimension.is_compressed = table->format() != schema::DimensionType::DENSE;
    dimension.dense_size = table->dense_size();
    if (!dimension.is_compressed) continue;
    dimension.segments = read_indices(table->array_segments_type(), table->array_segments(), reader);
    dimension.indices = read_indices(table->array_indices_type(), table->array_indices(), reader);
  }
  return sparsity;
}

Bytes densify(const model::Sparsity& sparsity, const Shape& shape, int64_t element_size,
              std::span<const std::byte> values) {
  const int64_t size = element_count(shape) * element_size;
  if (size == 0) return {};
  std::vector<std::byte> dense(size);
  descend(read_levels(sparsity, shape), 0, 0, [&](int64_t offset) {
    expect(std::ssize(values) >= element_size);
    std::copy_n(values.begin(), element_size, dense.begin() + offset * element_size);
    values = values.subspan(element_size);
  });
  expect(values.empty());
  return Bytes::of(std::move(dense));
}

}  // namespace litefuse::tflite

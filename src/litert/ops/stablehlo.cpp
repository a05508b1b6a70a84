// StableHLO's elementwise ops, and its general gather and scatter. Its windows and padding are in reduce_window.cpp.
#include "litert/ops/stablehlo.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "graph/build/indexing.h"
#include "graph/build/random_bits.h"
#include "litert/lower/rule_tables.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

template <model::Combiner kCombiner>
Results binary(const Node& node) {
  const Term x = input_term(node, 0);
  return combine(reduction_of(kCombiner, x.type()), x, input_term(node, 1)).id;
}

// The graph has no bitwise and, but x + y is 2 * (x & y) + (x ^ y). Halving the terms first keeps the top bit.
Results bitwise_and(const Node& node) {
  const Term x = input_term(node, 0);
  const Term y = input_term(node, 1);
  if (x.type() == ElementType::kBool) return min(x, y).id;
  Term bits = x >> 1;
  bits = bits + (y >> 1);
  bits = bits - (apply(Function::kXor, x, y) >> 1);
  const Term x_is_odd = low_bits(x, 1);
  return (bits + x_is_odd * low_bits(y, 1)).id;
}

// A count that is negative, or not below the width, gives 0.
Results shift_left(const Node& node) {
  const Term x = input_term(node, 0);
  if (is_float(x.type())) reject("it cannot shift {}", name(x.type()));
  const int64_t width = 8 * byte_size(x.type());
  std::vector<int64_t> powers(width + 2);
  for (int64_t bit = 0; bit < width; ++bit) powers[bit + 1] = static_cast<int64_t>(uint64_t{1} << bit);
  const Term counts = min(input_term(node, 1), width).to(ElementType::kI32);
  return (x * look_up(integer_constant(node.builder, x.type(), {width + 2}, powers), max(counts, -1) + 1)).id;
}

void check_axes(std::string_view what, const std::vector<int64_t>& axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (const int64_t axis : axes) {
    if (axis < 0 || axis >= rank || seen[axis]) reject("the {} {} do not fit rank {}", what, to_string(axes), rank);
    seen[axis] = true;
  }
}

std::optional<int64_t> position_in(const std::vector<int64_t>& axes, int64_t axis) {
  const auto found = std::ranges::find(axes, axis);
  return found == axes.end() ? std::nullopt : std::optional(found - axes.begin());
}

Term untransposed(Term x, const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return x.emit(op::Transpose{inverse});
}

// A gather and a scatter both pair an operand with a tensor of its slices, whose axes are either batch axes, from the
// indices, or offsets within a slice. Those of the operand's axes that every slice covers whole are "dense". Moving
// them to the end makes both tensors matrices, and leaves one row index for each row of the slices.
class SliceIndexing {
 public:
  SliceIndexing(const model::Options& options, Shape operand, Term indices)
      : options_(options), operand_(std::move(operand)), indices_(indices) {
    if (indices.type() != ElementType::kI32 && indices.type() != ElementType::kI64)
      reject("the indices are {} but must be int32 or int64", name(indices.type()));
    const int64_t vector_axis = options.index_vector_dim;
    batch_ = indices.shape();
    if (vector_axis < 0 || vector_axis > indices.rank()) reject("index_vector_dim {} is out of range", vector_axis);
    if (vector_axis == indices.rank()) batch_.push_back(1);
    indices_ = indices.reshape(batch_);
    if (batch_[vector_axis] != std::ssize(options.start_index_map))
      reject("each index has {} values, for {} axes", batch_[vector_axis], options.start_index_map.size());
    batch_.erase(batch_.begin() + vector_axis);
    check_axes("indexed axes", options.start_index_map, rank());
    check_axes("collapsed axes", options.collapsed_slice_dims, rank());
    check_axes("offset axes", options.offset_dims, slices_rank());
    if (std::ssize(options.offset_dims) + std::ssize(options.collapsed_slice_dims) != rank() ||
        !std::ranges::is_sorted(options.offset_dims))
      reject("the offset axes {} do not fit the operand {}", to_string(options.offset_dims), to_string(operand_));
    auto next = options.offset_dims.begin();
    for (int64_t axis = 0; axis < rank(); ++axis)
      offset_axes_.push_back(position_in(options.collapsed_slice_dims, axis) ? -1 : *next++);
  }

  // The size of a slice along each of the operand's axes, given the tensor of all slices.
  Shape sizes_in(const Shape& slices) const {
    if (std::ssize(slices) != slices_rank())
      reject("the updates {} must have rank {}", to_string(slices), slices_rank());
    Shape sizes;
    for (const int64_t axis : offset_axes_) sizes.push_back(axis < 0 ? 1 : slices[axis]);
    return sizes;
  }

  void set_sizes(const Shape& sizes) {
    sizes_ = per_axis("slice sizes", sizes, rank(), 0, 1);
    slices_.assign(slices_rank(), -1);
    for (int64_t axis = 0; axis < rank(); ++axis) {
      const int64_t offset_axis = offset_axes_[axis];
      if (offset_axis >= 0) slices_[offset_axis] = sizes_[axis];
      if (offset_axis >= 0 ? sizes_[axis] > operand_[axis] : sizes_[axis] != 1)
        reject("slices of {} do not fit the operand {}", to_string(sizes_), to_string(operand_));
      if (is_dense(axis)) dense_axes_.push_back(axis);
    }
    auto next = batch_.begin();
    for (int64_t& extent : slices_) extent = extent < 0 ? *next++ : extent;
    check_stored_shape(slices_);

    for (int64_t axis = 0; axis < rank(); ++axis) {
      if (!is_dense(axis)) operand_order_.push_back(axis);
    }
    for (int64_t axis = 0; axis < slices_rank(); ++axis) {
      const std::optional<int64_t> source = position_in(offset_axes_, axis);
      if (!source || !is_dense(*source)) slices_order_.push_back(axis);
    }
    row_axes_ = slices_order_;
    for (const int64_t axis : dense_axes_) {
      operand_order_.push_back(axis);
      slices_order_.push_back(offset_axes_[axis]);
    }
  }

  const Shape& slices_shape() const { return slices_; }
  Term operand_rows(Term operand) const { return as_rows(operand, operand_order_); }
  Term slice_rows(Term slices) const { return as_rows(slices, slices_order_); }
  Term to_operand(Term rows) const { return from_rows(rows, operand_, operand_order_); }
  Term to_slices(Term rows) const { return from_rows(rows, slices_, slices_order_); }

  // The operand's row for each row of the slices. A gather moves a slice that sticks out back inside, whereas a
  // scatter drops the elements that do, which get -1.
  Term positions(bool clamps) const {
    GraphBuilder& b = *indices_.builder;
    Term position{&b, b.scalar(ElementType::kI32, 0)};
    std::optional<Term> is_inside;
    for (int64_t axis = 0; axis < rank(); ++axis) {
      if (is_dense(axis)) continue;
      Term coordinate = position.scalar(0);
      const std::optional<int64_t> component = position_in(options_.start_index_map, axis);
      if (component) {
        const Term start = indices_.slice(options_.index_vector_dim, *component, 1).reshape(batch_along_rows());
        coordinate =
            (clamps ? clamp(start, 0, operand_[axis] - sizes_[axis]) : clamp(start, -sizes_[axis], operand_[axis]))
                .to(ElementType::kI32);
      }
      if (const std::optional<int64_t> along = position_in(row_axes_, offset_axes_[axis]))
        coordinate = coordinate + counting(b, sizes_[axis], row_axes_.size() - 1 - *along);
      if (component && !clamps) {
        const Term fits = equal(coordinate, clamp(coordinate, 0, operand_[axis] - 1));
        is_inside = is_inside ? min(*is_inside, fits) : fits;
      }
      position = position * operand_[axis] + coordinate;
    }
    const Shape rows = extents_of(slices_, row_axes_);
    if (is_inside) position = select(*is_inside, position, -1);
    return position.emit(op::Broadcast{rows}).reshape({element_count(rows)});
  }

 private:
  int64_t rank() const { return std::ssize(operand_); }
  int64_t slices_rank() const { return std::ssize(batch_) + std::ssize(options_.offset_dims); }

  bool is_dense(int64_t axis) const {
    return offset_axes_[axis] >= 0 && sizes_[axis] == operand_[axis] && !position_in(options_.start_index_map, axis);
  }

  static Shape extents_of(const Shape& shape, const std::vector<int64_t>& axes) {
    Shape extents;
    for (const int64_t axis : axes) extents.push_back(shape[axis]);
    return extents;
  }

  Shape batch_along_rows() const {
    Shape shape;
    for (const int64_t axis : row_axes_) shape.push_back(position_in(offset_axes_, axis) ? 1 : slices_[axis]);
    return shape;
  }

  Term as_rows(Term x, const std::vector<int64_t>& order) const {
    const int64_t width = element_count(extents_of(operand_, dense_axes_));
    return x.emit(op::Transpose{order}).reshape({element_count(x.shape()) / width, width});
  }

  static Term from_rows(Term rows, const Shape& shape, const std::vector<int64_t>& order) {
    return untransposed(rows.reshape(extents_of(shape, order)), order);
  }

  const model::Options& options_;
  Shape operand_;
  Term indices_;  // With an axis for the index vector.
  Shape batch_;
  std::vector<int64_t> offset_axes_;  // For each of the operand's axes: the slices' axis, or -1 if it is collapsed.
  Shape sizes_;
  Shape slices_;
  std::vector<int64_t> dense_axes_;  // Of the operand.
  std::vector<int64_t> row_axes_;    // The slices' axes that are not dense.
  std::vector<int64_t> operand_order_;
  std::vector<int64_t> slices_order_;
};

Results gather(const Node& node) {
  const Term operand = input_term(node, 0);
  SliceIndexing indexing(node.options, operand.shape(), input_term(node, 1));
  indexing.set_sizes(node.options.slice_sizes);
  if (element_count(indexing.slices_shape()) == 0)
    return operand.scalar(0).emit(op::Broadcast{indexing.slices_shape()}).id;
  const Term positions = indexing.positions(true);
  return indexing
      .to_slices(indexing.operand_rows(operand).emit(op::Gather{0}, positions.reshape({positions.shape()[0], 1})))
      .id;
}

Results scatter(const Node& node) {
  const Term operand = input_term(node, 0);
  const Term updates = input_term(node, 2);
  SliceIndexing indexing(node.options, operand.shape(), input_term(node, 1));
  indexing.set_sizes(indexing.sizes_in(updates.shape()));
  if (updates.shape() != indexing.slices_shape())
    reject("the updates have shape {} but must have {}", to_string(updates.shape()),
           to_string(indexing.slices_shape()));
  if (element_count(updates.shape()) == 0 || element_count(operand.shape()) == 0) return operand.id;
  const Term base = indexing.operand_rows(operand);
  const Term values = indexing.slice_rows(updates);
  const Term positions = indexing.positions(false);
  if (node.options.reduce_function == model::kReplace)
    return indexing.to_operand(scatter_replace(base, positions, values)).id;
  const Reduction reduction = reduction_of(node.options.reduce_function, operand.type());
  return indexing.to_operand(combine(reduction, base, scatter_reduce(reduction, positions, values, base.shape()[0])))
      .id;
}

constexpr auto kRules = std::to_array<Rule>({
    {"STABLEHLO_ADD", binary<model::kPlus>},
    {"STABLEHLO_AND", bitwise_and},
    {"STABLEHLO_GATHER", gather, Trait::kRearranges},
    {"STABLEHLO_MAXIMUM", binary<model::kMaximum>, Trait::kIgnoresScale},
    {"STABLEHLO_MINIMUM", binary<model::kMinimum>, Trait::kIgnoresScale},
    {"STABLEHLO_MULTIPLY", binary<model::kTimes>},
    {"STABLEHLO_SCATTER", scatter, Trait::kIgnoresScale},
    {"STABLEHLO_SHIFT_LEFT", shift_left},
});

}  // namespace

Reduction reduction_of(int32_t combiner, ElementType type) {
  const bool is_bool = type == ElementType::kBool;
  switch (combiner) {
    case model::kPlus: return is_bool ? Reduction::kMax : Reduction::kSum;
    case model::kTimes: return is_bool ? Reduction::kMin : Reduction::kProduct;
    case model::kMinimum: return Reduction::kMin;
    case model::kMaximum: return Reduction::kMax;
    case model::kAll:
    case model::kAny:
      if (!is_bool) reject("it combines {} as if it were bool", name(type));
      return combiner == model::kAll ? Reduction::kMin : Reduction::kMax;
    default: reject("its body must be one sum, product, minimum, maximum, and, or or");
  }
}

std::vector<int64_t> per_axis(std::string_view what, const std::vector<int64_t>& values, int64_t count, int64_t lowest,
                              int64_t fallback) {
  if (values.empty()) return Shape(count, fallback);
  if (std::ssize(values) != count) reject("it has {} {} but needs {}", values.size(), what, count);
  if (std::ranges::min(values) < lowest || std::ranges::max(values) > kMaxExtent)
    reject("the {} {} must be from {} to {}", what, to_string(values), lowest, kMaxExtent);
  return values;
}

std::span<const Rule> stablehlo_rules() { return kRules; }

}  // namespace litefuse::lowering

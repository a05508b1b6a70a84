#include "compiler/schedule/regions.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/arithmetic.h"
#include "compiler/fusion/op_kinds.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::compiler {
namespace {

Span whole(int64_t extent) { return {.extent = extent}; }

Span between(const Span& like, int64_t step, int64_t begin, int64_t end) {
  return {like.grid_axis, step, begin, end - begin};
}

Span of_all_tiles(const Span& span, const Shape& grid) {
  const int64_t travel = span.step == 0 ? 0 : span.step * (grid[span.grid_axis] - 1);
  return {.offset = span.offset, .extent = span.extent + travel};
}

// Maps the region of an op's output to that of one of its inputs.
class InputRegion {
 public:
  InputRegion(const Graph& graph, const Op& op, size_t input, const Region& output, const Shape& grid)
      : graph_(graph), op_(op), input_(input), shape_(graph.shape(op.inputs[input])), output_(output), grid_(grid) {}

  Region operator()(const op::Elementwise& /*unused*/) const {
    return shape_ == graph_.shape(op_.output) ? output_ : broadcast();
  }
  Region operator()(const op::Broadcast& /*unused*/) const { return broadcast(); }
  Region operator()(const op::Gather& gather) const {
    Region region = broadcast();
    if (input_ == 0) region[gather.axis] = whole(shape_[gather.axis]);
    return region;
  }
  Region operator()(const op::Pool& pool) const { return slide(pool.window); }

  Region operator()(const op::Conv& conv) const {
    if (input_ == 1) return filter();
    Region region = slide(conv.window);
    const Shape& filter = graph_.shape(op_.inputs[1]);
    const Span groups = divide(output_.back(), 0, 0, filter.front() / conv.groups);
    region.back() = conv.groups == 1 ? whole(shape_.back())
                                     : between(groups, groups.step * filter.back(), groups.offset * filter.back(),
                                               groups.end() * filter.back());
    return region;
  }

  Region operator()(const op::TransposedConv& conv) const {
    if (input_ == 1) return filter();
    Region region = covering_windows(conv.window);
    region.back() = whole(shape_.back());
    return region;
  }

  Region operator()(const op::PoolIndex& index) const { return slide(index.window); }
  Region operator()(const op::Unpool& unpool) const { return covering_windows(unpool.window); }

  Region operator()(const op::WinogradInput& transform) const {
    Region region(output_.begin() + 1, output_.end());
    for (size_t i = 0; i < 2; ++i) {
      region[i + 1] = slide(region[i + 1], {winograd::kPoints, winograd::kOutputs, 1, transform.window[i].pad_before});
    }
    return region;
  }

  Region operator()(const op::WinogradOutput& /*unused*/) const {
    return {whole(shape_[0]), output_[0], divide(output_[1], 0, 0, winograd::kOutputs),
            divide(output_[2], 0, 0, winograd::kOutputs), output_[3]};
  }

  Region operator()(const op::MatMul& matmul) const {
    Region region = broadcast();
    const size_t last = region.size() - 1;
    const size_t k = input_ == 1 && !matmul.transpose_b ? last - 1 : last;
    region[k] = whole(shape_[k]);
    region[k == last ? last - 1 : last] = output_[output_.size() - 2 + input_];
    return region;
  }

  Region operator()(const op::Reduce& reduce) const {
    Region region = output_;
    for (const int64_t axis : reduce.axes) region[axis] = whole(shape_[axis]);
    return region;
  }

  Region operator()(const op::Resize& resize) const {
    Region region = output_;
    const bool nearest = resize.sampling.interpolation == Interpolation::kNearest;
    for (size_t axis = 1; axis <= 2; ++axis) {
      const auto [factor, offset, divisor] =
          sample_positions(resize.sampling, shape_[axis], resize.output_size[axis - 1]);
      const Span& span = output_[axis];
      const Span scaled = between(span, span.step * factor, span.offset * factor, (span.end() - 1) * factor + 1);
      region[axis] = divide(scaled, offset - (nearest ? divisor : 0), offset + divisor, divisor);
    }
    return region;
  }

  Region operator()(const op::Reshape& /*unused*/) const {
    Region region = all();
    for (const AxisGroup& group : reshape_groups(shape_, graph_.shape(op_.output))) {
      if (group.is_one_to_one()) region[group.from_begin] = output_[group.to_begin];
    }
    return region;
  }

  Region operator()(const op::Transpose& transpose) const {
    Region region = output_;
    for (size_t axis = 0; axis < region.size(); ++axis) region[transpose.order[axis]] = output_[axis];
    return region;
  }

  Region operator()(const op::Slice& slice) const {
    Region region = all();
    for (size_t axis = 0; axis < region.size(); ++axis) {
      if (slice.step[axis] < 0) continue;
      region[axis] = slide(output_[axis], {.stride = slice.step[axis], .pad_before = -slice.start[axis]});
    }
    return region;
  }

  Region operator()(const op::Pad& pad) const {
    Region region = output_;
    for (size_t axis = 0; axis < region.size(); ++axis) region[axis].offset -= pad.before[axis];
    return region;
  }

  Region operator()(const op::Concat& concat) const {
    Region region = output_;
    for (size_t i = 0; i < input_; ++i) region[concat.axis].offset -= graph_.shape(op_.inputs[i])[concat.axis];
    return region;
  }

  Region operator()(const op::Unfold& unfold) const {
    Region region = output_;
    region[region.size() - 2] = slide(region[region.size() - 2], unfold.window);
    region.back() = whole(shape_.back());
    return region;
  }

  Region operator()(const op::UpdateSlice& /*unused*/) const { return input_ == 0 ? output_ : all(); }

  // Always right, so a new op needs a case only to be fused well.
  Region operator()(const auto& /*any other op*/) const { return all(); }

 private:
  Region all() const {
    Region region;
    for (const int64_t extent : shape_) region.push_back(whole(extent));
    return region;
  }

  Region broadcast() const {
    Region region(output_.end() - static_cast<ptrdiff_t>(shape_.size()), output_.end());
    for (size_t axis = 0; axis < region.size(); ++axis) {
      if (shape_[axis] == 1) region[axis] = whole(1);
    }
    return region;
  }

  Region filter() const {
    Region region = all();
    region.front() = output_.back();
    return region;
  }

  static Span slide(const Span& span, const WindowAxis& axis) {
    return {span.grid_axis, span.step * axis.stride, span.offset * axis.stride - axis.pad_before,
            (span.extent - 1) * axis.stride + axis.span()};
  }

  Region slide(const std::vector<WindowAxis>& window) const {
    Region region = output_;
    for (size_t i = 0; i < window.size(); ++i) region[i + 1] = slide(output_[i + 1], window[i]);
    return region;
  }

  Region covering_windows(const std::vector<WindowAxis>& window) const {
    Region region = output_;
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      const int64_t reach = axis.dilation == 1 ? round_up(axis.size, axis.stride) - axis.stride : axis.span() - 1;
      region[i + 1] = divide(output_[i + 1], axis.pad_before - reach, axis.pad_before, axis.stride);
    }
    return region;
  }

  // Covers (i + low) / divisor to (i + high) / divisor, for each i of the span.
  Span divide(Span span, int64_t low, int64_t high, int64_t divisor) const {
    if (span.step % divisor != 0) span = of_all_tiles(span, grid_);
    return between(span, span.step / divisor, floor_div(span.offset + low, divisor),
                   floor_div(span.end() - 1 + high, divisor) + 1);
  }

  const Graph& graph_;
  const Op& op_;
  size_t input_;
  const Shape& shape_;
  const Region& output_;
  const Shape& grid_;
};

Span unite(Span a, Span b, const Shape& grid) {
  if (a.grid_axis != b.grid_axis || a.step != b.step) {
    a = of_all_tiles(a, grid);
    b = of_all_tiles(b, grid);
  }
  return between(a, a.step, std::min(a.offset, b.offset), std::max(a.end(), b.end()));
}

class RegionFinder {
 public:
  RegionFinder(const FusionGroup& group, const Stages& stages)
      : group_(group), graph_(group.graph), roles_(stages.roles), fragment_columns_(stages.fragment_columns) {
    regions_.needed.resize(roles_.size());
    regions_.computed.resize(roles_.size());
    stage_of_.resize(roles_.size());
    matrix_.resize(graph_.ops.size());
    for (const Stage& stage : stages.list) {
      stage_of_[stage.root] = &stage;
      if (stage.matrix) matrix_[stage.anchor] = true;
    }
  }

  std::optional<Regions> find(const Shape& tile) {
    const Shape& shape = graph_.shape(group_.result());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      regions_.grid.push_back(ceil_div(shape[axis], tile[axis]));
      const bool split = regions_.grid.back() > 1;
      regions_.needed[group_.result()].push_back(split ? Span{static_cast<int>(axis), tile[axis], 0, tile[axis]}
                                                       : whole(shape[axis]));
    }
    // Tensors are numbered in the order in which they are made, so all readers of one come before it here.
    for (auto id = static_cast<TensorId>(roles_.size()); id-- > 0;) {
      if (stage_of_[id] != nullptr && !settle_stage(id)) return std::nullopt;
      const bool reaches = !roles_[id].outside || (!regions_.needed[id].empty() && is_view_of_tile(id));
      if (reaches && !reach_inputs(id)) return std::nullopt;
    }
    return std::move(regions_);
  }

 private:
  // A view of an input that has a tile is read from there, so the tile must cover it.
  bool is_view_of_tile(TensorId id) const {
    if (roles_[id].shared || roles_[id].producer < 0) return false;
    return std::ranges::any_of(graph_.ops[roles_[id].producer].inputs,
                               [&](TensorId input) { return roles_[input].shared || is_view_of_tile(input); });
  }

  // Each element of a written tensor belongs to one tile, which must compute it.
  bool cover_own_part(TensorId id) {
    std::set<int> grid_axes;
    for (size_t axis = 0; axis < regions_.needed[id].size(); ++axis) {
      Span& span = regions_.needed[id][axis];
      const int64_t extent = graph_.shape(id)[axis];
      if (span.step == 0) {
        span = unite(of_all_tiles(span, regions_.grid), whole(extent), regions_.grid);
        continue;
      }
      if (!grid_axes.insert(span.grid_axis).second || span.step * regions_.grid[span.grid_axis] < extent) return false;
      span = unite(span, {span.grid_axis, span.step, 0, span.step}, regions_.grid);
    }
    return true;
  }

  // What the edges of a stage's box must be multiples of, along each axis.
  Shape units_of(TensorId id) const {
    const Stage& stage = *stage_of_[id];
    const Shape& shape = graph_.shape(id);
    const bool patches = stage.anchor >= 0 && is_winograd_transform(graph_.ops[stage.anchor]);
    Shape units = patches ? winograd_patch(graph_.ops[stage.anchor]) : Shape(shape.size(), 1);
    const auto fitting = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(shape.back())));
    units.back() = std::clamp(fitting, roles_[id].texels ? kTexelLanes : 1, vector_lanes(group_));
    if (stage.matrix || roles_[id].matrix_operand) units.back() = fragment_columns_;
    return units;
  }

  bool settle_stage(TensorId id) {
    const Role& role = roles_[id];
    const Shape units = units_of(id);
    Region& needed = regions_.needed[id];
    const bool aligned_lanes = stage_of_[id]->matrix || role.matrix_operand || role.texels;
    for (size_t axis = 0; axis < needed.size(); ++axis) {
      const bool must_align = axis + 1 < needed.size() || aligned_lanes;
      if (must_align && needed[axis].step % units[axis] != 0) needed[axis] = of_all_tiles(needed[axis], regions_.grid);
    }
    if (role.written && !cover_own_part(id)) return false;
    Shape limits = graph_.shape(id);
    for (size_t axis = 0; axis < needed.size(); ++axis) {
      Span& span = needed[axis];
      const int64_t unit = units[axis];
      limits[axis] = round_up(limits[axis], unit);
      if (span.step == 0)
        span = between({}, 0, std::min(span.offset, limits[axis] - 1), std::max<int64_t>(span.end(), 1));
      span = between(span, span.step, floor_div(span.offset, unit) * unit, round_up(span.end(), unit));
    }

    Region& computed = regions_.computed[id] = needed;
    // Guarded copies fill an input's halo as they go.
    for (size_t axis = 0; axis < computed.size() && !role.outside; ++axis) {
      Span& span = computed[axis];
      if (span.step == 0) span = between({}, 0, std::max<int64_t>(span.offset, 0), std::min(span.end(), limits[axis]));
    }
    return true;
  }

  // MMA fragments take whole K steps, and one right operand serves all rows.
  bool fit_fragments(const Op& op, size_t input, Region& region) const {
    const auto* matmul = op.as<op::MatMul>();
    const bool k_is_last = input == 0 || matmul == nullptr || matmul->transpose_b;
    Span& k = region[region.size() - (k_is_last ? 1 : 2)];
    k.extent = round_up(k.extent, kernels::kFragmentK);
    return input == 0 || matmul == nullptr ||
           std::all_of(region.begin(), region.end() - 2, [](const Span& span) { return span.extent == 1; });
  }

  bool reach_inputs(TensorId id) {
    const Op& op = graph_.ops[roles_[id].producer];
    const Region& output = stage_of_[id] != nullptr ? regions_.computed[id] : regions_.needed[id];
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      Region region = std::visit(InputRegion(graph_, op, i, output, regions_.grid), op.attributes);
      if (matrix_[roles_[id].producer] && !fit_fragments(op, i, region)) return false;
      Region& needed = regions_.needed[op.inputs[i]];
      for (size_t axis = 0; axis < needed.size(); ++axis)
        region[axis] = unite(region[axis], needed[axis], regions_.grid);
      needed = std::move(region);
    }
    return true;
  }

  const FusionGroup& group_;
  const Graph& graph_;
  const std::vector<Role>& roles_;
  int64_t fragment_columns_;
  std::vector<const Stage*> stage_of_;
  std::vector<bool> matrix_;  // For each op.
  Regions regions_;
};

}  // namespace

Shape extents(const Region& region) {
  Shape shape;
  shape.reserve(region.size());
  for (const Span& span : region) shape.push_back(span.extent);
  return shape;
}

std::optional<Regions> infer_regions(const FusionGroup& group, const Stages& stages, const Shape& tile) {
  return RegionFinder(group, stages).find(tile);
}

}  // namespace litefuse::compiler

// Windowed reductions over any axes, as PyTorch's 3D and dilated pools become, and the dilated padding under them.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "graph/build/indexing.h"
#include "litert/lower/rule_tables.h"
#include "litert/ops/stablehlo.h"
#include "litert/quantized/quantized.h"

namespace litefuse::lowering {
namespace {

using Window = std::vector<WindowAxis>;

int64_t count_between(const Shape& shape, int64_t begin, int64_t end) {
  return element_count(Shape(shape.begin() + begin, shape.begin() + end));
}

// Spreads the elements `steps` apart along each axis, with `value` between them.
Term dilate(Term x, const std::vector<int64_t>& steps, Term value) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape();
    if (steps[axis] == 1 || shape[axis] <= 1) continue;
    const Term rows = x.reshape({count_between(shape, 0, axis + 1), 1, count_between(shape, axis + 1, x.rank())});
    shape[axis] *= steps[axis];
    x = pad_with(rows, {0, 0, 0}, {0, steps[axis] - 1, 0}, value)
            .reshape(shape)
            .slice(axis, 0, shape[axis] - steps[axis] + 1);
  }
  return x;
}

// A negative margin crops.
Term pad_or_crop(Term x, Shape before, Shape after, Term value) {
  op::Slice crop{Shape(x.rank()), Shape(x.rank(), 1), x.shape()};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    crop.start[axis] = std::max<int64_t>(-before[axis], 0);
    crop.shape[axis] = std::max<int64_t>(crop.shape[axis] + before[axis] + after[axis], 0);
    before[axis] = std::max<int64_t>(before[axis], 0);
    after[axis] = std::max<int64_t>(after[axis], 0);
  }
  return pad_with(x, before, after, value).emit(crop);
}

Results dilate_op(const Node& node) {
  const Term x = input_term(node, 0);
  return dilate(x, per_axis("dilations", node.integers(1, x.rank()), x.rank(), 1, 1), input_term(node, 2)).id;
}

Results pad(const Node& node) {
  const model::Options& options = node.options;
  const Term x = input_term(node, 0);
  const Term value = input_term(node, 1);
  std::vector<int64_t> steps = per_axis("interior paddings", options.interior_padding, x.rank(), 0, 0);
  for (int64_t& step : steps) ++step;
  const Term padded =
      pad_or_crop(dilate(x, steps, value), per_axis("low paddings", options.edge_padding_low, x.rank(), -kMaxExtent, 0),
                  per_axis("high paddings", options.edge_padding_high, x.rank(), -kMaxExtent, 0), value);
  // LiteRT gives an empty result the extent 0 along every axis.
  return element_count(padded.shape()) == 0 ? padded.reshape(Shape(x.rank(), 0)).id : padded.id;
}

// The axes before the first that slides become a pool's batch, and those after the last its channels.
Term pool_floats(Term x, Reduction reduction, const Window& window, const Shape& result) {
  const auto slides = [](const WindowAxis& axis) { return axis != WindowAxis{}; };
  const auto begin = std::ranges::find_if(window, slides) - window.begin();
  const auto end = window.rend() - std::find_if(window.rbegin(), window.rend(), slides);
  if (begin >= end) return x;
  const Shape shape = x.shape();
  Shape image(shape.begin() + begin, shape.begin() + end);
  image.insert(image.begin(), count_between(shape, 0, begin));
  image.push_back(count_between(shape, end, x.rank()));
  return x.reshape(image).emit(op::Pool{reduction, {window.begin() + begin, window.begin() + end}}).reshape(result);
}

// Pools take only floats, so other types gather and reduce their windows, one axis at a time.
Term pool_integers(Term x, Reduction reduction, const Window& window) {
  GraphBuilder& b = *x.builder;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const WindowAxis& along = window[axis];
    if (along == WindowAxis{}) continue;
    Shape shape = x.shape();
    const int64_t outputs = along.output_extent(shape[axis]);
    const Term starts = counting(b, outputs, 2) * along.stride;
    const Term taps = (starts + counting(b, along.size, 1) * along.dilation).reshape({1, outputs, along.size, 1});
    const Term rows =
        x.reshape({count_between(shape, 0, axis), 1, shape[axis], count_between(shape, axis + 1, x.rank())});
    shape[axis] = outputs;
    x = rows.emit(op::Gather{2}, taps).reduce(reduction, 2).reshape(shape);
  }
  return x;
}

bool is_identity(Term initial, Reduction reduction) {
  const Term identity = identity_of(reduction, initial);
  const std::optional<Bytes>& known = initial.builder->graph.tensors[initial.id].constant;
  return known &&
         std::ranges::equal(known->as<std::byte>(),
                            initial.builder->graph.tensors[identity.id].constant.value_or(Bytes()).as<std::byte>());
}

// Each window starts from `initial`, which is also what the padding holds.
Term reduce_window(Term x, Term initial, int32_t combiner, Window window) {
  if (element_count(initial.shape()) != 1) reject("the initial value has shape {}", to_string(initial.shape()));
  initial = initial.reshape({});
  const ElementType type = x.type();
  if (type != ElementType::kBool && (combiner == model::kAll || combiner == model::kAny))
    return reduce_window(x.to(ElementType::kBool), initial.to(ElementType::kBool), combiner, window).to(type);
  const Reduction reduction = reduction_of(combiner, type);

  Shape result = x.shape();
  Shape before;
  Shape after;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const WindowAxis& along = window[axis];
    before.push_back(along.pad_before);
    after.push_back(along.pad_after);
    const bool fits = result[axis] + along.pad_before + along.pad_after >= along.span();
    result[axis] = fits ? along.output_extent(result[axis]) : 0;
  }
  if (element_count(result) == 0) return initial.emit(op::Broadcast{result});

  // A pool skips its padding, which is right unless a sum or a product would count it.
  const bool starts_neutral = is_identity(initial, reduction);
  const bool crops =
      std::ranges::any_of(window, [](const WindowAxis& a) { return std::min(a.pad_before, a.pad_after) < 0; });
  const bool pool_pads =
      is_float(type) && !crops && (starts_neutral || reduction == Reduction::kMax || reduction == Reduction::kMin);
  if (!pool_pads) {
    x = pad_or_crop(x, before, after, initial);
    for (WindowAxis& axis : window) axis.pad_before = axis.pad_after = 0;
  }
  const Term reduced = is_float(type) ? pool_floats(x, reduction, window, result) : pool_integers(x, reduction, window);
  return starts_neutral ? reduced : combine(reduction, reduced, initial);
}

Window make_axes(int64_t rank, const Shape& sizes, const Shape& strides, const Shape& dilations, const Shape& padding) {
  const std::array checked = {per_axis("window sizes", sizes, rank, 1, 1), per_axis("strides", strides, rank, 1, 1),
                              per_axis("window dilations", dilations, rank, 1, 1),
                              per_axis("paddings", padding, 2 * rank, -kMaxExtent, 0)};
  Window window;
  for (int64_t i = 0; i < rank; ++i)
    window.push_back({checked[0][i], checked[1][i], checked[2][i], checked[3][2 * i], checked[3][2 * i + 1]});
  return window;
}

Results stablehlo_reduce_window(const Node& node) {
  const model::Options& o = node.options;
  const Term x = input_term(node, 0);
  const Term initial = input_term(node, 1);
  const Window window =
      make_axes(x.rank(), o.window_dimensions, o.window_strides, o.window_dilations, o.window_padding);
  const Term dilated = dilate(x, per_axis("base dilations", o.base_dilations, x.rank(), 1, 1), initial);
  return reduce_window(dilated, initial, o.reduce_function, window).id;
}

Results builtin_reduce_window(const Node& node) {
  const Term x = input_term(node, 0);
  const int64_t rank = x.rank();
  const Window window = make_axes(rank, node.integers(2, rank), node.integers(3, rank), node.integers(4, rank), {});
  return reduce_window(x, input_term(node, 1), node.options.reduce_function, window).id;
}

constexpr auto kRules = std::to_array<Rule>({
    {"DILATE", dilate_op, Trait::kRearranges},
    {"REDUCE_WINDOW", builtin_reduce_window, Trait::kIgnoresScale},
    {"STABLEHLO_PAD", pad, Trait::kRearranges},
    {"STABLEHLO_REDUCE_WINDOW", stablehlo_reduce_window, Trait::kIgnoresScale},
});

}  // namespace

std::span<const Rule> reduce_window_rules() { return kRules; }

}  // namespace litefuse::lowering

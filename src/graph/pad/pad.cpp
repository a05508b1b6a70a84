// The rule for each op. It brings the operands into layouts for which the padded op gives the exact op's results, and
// says where those lie.
#include "graph/pad/pad.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "base/error.h"
#include "graph/build/indexing.h"
#include "graph/pad/padded_builder.h"
#include "graph/text.h"

namespace litefuse::padding {
namespace {

// How far a value is into a softmax along one axis. Its maximum masks the scores with minus infinity, so the padding of
// the later stages is zero and needs no mask, which would hide the pattern from flash attention. Where that fails,
// since the maximum is not finite, all of the exact row is NaN as well.
enum class Softmax : uint8_t { kNone, kMaximum, kShifted, kPowers, kSum, kWeights };

struct Value {
  Padded padded;
  Softmax stage = Softmax::kNone;
  size_t axis = 0;        // Of the softmax.
  TensorId source = -1;   // For kMaximum and kSum: the exact graph's tensor that was reduced.
  Padded masked;          // For kMaximum: that tensor, with its mask.
  TensorId partner = -1;  // In the largest graph.
};

[[noreturn]] void refuse_structure() { reject("it takes other steps at another length"); }

void expect_full(std::span<const Axis> axes) {
  if (!std::ranges::all_of(axes, &Axis::is_full)) reject("it has no form that ignores padding along this axis");
}

Layout as_prefix(const Layout& layout) { return prefix_layout(extents_of(layout), capacities_of(layout)); }

// An operand that broadcasts to `result` offers it its positions. The last `skipped` axes of both are left alone.
void offer_positions(const Layout& operand, Layout& result, size_t skipped = 0) {
  for (size_t i = 0; i + skipped < operand.size(); ++i) {
    Axis& axis = result[result.size() - operand.size() + i];
    if (operand[i].capacity == 1) continue;
    if (operand[i].extent != axis.extent) reject("it broadcasts along a free axis at some lengths only");
    if (axis.is_prefix()) axis = operand[i];
  }
}

// The operand's layout, with the positions that the result has taken.
Layout follow(Layout operand, const Layout& result, size_t skipped = 0) {
  for (size_t i = 0; i + skipped < operand.size(); ++i) {
    if (operand[i].capacity != 1) operand[i] = result[result.size() - operand.size() + i];
  }
  return operand;
}

bool slide_alike(const WindowAxis& a, const WindowAxis& b) {
  return a.size == b.size && a.stride == b.stride && a.dilation == b.dilation;
}

int64_t taps_inside(const WindowAxis& window, int64_t output, int64_t extent) {
  int64_t taps = 0;
  for (int64_t tap = 0; tap < window.size; ++tap) {
    const int64_t index = output * window.stride + tap * window.dilation - window.pad_before;
    taps += index >= 0 && index < extent ? 1 : 0;
  }
  return taps;
}

class Padder {
 public:
  Padder(const Graph& exact, const Graph& largest, Measures& measures)
      : exact_(exact), largest_(largest), builder_(largest, measures), values_(exact.tensors.size()) {}

  PaddedGraph run() {
    if (exact_.inputs.size() != largest_.inputs.size() || exact_.outputs.size() != largest_.outputs.size())
      reject("it has other inputs, outputs or run-time checks at another length");
    for (size_t i = 0; i < exact_.inputs.size(); ++i) {
      begin({}, {}, {}, exact_.inputs[i], largest_.inputs[i]);
      values_[exact_.inputs[i]] = {.padded = builder_.input(exact_.tensors[exact_.inputs[i]].type, result_),
                                   .partner = largest_.inputs[i]};
    }
    for (size_t i = 0; i < exact_.ops.size(); ++i) {
      const Op& op = exact_.ops[i];
      try {
        if (i >= largest_.ops.size()) refuse_structure();
        pad_op(op, largest_.ops[i]);
      } catch (const InputError& error) {
        // Where the graphs part, the one that is still at the earlier op of the model has the extra steps.
        const bool is_behind = i < largest_.ops.size() && largest_.ops[i].origin.index < op.origin.index;
        const Origin& origin = is_behind ? largest_.ops[i].origin : op.origin;
        reject("{} (op {}): {}", origin.name, origin.index, error.what());
      }
    }
    for (size_t i = 0; i < exact_.outputs.size(); ++i) {
      begin({}, {exact_.outputs[i]}, {largest_.outputs[i]}, exact_.outputs[i], largest_.outputs[i]);
      builder_.output(operand(0));
    }
    return builder_.finish();
  }

 private:
  void begin(const Origin& origin, std::vector<TensorId> exact, std::vector<TensorId> largest, TensorId exact_result,
             TensorId largest_result) {
    const auto are_partners = [&](TensorId a, TensorId b) {
      return exact_.is_constant(a) ? largest_.is_constant(b) && exact_.tensors[a].type == largest_.tensors[b].type
                                   : values_[a].partner == b;
    };
    if (!std::ranges::equal(exact, largest, are_partners) ||
        exact_.tensors[exact_result].type != largest_.tensors[largest_result].type) {
      refuse_structure();
    }
    builder_.begin(origin);
    exact_inputs_ = std::move(exact);
    largest_inputs_ = std::move(largest);
    result_ = prefix_layout(exact_.shape(exact_result), largest_.shape(largest_result));
  }

  void pad_op(const Op& exact, const Op& largest) {
    if (exact.attributes.index() != largest.attributes.index()) refuse_structure();
    begin(exact.origin, exact.inputs, largest.inputs, exact.output, largest.output);
    const auto apply = [&]<typename Kind>(const Kind& op) { return pad(op, std::get<Kind>(largest.attributes)); };
    Value value = std::visit(apply, exact.attributes);
    ensure(value.padded.term.shape() == largest_.shape(largest.output) &&
               capacities_of(value.padded.layout) == largest_.shape(largest.output) &&
               extents_of(value.padded.layout) == exact_.shape(exact.output),
           "a padded op has another shape than its partner");
    value.partner = largest.output;
    values_[exact.output] = std::move(value);
  }

  size_t input_count() const { return exact_inputs_.size(); }
  const Value& value_of(size_t input) const { return values_[exact_inputs_[input]]; }

  // As it is now. A constant takes any other just as well.
  Layout layout_of(size_t input) const {
    if (!exact_.is_constant(exact_inputs_[input])) return value_of(input).padded.layout;
    return prefix_layout(exact_.shape(exact_inputs_[input]), largest_.shape(largest_inputs_[input]));
  }

  Padded operand(size_t input, const Layout& layout) {
    const auto index = static_cast<int64_t>(input);
    const Tensor& exact = exact_.tensors[exact_inputs_[input]];
    if (exact.constant) return builder_.constant(exact, largest_inputs_[input], layout, index);
    Padded x = operand(input);
    builder_.arrange(x, layout);
    return x;
  }

  Padded operand(size_t input) {
    if (exact_.is_constant(exact_inputs_[input])) return operand(input, layout_of(input));
    Padded x = value_of(input).padded;
    x.operand = static_cast<int64_t>(input);
    return x;
  }

  // An operand without padding, such as weights.
  Term fixed_operand(size_t input) {
    const Layout layout = as_prefix(layout_of(input));
    expect_full(layout);
    return operand(input, layout).term;
  }

  Value emit(op::Attributes attributes, const std::vector<Term>& operands) {
    return {{builder_.emit(std::move(attributes), operands), result_}};
  }

  static void expect_same(const op::Attributes& exact, const op::Attributes& largest) {
    if (to_string(exact) != to_string(largest)) refuse_structure();
  }

  std::vector<Term> broadcast_operands() {
    for (size_t i = 0; i < input_count(); ++i) offer_positions(layout_of(i), result_);
    std::vector<Term> terms;
    terms.reserve(input_count());
    for (size_t i = 0; i < input_count(); ++i) terms.push_back(operand(i, follow(layout_of(i), result_)).term);
    return terms;
  }

  bool is_positive_constant(size_t input) const {
    const Tensor& tensor = exact_.tensors[exact_inputs_[input]];
    return tensor.constant && tensor.type == ElementType::kF32 && element_count(tensor.shape) == 1 &&
           tensor.constant->as<float>()[0] > 0x1p-20F && tensor.constant->as<float>()[0] < 0x1p20F;
  }

  Softmax next_stage(Function function) const {
    const Softmax stage = value_of(0).stage;
    const auto reads = [&](Softmax reduction) {
      return value_of(1).stage == reduction && value_of(1).source == exact_inputs_[0];
    };
    switch (function) {
      case Function::kSub: return reads(Softmax::kMaximum) ? Softmax::kShifted : Softmax::kNone;
      case Function::kMul: return stage == Softmax::kShifted && is_positive_constant(1) ? stage : Softmax::kNone;
      case Function::kExp: return stage == Softmax::kShifted ? Softmax::kPowers : Softmax::kNone;
      case Function::kDiv:
        return stage == Softmax::kPowers && reads(Softmax::kSum) ? Softmax::kWeights : Softmax::kNone;
      default: return Softmax::kNone;
    }
  }

  Value pad(const op::Elementwise& exact, const op::Elementwise& largest) {
    if (exact.function != largest.function) refuse_structure();
    const Softmax stage = next_stage(exact.function);
    if (stage == Softmax::kNone) return emit(largest, broadcast_operands());
    // The other operand is a scalar, or was reduced from the first, so nothing has to move.
    const bool subtracts = exact.function == Function::kSub;
    const Padded& first = subtracts ? value_of(1).masked : value_of(0).padded;
    std::vector<Term> terms = {first.term};
    if (input_count() > 1)
      terms.push_back(exact.function == Function::kMul ? operand(1).term : value_of(1).padded.term);
    offer_positions(first.layout, result_);
    Value value = emit(largest, terms);
    if (result_.size() != first.layout.size()) return value;
    value.stage = stage;
    value.axis = value_of(subtracts ? 1 : 0).axis;
    return value;
  }

  Value pad(const op::Broadcast& /*exact*/, const op::Broadcast& largest) {
    return emit(largest, broadcast_operands());
  }

  Value pad(const op::Reshape& /*exact*/, const op::Reshape& /*largest*/) {
    Value value{operand(0)};
    const Layout before = value.padded.layout;
    builder_.reshape(value.padded, result_);
    const Layout& after = value.padded.layout;
    // A gather moves whole rows if the last axis stays.
    if (has_weights_last(0) && !after.empty() && after.back() == before.back()) {
      value.stage = Softmax::kWeights;
      value.axis = after.size() - 1;
    }
    return value;
  }

  bool has_weights_last(size_t input) const {
    const Value& value = value_of(input);
    return value.stage == Softmax::kWeights && value.axis + 1 == value.padded.layout.size();
  }

  Value pad(const op::Transpose& exact, const op::Transpose& largest) {
    if (exact.order != largest.order) refuse_structure();
    const Padded x = operand(0);
    for (size_t axis = 0; axis < result_.size(); ++axis) result_[axis] = x.layout[exact.order[axis]];
    return emit(largest, {x.term});
  }

  // Where the two slices take different elements, as they do of x[-1], a gather takes the place of the slice.
  Value pad(const op::Slice& exact, op::Slice largest) {
    Padded x = operand(0);
    std::vector<size_t> gathered;
    for (size_t axis = 0; axis < result_.size(); ++axis) {
      Axis& source = x.layout[axis];
      const bool takes_all = exact.start[axis] == 0 && exact.shape[axis] == source.extent && largest.start[axis] == 0 &&
                             largest.shape[axis] == source.capacity && exact.step[axis] == 1 && largest.step[axis] == 1;
      bool agrees = true;
      for (int64_t i = 0; !takes_all && agrees && i < exact.shape[axis]; ++i) {
        agrees =
            source.position(exact.start[axis] + i * exact.step[axis]) == largest.start[axis] + i * largest.step[axis];
      }
      if (builder_.takes(Measure::kShift, 0, axis, !agrees)) {
        gathered.push_back(axis);
        largest.start[axis] = 0;
        largest.step[axis] = 1;
        largest.shape[axis] = source.capacity;
      } else if (!takes_all) {
        source = result_[axis];
      }
    }
    x.term = builder_.emit(largest, {x.term});
    for (const size_t axis : gathered) builder_.gather(x, axis, result_[axis], exact.start[axis], exact.step[axis]);
    return {x};
  }

  Value pad(const op::Pad& exact, op::Pad largest) {
    if (std::bit_cast<uint64_t>(exact.value) != std::bit_cast<uint64_t>(largest.value)) refuse_structure();
    Padded x = operand(0);
    const Term fill = x.term.scalar(exact.value);
    for (size_t axis = 0; axis < result_.size(); ++axis) {
      const bool has_margin = exact.before[axis] + exact.after[axis] + largest.before[axis] + largest.after[axis] > 0;
      const bool differs = exact.before[axis] != largest.before[axis] || (has_margin && !x.layout[axis].is_prefix());
      if (builder_.takes(Measure::kShift, 0, axis, differs)) {
        builder_.gather(x, axis, result_[axis], -exact.before[axis], 1, fill);
        largest.before[axis] = largest.after[axis] = 0;
        continue;
      }
      if (builder_.takes(Measure::kFree, 0, axis, exact.after[axis] > 0)) builder_.mask(x, axis, fill);
      if (!has_margin) result_[axis] = x.layout[axis];
    }
    return emit(largest, {x.term});
  }

  // Each part keeps its padding, so the result may have gaps.
  Value pad(const op::Concat& exact, const op::Concat& largest) {
    if (exact.axis != largest.axis) refuse_structure();
    std::vector<int32_t> positions;
    int64_t offset = 0;
    for (size_t i = 0; i < input_count(); ++i) {
      Layout part = layout_of(i);
      const Axis joined = std::exchange(part[exact.axis], Axis());
      offer_positions(part, result_);
      for (int64_t index = 0; index < joined.extent; ++index)
        positions.push_back(static_cast<int32_t>(offset + joined.position(index)));
      offset += joined.capacity;
    }
    std::vector<Term> parts;
    for (size_t i = 0; i < input_count(); ++i) {
      Layout part = result_;
      part[exact.axis] = layout_of(i)[exact.axis];
      parts.push_back(operand(i, part).term);
    }
    result_[exact.axis] = Axis::at(offset, std::move(positions));
    return emit(largest, parts);
  }

  Value pad(const op::Reduce& exact, const op::Reduce& largest) {
    if (exact.reduction != largest.reduction || exact.axes != largest.axes) refuse_structure();
    const bool is_along_one = exact.axes.size() == 1;
    const bool sums_powers = is_along_one && exact.reduction == Reduction::kSum &&
                             value_of(0).stage == Softmax::kPowers && std::cmp_equal(value_of(0).axis, exact.axes[0]);
    Padded x = sums_powers ? value_of(0).padded : operand(0);
    result_ = x.layout;
    double share = 1;  // Of the reduced elements that are no padding.
    for (const int64_t axis : exact.axes) {
      if (!sums_powers) builder_.mask(x, axis, identity_of(exact.reduction, x.term));
      share *= static_cast<double>(x.layout[axis].extent) / static_cast<double>(x.layout[axis].capacity);
      result_[axis] = Axis();
    }
    Value value = emit(largest, {x.term});
    if (builder_.takes(Measure::kRescale, 0, 0, exact.reduction == Reduction::kMean && share != 1)) {
      if (!is_float(x.term.type())) reject("it takes a mean of integers along a free axis");
      value.padded.term = value.padded.term * builder_.factors({}, {static_cast<float>(1 / share)});
    }
    if (sums_powers || (is_along_one && exact.reduction == Reduction::kMax && is_float(x.term.type()))) {
      value.stage = sums_powers ? Softmax::kSum : Softmax::kMaximum;
      value.axis = exact.axes[0];
      value.source = exact_inputs_[0];
      value.masked = x;
    }
    return value;
  }

  // Both operands are masked along K, since zero times NaN is NaN.
  Value pad(const op::MatMul& exact, const op::MatMul& largest) {
    if (exact.transpose_b != largest.transpose_b) refuse_structure();
    for (const size_t i : {0, 1}) offer_positions(layout_of(i), result_, 2);
    Padded left = operand(0, follow(layout_of(0), result_, 2));
    Layout layout = follow(layout_of(1), result_, 2);
    const size_t k = layout.size() - (exact.transpose_b ? 1 : 2);
    layout[k] = left.layout.back();
    Padded right = operand(1, layout);
    const bool has_zeros = has_weights_last(0) && left.term.id == value_of(0).padded.term.id;
    if (!has_zeros) builder_.mask(left, left.layout.size() - 1, left.term.scalar(0));
    builder_.mask(right, k, right.term.scalar(0));
    result_.end()[-2] = left.layout.end()[-2];
    result_.back() = right.layout.end()[exact.transpose_b ? -2 : -1];
    return emit(largest, {left.term, right.term});
  }

  // Makes all that a window may see beyond the image `fill`. With a stride, SAME padding begins at an offset that
  // depends on the length. Then the image is shifted into place, and the window pads nothing.
  void fit_window(Padded& image, const std::vector<WindowAxis>& exact, std::vector<WindowAxis>& largest, Term fill) {
    if (!std::ranges::equal(exact, largest, slide_alike)) refuse_structure();
    result_[0] = image.layout[0];
    for (size_t axis = 1; axis <= exact.size(); ++axis) {
      WindowAxis& window = largest[axis - 1];
      if (window == WindowAxis() && exact[axis - 1] == window) {
        result_[axis] = image.layout[axis];
      } else if (builder_.takes(Measure::kShift, 0, axis,
                                exact[axis - 1].pad_before != window.pad_before || !image.layout[axis].is_prefix())) {
        const int64_t seen = (result_[axis].capacity - 1) * window.stride + window.span();
        builder_.gather(image, axis, {seen, seen}, -exact[axis - 1].pad_before, 1, fill);
        window.pad_before = window.pad_after = 0;
      } else {
        builder_.mask(image, axis, fill);
      }
    }
  }

  Padded image_with_fixed_channels() {
    Layout layout = layout_of(0);
    layout.back().positions.clear();
    expect_full(std::span(layout).last(1));
    return operand(0, layout);
  }

  Value pad(const op::Conv& exact, op::Conv largest) {
    if (exact.groups != largest.groups) refuse_structure();
    Padded image = image_with_fixed_channels();
    fit_window(image, exact.window, largest.window, image.term.scalar(0));
    return emit(largest, {image.term, fixed_operand(1)});
  }

  Value pad(const op::TransposedConv& exact, const op::TransposedConv& largest) {
    const auto is_alike = [](const WindowAxis& a, const WindowAxis& b) {
      return slide_alike(a, b) && a.pad_before == b.pad_before;
    };
    if (!std::ranges::equal(exact.window, largest.window, is_alike)) reject("its padding depends on the length");
    Layout layout = as_prefix(layout_of(0));
    expect_full(std::span(layout).last(1));
    layout[0] = result_[0] = layout_of(0)[0];
    Padded image = operand(0, layout);
    for (size_t axis = 1; axis <= exact.window.size(); ++axis) builder_.mask(image, axis, image.term.scalar(0));
    return emit(largest, {image.term, fixed_operand(1)});
  }

  Value pad(const op::Pool& exact, op::Pool largest) {
    if (exact.reduction != largest.reduction) refuse_structure();
    Padded image = operand(0);
    const Shape extents = extents_of(image.layout);
    fit_window(image, exact.window, largest.window, identity_of(exact.reduction, image.term));
    result_.back() = image.layout.back();
    Value value = emit(largest, {image.term});
    // A mean has divided by the taps inside the padded image.
    for (size_t axis = 1; exact.reduction == Reduction::kMean && axis <= exact.window.size(); ++axis) {
      const Axis& outputs = result_[axis];
      std::vector<float> factors(outputs.capacity, 1);
      for (int64_t i = 0; i < outputs.extent; ++i) {
        const int64_t taps = taps_inside(exact.window[axis - 1], i, extents[axis]);
        if (taps == 0) reject("a window lies outside its input");
        const int64_t counted = taps_inside(largest.window[axis - 1], outputs.position(i), image.layout[axis].capacity);
        factors[outputs.position(i)] = static_cast<float>(counted) / static_cast<float>(taps);
      }
      if (builder_.takes(Measure::kRescale, 0, axis, std::ranges::count(factors, 1.0F) < outputs.capacity))
        value.padded.term =
            value.padded.term * builder_.factors(along(result_.size(), axis, outputs.capacity), factors);
    }
    return value;
  }

  Value pad(const op::Gather& exact, const op::Gather& largest) {
    if (exact.axis != largest.axis) refuse_structure();
    Layout layout = layout_of(0);
    const Axis table = std::exchange(layout[exact.axis], Axis());
    offer_positions(layout, result_);
    offer_positions(layout_of(1), result_);
    layout = follow(layout, result_);
    layout[exact.axis] = {table.extent, table.capacity};
    const Term values = operand(0, layout).term;
    Term indices = operand(1, follow(layout_of(1), result_)).term;
    if (builder_.takes(Measure::kClamp, 1, 0, !table.is_full()))
      indices = min(indices, builder_.indices({}, {static_cast<int32_t>(table.extent - 1)}));
    return emit(largest, {values, indices});
  }

  Value pad(const op::UpdateSlice& /*exact*/, const op::UpdateSlice& largest) {
    const Layout update = as_prefix(layout_of(1));
    std::vector<int32_t> last_starts;
    for (size_t axis = 0; axis < update.size(); ++axis) {
      // Otherwise the update's padding could overwrite elements.
      if (update[axis] != result_[axis]) expect_full(std::span(update).subspan(axis, 1));
      last_starts.push_back(static_cast<int32_t>(result_[axis].extent - update[axis].extent));
    }
    Term starts = fixed_operand(2);
    if (builder_.takes(Measure::kClamp, 2, 0, !std::ranges::all_of(result_, &Axis::is_full)))
      starts = min(starts, builder_.indices({std::ssize(update)}, last_starts));
    return emit(largest, {operand(0, result_).term, operand(1, update).term, starts});
  }

  // The steps on padding come last, whichever way time runs, so the kernel may skip them.
  Value pad(const op::Recurrence& exact, const op::Recurrence& largest) {
    if (exact.states != largest.states) refuse_structure();
    expect_same(exact, largest);
    Layout sequence = as_prefix(layout_of(0));
    expect_full(std::array{sequence[2], result_[2]});
    sequence[0] = result_[0] = layout_of(0)[0];
    if (exact.is_reversed) {
      std::vector<int32_t> positions;
      for (int64_t i = sequence[1].capacity - sequence[1].extent; i < sequence[1].capacity; ++i)
        positions.push_back(static_cast<int32_t>(i));
      sequence[1] = result_[1] = Axis::at(sequence[1].capacity, std::move(positions));
    }
    std::vector<Term> terms = {operand(0, sequence).term};
    for (size_t i = 1; i < input_count(); ++i) {
      const bool is_state = std::cmp_less_equal(i, exact.states);
      terms.push_back(is_state ? operand(i, {sequence[0], as_prefix(layout_of(i))[1]}).term : fixed_operand(i));
    }
    if (builder_.takes(Measure::kClamp, 0, 1, !sequence[1].is_full()))
      terms.push_back(builder_.indices({1}, {static_cast<int32_t>(sequence[1].extent)}));
    return emit(largest, terms);
  }

  // Any other op takes no padding, but for whole images of a batch.
  template <typename Kind>
  Value pad(const Kind& exact, const Kind& largest) {
    expect_same(exact, largest);
    const size_t batch_axes = Kind::kTraits.on_images ? 1 : 0;
    expect_full(std::span(result_).subspan(batch_axes));
    std::vector<Term> terms;
    for (size_t i = 0; i < input_count(); ++i) {
      const Layout layout = as_prefix(layout_of(i));
      expect_full(std::span(layout).subspan(batch_axes));
      terms.push_back(operand(i, layout).term);
    }
    return emit(largest, terms);
  }

  const Graph& exact_;
  const Graph& largest_;
  PaddedBuilder builder_;
  std::vector<Value> values_;  // By tensor of the exact graph.
  // Of the present op.
  std::vector<TensorId> exact_inputs_;
  std::vector<TensorId> largest_inputs_;
  Layout result_;
};

}  // namespace

PaddedGraph pad_graph(const Graph& exact, const Graph& largest, Measures& measures) {
  return Padder(exact, largest, measures).run();
}

}  // namespace litefuse::padding

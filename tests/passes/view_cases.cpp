// For the passes that rewrite slices, concatenations, reshapes and transposes.
#include <utility>

#include "passes/cases.h"

namespace litefuse::test {
namespace {

// One slice of `x` for a concatenation along `axis`. A near miss also reverses, or repeats along, the other axis.
TensorId draw_slice(Net& n, TensorId x, int64_t axis, int64_t start, bool is_single) {
  Random& random = n.random();
  const Shape shape = n.shape(x);
  op::Slice slice{Axes(2), Axes(2, 1), shape};
  slice.start[axis] = start;
  slice.step[axis] = is_single ? 1 : random.pick<int64_t>({1, 2, -1});
  const int64_t room = slice.step[axis] < 0 ? start + 1 : (shape[axis] - start - 1) / slice.step[axis] + 1;
  slice.shape[axis] = is_single ? 1 : random.between(0, room);
  if (random.one_in(40)) {
    slice.step[1 - axis] = random.between(-1, 0);
    slice.start[1 - axis] = slice.step[1 - axis] < 0 ? shape[1 - axis] - 1 : 0;
  }
  return n.op(slice, {x});
}

void joined_slices(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({random.between(1, 5), random.between(1, 5)});
  for (int64_t repeat = random.between(1, 2); repeat > 0 && element_count(n.shape(x)) > 0; --repeat) {
    const int64_t axis = random.between(0, 1);
    const int64_t extent = n.shape(x)[axis];
    const bool upsamples = random.one_in(2);
    const int64_t times = random.between(2, 4);
    std::vector<TensorId> parts(upsamples ? extent * times : random.between(7, 12));
    for (int64_t i = 0; i < std::ssize(parts); ++i) {
      const TensorId source = random.one_in(60) ? n.apply(Function::kNeg, x) : x;
      const int64_t start = upsamples && !random.one_in(30) ? i / times : random.between(0, extent - 1);
      parts[i] = draw_slice(n, source, axis, start, upsamples);
    }
    x = n.concat(axis, parts);
  }
  n.output(x);
}

// As in DenseNet, each concatenation mostly takes the parts of the last, and more.
void growing_concatenations(Net& n) {
  Random& random = n.random();
  std::vector<TensorId> parts = {n.input({2, 2}), n.input({2, 2})};
  const int64_t axis = random.between(0, 1);
  for (int64_t repeat = random.between(2, 4); repeat > 0; --repeat) {
    const TensorId whole = n.concat(random.one_in(5) ? 1 - axis : axis, parts);
    if (repeat == 1 || !random.one_in(4)) n.output(whole);
    const TensorId next = n.apply(Function::kNeg, n.slice(n.slice(whole, 0, 0, 2), 1, 0, 2));
    switch (random.between(0, 6)) {
      case 0: std::swap(parts.front(), parts.back()); break;
      case 1: parts.back() = next; break;
      case 2: parts.push_back(parts.front()); continue;
      case 3: continue;
      default: break;
    }
    parts.push_back(next);
  }
}

TensorId draw_scalar_step(Net& n, TensorId x) {
  const TensorId scalar = n.reshape(n.reduce(Reduction::kSum, x, {0, 1}), {});
  switch (n.random().between(0, 3)) {
    case 0: return n.add(x, n.output(n.transpose(scalar, {})));
    case 1: return n.add(x, n.op(op::Broadcast{n.shape(x)}, {n.reduce(Reduction::kMax, scalar, {})}));
    case 2: return n.mul(x, n.add(scalar, n.input({})));
    default: return n.mul(x, n.scalar(2));
  }
}

TensorId draw_empty_step(Net& n, TensorId x) {
  const TensorId empty = n.slice(x, 1, 0, 0);
  const Shape shape = n.shape(x);
  switch (n.random().between(0, 4)) {
    case 0: return n.concat(1, {empty, x, n.output(n.apply(Function::kAbs, empty))});
    case 1: return n.add(x, n.reduce(Reduction::kSum, empty, {1}));
    case 2: return n.add(x, n.pad(empty, {0, 1}, {0, 0}, 3));
    case 3: return n.matmul(empty, empty, true);
    default:
      const TensorId image = n.reshape(empty, {shape[0], 0, 1});
      return n.reshape(n.op(op::TransposedConv{{valid(1)}, {2}}, {image, n.input({1, 1, 1})}), {shape[0], 2});
  }
}

void scalars_and_empty_tensors(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({random.between(1, 3), random.between(1, 3)});
  for (int64_t repeat = random.between(1, 3); repeat > 0; --repeat) {
    switch (random.between(0, 3)) {
      case 0: x = draw_scalar_step(n, x); break;
      case 1: x = draw_empty_step(n, x); break;
      case 2: {
        std::vector<TensorId> parts(random.pick<size_t>({2, 8, 9, 17, 70}));
        for (TensorId& part : parts) part = n.add(n.slice(x, 1, 0, 1), n.constant({1}));
        x = n.concat(1, parts);
        break;
      }
      default:
        Shape shape = random.pick<Shape>({{}, {1}, {1, 1}, {2}});
        shape.insert(shape.end(), {n.channels(x), 2});
        x = n.matmul(x, random.one_in(3) ? n.input(shape) : n.constant(shape));
        x = n.reshape(x, {element_count(n.shape(x)) / 2, 2});
    }
  }
  n.output(x);
}

// Few and small extents, so that transposes often meet and shapes often agree by chance.
class ViewsAndSums {
 public:
  explicit ViewsAndSums(Net& net) : n_(net), random_(net.random()) {}

  void build() {
    tensors_ = {n_.apply(Function::kAbs, n_.input(draw_shape()))};
    for (int64_t steps = random_.pick<int64_t>({3, 12, 12}); steps > 0; --steps)
      tensors_.push_back(add_step(tensors_.back()));
    n_.output(tensors_.back());
  }

 private:
  Shape draw_shape() {
    const auto extents = random_.pick<Shape>({{2, 2, 3}, {4, 3}, {2, 6}, {1, 4, 3}, {2, 1, 2, 3}});
    Shape shape;
    for (const int64_t axis : random_order(random_, extents.size())) shape.push_back(extents[axis]);
    return shape;
  }

  TensorId add_step(TensorId x) {
    Shape shape = n_.shape(x);
    switch (random_.between(0, 5)) {
      case 0: return n_.reshape(x, draw_shape());
      case 1:
        for (int64_t& extent : shape) extent = random_.one_in(2) ? extent : 1;
        if (random_.one_in(2)) shape.erase(shape.begin());
        return n_.mul(x, random_.one_in(2) ? n_.constant(shape) : n_.input(shape));
      case 2: return n_.sub(n_.reshape(random_.pick(tensors_), shape), x);
      case 3: return n_.sub(x, n_.reduce(Reduction::kMax, x, {random_.between(0, std::ssize(shape) - 1)}));
      default: return n_.transpose(x, random_order(random_, shape.size()));
    }
  }

  Net& n_;
  Random& random_;
  std::vector<TensorId> tensors_;
};

}  // namespace

std::vector<PassCase> view_pass_cases() {
  return {{.pass = "join_slices", .build = joined_slices},
          {.pass = "nest_concatenations", .build = growing_concatenations},
          {.pass = "normalize", .build = scalars_and_empty_tensors},
          {.pass = "cancel_transposes", .build = [](Net& n) { ViewsAndSums(n).build(); }, .graphs = 2000}};
}

}  // namespace litefuse::test

// For the passes that rewrite convolutions, pools and reductions.
#include <algorithm>

#include "passes/cases.h"

namespace litefuse::test {
namespace {

// Padding may be negative, and grows until the window fits.
WindowAxis draw_axis(Random& random, int64_t extent, int64_t size, int64_t stride, int64_t dilation = 1) {
  WindowAxis axis{size, stride, dilation, random.between(-1, 2), random.between(-1, 2)};
  axis.pad_after = std::max(axis.pad_after, axis.span() - extent - axis.pad_before);
  return axis;
}

Window draw_window(Net& n, TensorId x) {
  Random& random = n.random();
  Window window;
  for (size_t axis = 1; axis + 1 < n.shape(x).size(); ++axis) {
    const int64_t size = random.between(1, 3);
    const int64_t stride = random.between(1, 2);
    window.push_back(draw_axis(random, n.shape(x)[axis], size, stride, random.between(1, 2)));
  }
  return window;
}

// It is sometimes computed, but always finite: whether padding is multiplied or skipped is left open, as in LiteRT.
TensorId draw_filter(Net& n, int64_t outputs, const Window& window, int64_t inputs) {
  Shape shape = {outputs};
  for (const WindowAxis& axis : window) shape.push_back(axis.size);
  shape.push_back(inputs);
  const TensorId filter = n.weights(shape, element_count(shape) / outputs);
  return n.random().one_in(8) ? n.apply(Function::kNeg, filter) : filter;
}

// It is sometimes depthwise.
TensorId draw_conv(Net& n, TensorId x, int64_t outputs, const Window& window) {
  const int64_t groups = n.random().one_in(6) ? n.channels(x) : 1;
  const TensorId filter = draw_filter(n, groups == 1 ? outputs : groups, window, n.channels(x) / groups);
  return n.op(op::Conv{window, groups}, {x, filter});
}

TensorId draw_image(Net& n, int64_t spatial_axes, int64_t channels) {
  Shape shape = {n.random().between(1, 2)};
  for (int64_t axis = 0; axis < spatial_axes; ++axis) shape.push_back(n.random().between(1, 6));
  shape.push_back(channels);
  return n.input(shape);
}

void padded_convolutions(Net& n) {
  Random& random = n.random();
  TensorId x = draw_image(n, random.between(1, 2), 2);
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    do {
      Axes before(n.shape(x).size());
      Axes after = before;
      for (size_t axis = 0; axis < before.size(); ++axis) {
        if ((axis == 0 || axis + 1 == before.size()) && !random.one_in(6)) continue;
        before[axis] = random.between(0, 2);
        after[axis] = random.between(0, 2);
      }
      x = n.pad(x, before, after, random.pick<double>({0, 0, 0, 0, -0.0, 1}));
    } while (random.one_in(4));
    const Window window = draw_window(n, x);
    x = random.one_in(8) ? n.pool(Reduction::kMean, x, window) : draw_conv(n, x, 2, window);
  }
  n.output(x);
}

void transposed_convolutions(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({1, random.between(1, 3), random.between(1, 3), random.pick<int64_t>({15, 16, 16, 16, 17})});
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    Window window;
    Shape size;
    for (size_t axis = 1; axis <= 2; ++axis) {
      const int64_t stride = random.pick<int64_t>({1, 2, 2, 3});
      const int64_t taps = std::max<int64_t>(stride + random.pick<int64_t>({-1, 0, 0, 0, 1, 1, stride, stride}), 1);
      window.push_back({taps, stride, random.one_in(12) ? 2 : 1, random.between(-1, taps)});
      size.push_back(random.between(1, std::min<int64_t>(n.shape(x)[axis] * stride + taps, 7)));
    }
    const TensorId filter = draw_filter(n, repeat > 1 ? 16 : random.pick<int64_t>({1, 3, 8}), window, n.channels(x));
    x = n.op(op::TransposedConv{window, size}, {x, filter});
  }
  n.output(x);
}

void convolutions_3x3(Net& n) {
  Random& random = n.random();
  TensorId x = draw_image(n, random.one_in(10) ? 1 : 2, random.between(1, 4));
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    Window window = draw_window(n, x);
    for (size_t axis = 0; axis < window.size(); ++axis) {
      if (!random.one_in(6)) window[axis] = draw_axis(random, n.shape(x)[axis + 1], 3, 1);
    }
    x = draw_conv(n, x, random.between(1, 4), window);
  }
  n.output(x);
}

void narrow_convolutions(Net& n) {
  Random& random = n.random();
  const int64_t spatial_axes = random.between(1, 3);
  TensorId x = draw_image(n, spatial_axes, random.pick<int64_t>({1, 3, 7, 8}));
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    const Window window = draw_window(n, x);
    x = draw_conv(n, x, random.pick<int64_t>({2, 8}), window);
  }
  n.output(x);
}

void large_pools(Net& n) {
  Random& random = n.random();
  TensorId x = n.input({1, random.between(5, 14), random.between(5, 14), 2});
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    Window window;
    for (size_t axis = 1; axis <= 2; ++axis) {
      const int64_t size = random.pick<int64_t>({6, 7, 7, 7, 8, 9, 9, 9});
      const int64_t stride = random.pick<int64_t>({1, 1, 2, 3});
      window.push_back(random.one_in(2) ? same(size, stride)
                                        : draw_axis(random, n.shape(x)[axis], size, stride, random.between(1, 2)));
    }
    x = n.pool(random.pick<Reduction>({Reduction::kMax, Reduction::kMax, Reduction::kMin, Reduction::kMean}), x,
               window);
  }
  n.output(x);
}

Reduction draw_reduction(Random& random) {
  return random.pick<Reduction>(
      {Reduction::kSum, Reduction::kMean, Reduction::kMean, Reduction::kMax, Reduction::kMin});
}

void reductions_of_images(Net& n) {
  Random& random = n.random();
  const auto shape = random.pick<Shape>({{1, 20, 20, 2},
                                         {2, 21, 28, 1},
                                         {1, 23, 31, 2},
                                         {1, 1, 401, 32},
                                         {1, 401, 1, 2},
                                         {1, 3, 233, 1},
                                         {1, 131, 4, 1}});
  TensorId x = n.input(shape, 0, 1);
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    const Reduction reduction = draw_reduction(random);
    Window window = {valid(shape[1], random.between(1, 2)), valid(shape[2])};
    if (random.one_in(4)) window[1] = random.one_in(2) ? valid(shape[2] / 2 + 1, shape[2]) : same(shape[2], shape[2]);
    const auto axes = random.pick<Axes>({{1, 2}, {1, 2}, {1, 2}, {2}, {0, 1, 2}, {1, 2, 3}});
    const TensorId result = n.output(random.one_in(3) ? n.pool(reduction, x, window) : n.reduce(reduction, x, axes));
    if (repeat > 1) x = n.add(x, n.reduce(Reduction::kMean, result, {1, 2}));
  }
}

void long_reductions(Net& n) {
  Random& random = n.random();
  const auto shape =
      random.pick<Shape>({{1, 16384, 1}, {1, 16411, 1}, {2, 16400, 1}, {3, 1, 5500}, {130, 2, 129}, {9, 2, 1831}});
  TensorId x = n.input(shape, 0, 100);
  const bool is_integer = random.one_in(4);
  if (is_integer) x = n.op(op::Elementwise{Function::kCast, ElementType::kI32}, {x});
  for (int64_t repeat = random.between(1, 2); repeat > 0; --repeat) {
    const Reduction reduction = draw_reduction(random);
    const auto axes = random.pick<Axes>({{0, 1, 2}, {0, 1, 2}, {0, 2}, {1, 2}, {1}});
    x = n.add(x,
              n.output(n.reduce(is_integer && reduction == Reduction::kMean ? Reduction::kSum : reduction, x, axes)));
  }
}

// Near misses shrink, keep their size, or meet a convolution that is wide or has a window.
void upsampled_maps(Net& n) {
  Random& random = n.random();
  std::vector<TensorId> parts(random.pick<size_t>({1, 1, 2, 3}));
  for (TensorId& part : parts) {
    const int64_t side = random.pick<int64_t>({1, 2, 3, 3, 6, 7});
    const bool aligns = random.one_in(3);
    const Sampling sampling{random.one_in(3) ? Interpolation::kNearest : Interpolation::kBilinear, aligns,
                            !aligns && random.one_in(2)};
    part = n.resize(n.input({2, side, side, random.between(3, 5)}), {6, 6}, sampling);
  }
  const TensorId joined = parts.size() == 1 ? parts[0] : n.concat(3, parts);
  n.output(n.conv(joined, random.pick<int64_t>({2, 3, 3, 6}), {same(random.one_in(6) ? 3 : 1), same(1)}));
}

}  // namespace

std::vector<PassCase> window_pass_cases() {
  return {{.pass = "fold_padding", .build = padded_convolutions},
          {.pass = "untranspose_convolutions",
           .build = transposed_convolutions,
           .options = {.tensor_cores = true},
           .graphs = 300,
           .tolerance = kReordered},
          {.pass = "untranspose_convolutions",
           .build = transposed_convolutions,
           .options = {.tensor_cores = true, .fp16 = true},
           .graphs = 300,
           .tolerance = kReordered,
           .finite_only = true},
          {.pass = "use_winograd",
           .build = convolutions_3x3,
           .options = {.winograd = passes::WinogradLimits{.fewest_patches = 2, .fewest_channels = 2}},
           .graphs = 200,
           .tolerance = kReordered,
           .finite_only = true},
          {.pass = "unfold_narrow_convolutions",
           .build = narrow_convolutions,
           .options = {.tensor_cores = true},
           .graphs = 300,
           .tolerance = kReordered},
          {.pass = "postpone_upsampling",
           .build = upsampled_maps,
           .graphs = 300,
           .tolerance = kReordered,
           .finite_only = true},
          {.pass = "separate_pools", .build = large_pools, .graphs = 200},
          {.pass = "split_image_reductions", .build = reductions_of_images, .graphs = 200, .tolerance = kReordered},
          {.pass = "split_long_reductions", .build = long_reductions, .graphs = 50, .tolerance = kReordered}};
}

}  // namespace litefuse::test

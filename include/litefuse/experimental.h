#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "litefuse/litefuse.h"

// Builds and runs small graphs op by op, to try a kernel with a chosen variant, storage and precision.
// Nothing here is promised to stay: it may change in any release.
namespace litefuse::experimental {

using Shape = std::vector<int64_t>;

struct Tensor {
  int id = -1;
};

// Along one spatial axis, tap t of output o reads input o * stride + t * dilation - pad_before.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

using Window = std::vector<WindowAxis>;

struct Array {
  DataType type = DataType::kFloat32;
  Shape shape;
  std::vector<double> values;  // Row-major.
};

struct Result {
  std::vector<Array> outputs;
  std::vector<std::string> kernels;  // For people: how each was scheduled.
};

// Images are [batch, spatial axes..., channels]. An op whose inputs do not fit throws std::invalid_argument.
class GraphBuilder {
 public:
  GraphBuilder();
  GraphBuilder(GraphBuilder&&) noexcept;
  GraphBuilder& operator=(GraphBuilder&&) noexcept;
  ~GraphBuilder();

  // Kernels read an input at run time, and have a constant packed for them.
  Tensor input(const Shape& shape, const std::vector<float>& values);
  Tensor constant(const Shape& shape, const std::vector<float>& values);

  // `function` is one such as "cos", "add" or "max". Inputs broadcast.
  Tensor elementwise(const std::string& function, const std::vector<Tensor>& inputs);
  // Filters are [output channels, window..., input channels / groups].
  Tensor conv(Tensor image, Tensor filter, const Window& window, int64_t groups = 1);
  Tensor transposed_conv(Tensor image, Tensor filter, const Window& window, const Shape& output_size);
  Tensor matmul(Tensor left, Tensor right, bool transpose_right = false);
  // `reduction` is "sum", "mean", "max", "min" or "product".
  Tensor pool(const std::string& reduction, Tensor image, const Window& window);
  Tensor reduce(const std::string& reduction, Tensor x, const std::vector<int64_t>& axes);
  // The index of each window's maximum in the window, as float32 or int32.
  Tensor pool_indices(Tensor image, const Window& window, DataType type = DataType::kFloat32);
  Tensor unpool(Tensor values, Tensor indices, const Window& window, const Shape& output_size);
  Tensor resize(Tensor image, const Shape& size, bool nearest, bool align_corners, bool half_pixel_centers);
  Tensor reshape(Tensor x, const Shape& shape);
  Tensor transpose(Tensor x, const std::vector<int64_t>& order);
  Tensor slice(Tensor x, const std::vector<int64_t>& start, const std::vector<int64_t>& step, const Shape& shape);
  Tensor pad(Tensor x, const std::vector<int64_t>& before, const std::vector<int64_t>& after, float value = 0);
  Tensor broadcast(Tensor x, const Shape& shape);
  Tensor concat(const std::vector<Tensor>& parts, int64_t axis);

  // With a storage, inputs and outputs also pass through it. `variant` is "direct", "blocked", "tiled", "matrix",
  // "constant_weights", "texture_weights", "winograd" or "pipelined"; it is an error if no kernel can take it.
  Result run(const std::vector<Tensor>& outputs, const Options& options = {}, const std::string& variant = "") const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace litefuse::experimental

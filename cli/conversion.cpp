#include "conversion.h"

#include <algorithm>
#include <cmath>

#include "numbers.h"

namespace litefuse::cli {
namespace {

const model::Tensor& tensor_of(const Engine& engine, size_t input) {
  return engine.file().main().tensors[engine.inputs()[input].tensor];
}

bool is_free(const model::Tensor& tensor, size_t axis) {
  return axis < tensor.shape_signature.size() && tensor.shape_signature[axis] == -1;
}

// Why the array's numbers cannot stand for the input's, or nothing if they can.
const char* type_problem(const Array& array, const model::Tensor& tensor, ElementType type) {
  if (array.type == tensor.type_name) return nullptr;
  if (tensor.kind != model::Kind::kPlain || array.type.starts_with("complex")) return "";
  const bool has_floats = array.type.starts_with("float");
  if (is_float(type)) return has_floats ? nullptr : "; integers might be the values or might need scaling";
  if (!tensor.quantization.scales.empty()) {
    return "; that is quantized, and these might be its stored integers or the values that they stand for";
  }
  return has_floats ? "" : nullptr;
}

// Where an input has each part of a picture.
struct Axes {
  size_t height;
  size_t width;
  int64_t channels;
  bool channels_first = false;
};

Axes find_axes(const IoTensor& port) {
  const Shape& shape = port.shape;
  const auto is_depth = [&](size_t axis) { return shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4; };
  if (shape.size() == 4 && is_depth(3)) return {1, 2, shape[3]};
  if (shape.size() == 4 && is_depth(1)) return {2, 3, shape[1], true};
  if (shape.size() == 3 && is_depth(2)) return {0, 1, shape[2]};
  if (shape.size() == 3 && is_depth(0)) return {1, 2, shape[0], true};
  reject("input \"{}\" is {}, which is not the shape of a picture", port.key, to_string(shape));
}

// Whether scaling and quantizing give each pixel back, but for the rounding of the model's own figures.
bool undoes(const model::Quantization& quantization, const Scaling& scaling) {
  for (size_t c = 0; c < scaling.mean.size(); ++c) {
    for (const double pixel : {0.0, 255.0}) {
      const double value = (pixel - scaling.mean[c]) / scaling.deviation[c];
      if (std::abs(value / quantization.scales[0] + quantization.zero_points[0] - pixel) > 1.5) return false;
    }
  }
  return true;
}

// Empty if the input takes the pixels as they are.
Scaling choose_scaling(const Engine& engine, size_t input, const Scaling& asked, int64_t channels) {
  const IoTensor& port = engine.inputs()[input];
  const model::Quantization& quantization = tensor_of(engine, input).quantization;
  const bool takes_pixels = asked.mean.empty() && port.type == ElementType::kU8;
  Scaling scaling = asked.mean.empty() ? packed_scaling(engine.file(), input) : asked;
  if (takes_pixels && (scaling.mean.empty() || quantization.scales.empty())) return {};
  if (scaling.mean.empty()) {
    reject(
        "the model does not say what range input \"{}\" takes; give --range, as in --range 0,1 or --range=-1,1, "
        "or --mean and --std",
        port.key);
  }
  for (std::vector<double>* list : {&scaling.mean, &scaling.deviation}) {
    if (list->size() == 1) list->assign(channels, double{list->front()});
    if (std::ssize(*list) != channels) {
      reject("input \"{}\" has {} channels, but there are {} means or deviations", port.key, channels, list->size());
    }
  }
  for (int64_t c = 0; c < channels; ++c) {
    if (!std::isfinite(scaling.deviation[c]) || !std::isfinite((255 - scaling.mean[c]) / scaling.deviation[c])) {
      reject("pixels cannot be scaled by a mean of {} and a deviation of {}", scaling.mean[c], scaling.deviation[c]);
    }
  }
  return takes_pixels && undoes(quantization, scaling) ? Scaling() : scaling;
}

}  // namespace

Sample convert_array(Engine& engine, size_t input, const Array& array) {
  const IoTensor port = engine.inputs()[input];
  const model::Tensor& tensor = tensor_of(engine, input);
  Shape shape = array.shape;
  if (shape.size() + 1 == port.shape.size()) shape.insert(shape.begin(), 1);
  bool fits = shape.size() == port.shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis)
    fits = shape[axis] == port.shape[axis] || is_free(tensor, axis);
  if (const char* problem = type_problem(array, tensor, port.type); problem != nullptr || !fits) {
    reject("it holds {} {}, but input \"{}\" takes {} {}{}", array.type, to_string(array.shape), port.key,
           tensor.type_name, to_string(port.shape), fits ? problem : "");
  }
  engine.resize_input(input, shape);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(array.data));
  if (array.type == tensor.type_name) return {port.type, {bytes.begin(), bytes.end()}};
  return {port.type, from_doubles(port.type, to_doubles(array.type, bytes))};
}

Sample convert_picture(Engine& engine, size_t input, const Picture& picture, const Scaling& asked) {
  IoTensor port = engine.inputs()[input];
  const model::Tensor& tensor = tensor_of(engine, input);
  if (tensor.kind != model::Kind::kPlain || port.type == ElementType::kBool || tensor.quantization.scales.size() > 1 ||
      element_count(port.shape) == 0) {
    reject("input \"{}\" is {} {}, which cannot hold a picture", port.key, tensor.type_name, to_string(port.shape));
  }
  const Axes axes = find_axes(port);
  if (axes.channels == 4 && picture.channels % 2 != 0) {
    reject("input \"{}\" has a fourth channel, which need not be alpha, and the picture has none", port.key);
  }
  // A converter writes 1 for an extent that has no usual value.
  for (const auto& [axis, extent] : {std::pair(axes.height, picture.height), {axes.width, picture.width}}) {
    if (is_free(tensor, axis) && port.shape[axis] == 1) port.shape[axis] = extent;
  }
  engine.resize_input(input, port.shape);

  const Scaling scaling = choose_scaling(engine, input, asked, axes.channels);
  const std::vector<float> pixels = resample(picture, port.shape[axes.height], port.shape[axes.width], axes.channels);
  const int64_t area = std::ssize(pixels) / axes.channels;
  // Scalings are stated for pixels from 0 to 255. A 16-bit picture's further levels are fractions between those.
  const double levels_per_step = picture.white() / 255.0;
  const model::Quantization& quantization = tensor.quantization;
  const Bounds bounds = bounds_of(port.type);
  std::vector<double> values(element_count(port.shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t at = i % std::ssize(pixels);  // Each item of a batch gets the picture.
    const int64_t channel = axes.channels_first ? at / area : at % axes.channels;
    double value = pixels[axes.channels_first ? at % area * axes.channels + channel : at];
    value /= levels_per_step;
    if (!scaling.mean.empty()) {
      value = (value - scaling.mean[channel]) / scaling.deviation[channel];
      if (!is_float(port.type) && !quantization.scales.empty()) {
        value = std::clamp(value / quantization.scales[0] + quantization.zero_points[0], bounds.lowest, bounds.highest);
      }
    }
    values[i] = is_float(port.type) ? value : std::nearbyint(value);
  }
  return {port.type, from_doubles(port.type, values)};
}

}  // namespace litefuse::cli

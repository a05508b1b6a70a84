#include "conversion.h"

#include <algorithm>
#include <cmath>

#include "api/front_ends.h"
#include "base/error.h"
#include "numbers.h"
#include "tensors.h"

namespace litefuse::cli {
namespace {

// Why the array's numbers cannot stand for the input's, or nothing if they can.
const char* type_problem(const Array& array, const TensorDetails& tensor, ElementType type) {
  if (array.type == tensor.type) return nullptr;
  if (tensor.type.starts_with("complex") || array.type.starts_with("complex")) return "";
  const bool has_floats = array.type.starts_with("float");
  if (is_float(type)) return has_floats ? nullptr : "; integers might be the values or might need scaling";
  if (!tensor.scales.empty()) {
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

Axes find_axes(const TensorInfo& info) {
  const Shape& shape = info.shape;
  const auto is_depth = [&](size_t axis) { return shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4; };
  if (shape.size() == 4 && is_depth(3)) return {1, 2, shape[3]};
  if (shape.size() == 4 && is_depth(1)) return {2, 3, shape[1], true};
  if (shape.size() == 3 && is_depth(2)) return {0, 1, shape[2]};
  if (shape.size() == 3 && is_depth(0)) return {1, 2, shape[0], true};
  reject("input \"{}\" is {}, which is not the shape of a picture", info.name, to_string(shape));
}

// Whether scaling and quantizing give each pixel back, but for the rounding of the model's own figures.
bool undoes(const TensorDetails& tensor, const Scaling& scaling) {
  for (size_t c = 0; c < scaling.mean.size(); ++c) {
    for (const double pixel : {0.0, 255.0}) {
      const double value = (pixel - scaling.mean[c]) / scaling.deviation[c];
      if (std::abs(value / tensor.scales[0] + tensor.zero_points[0] - pixel) > 1.5) return false;
    }
  }
  return true;
}

// Empty if the input takes the pixels as they are.
Scaling choose_scaling(const Session& session, size_t input, const Scaling& asked, int64_t channels) {
  const TensorInfo info = session.inputs()[input];
  const TensorDetails tensor = details_of(session, info);
  const bool takes_pixels = asked.mean.empty() && element_type(info.type) == ElementType::kU8;
  Scaling scaling = asked.mean.empty() ? packed_scaling(session, input) : asked;
  if (takes_pixels && (scaling.mean.empty() || tensor.scales.empty())) return {};
  if (scaling.mean.empty()) {
    reject(
        "the model does not say what range input \"{}\" takes; give --range, as in --range 0,1 or --range=-1,1, "
        "or --mean and --std",
        info.name);
  }
  for (std::vector<double>* list : {&scaling.mean, &scaling.deviation}) {
    if (list->size() == 1) list->assign(channels, double{list->front()});
    if (std::ssize(*list) != channels) {
      reject("input \"{}\" has {} channels, but there are {} means or deviations", info.name, channels, list->size());
    }
  }
  for (int64_t c = 0; c < channels; ++c) {
    if (!std::isfinite(scaling.deviation[c]) || !std::isfinite((255 - scaling.mean[c]) / scaling.deviation[c])) {
      reject("pixels cannot be scaled by a mean of {} and a deviation of {}", scaling.mean[c], scaling.deviation[c]);
    }
  }
  return takes_pixels && undoes(tensor, scaling) ? Scaling() : scaling;
}

}  // namespace

std::vector<std::byte> convert_array(Session& session, size_t input, const Array& array) {
  const TensorInfo info = session.inputs()[input];
  const TensorDetails tensor = details_of(session, info);
  Shape shape = array.shape;
  if (shape.size() + 1 == info.shape.size()) shape.insert(shape.begin(), 1);
  const bool fits = info.accepts(shape);
  if (const char* problem = type_problem(array, tensor, element_type(info.type)); problem != nullptr || !fits) {
    reject("it holds {} {}, but input \"{}\" takes {} {}{}", array.type, to_string(array.shape), info.name, tensor.type,
           to_string(info.shape), fits ? problem : "");
  }
  session.resize_input(input, shape);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(array.data));
  if (array.type == tensor.type) return {bytes.begin(), bytes.end()};
  if (info.type >= DataType::kComplex64)
    reject("it holds {}, which is not converted to the {} of input \"{}\"", array.type, tensor.type, info.name);
  return from_doubles(element_type(info.type), to_doubles(array.type, bytes));
}

std::vector<std::byte> convert_picture(Session& session, size_t input, const Picture& picture, const Scaling& asked) {
  TensorInfo info = session.inputs()[input];
  const TensorDetails tensor = details_of(session, info);
  if (info.type >= DataType::kComplex64 || element_type(info.type) == ElementType::kBool || tensor.scales.size() > 1 ||
      element_count(info.shape) == 0) {
    reject("input \"{}\" is {} {}, which cannot hold a picture", info.name, tensor.type, to_string(info.shape));
  }
  const Axes axes = find_axes(info);
  if (axes.channels == 4 && picture.channels % 2 != 0) {
    reject("input \"{}\" has a fourth channel, which need not be alpha, and the picture has none", info.name);
  }
  // A converter writes 1 for an extent that has no usual value.
  for (const auto& [axis, extent] : {std::pair(axes.height, picture.height), {axes.width, picture.width}}) {
    Shape fitted = info.shape;
    fitted[axis] = extent;
    if (info.shape[axis] == 1 && info.accepts(fitted)) info.shape = fitted;
  }
  session.resize_input(input, info.shape);

  const Scaling scaling = choose_scaling(session, input, asked, axes.channels);
  const std::vector<float> pixels = resample(picture, info.shape[axes.height], info.shape[axes.width], axes.channels);
  const int64_t area = std::ssize(pixels) / axes.channels;
  // Scalings are stated for pixels from 0 to 255. A 16-bit picture's further levels are fractions between those.
  const double levels_per_step = picture.white() / 255.0;
  const Bounds bounds = bounds_of(element_type(info.type));
  std::vector<double> values(element_count(info.shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t at = i % std::ssize(pixels);  // Each item of a batch gets the picture.
    const int64_t channel = axes.channels_first ? at / area : at % axes.channels;
    double value = pixels[axes.channels_first ? at % area * axes.channels + channel : at];
    value /= levels_per_step;
    if (!scaling.mean.empty()) {
      value = (value - scaling.mean[channel]) / scaling.deviation[channel];
      if (!is_float(element_type(info.type)) && !tensor.scales.empty()) {
        value = std::clamp(value / tensor.scales[0] + tensor.zero_points[0], bounds.lowest, bounds.highest);
      }
    }
    values[i] = is_float(element_type(info.type)) ? value : std::nearbyint(value);
  }
  return from_doubles(element_type(info.type), values);
}

}  // namespace litefuse::cli

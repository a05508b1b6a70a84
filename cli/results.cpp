// Outputs for people: the best classes as text, and a mask as a picture.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/front_ends.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "commands.h"
#include "labels.h"
#include "metadata.h"
#include "numbers.h"
#include "picture.h"
#include "tensor/shape.h"
#include "tensors.h"

namespace litefuse::cli {
namespace {

constexpr int kPaletteSize = 256;

// The values that it stands for, if it is quantized.
std::vector<double> read_values(Session& session, size_t output) {
  const TensorInfo info = session.outputs()[output];
  std::vector<std::byte> bytes(info.bytes);
  session.get_output(output, bytes);
  std::vector<double> values = to_doubles(details_of(session, info).type, bytes);
  if (info.scale == 0 || is_float(element_type(info.type))) return values;
  for (double& value : values) value = (value - static_cast<double>(info.zero_point)) * info.scale;
  return values;
}

// Sorts the highest first, and NaN last.
bool is_better(double a, double b) { return a > b || (std::isnan(b) && !std::isnan(a)); }

// A row of scores for each item of a batch.
bool holds_scores(const Shape& shape) {
  const int64_t count = element_count(shape);
  return count > 0 && !shape.empty() && shape.back() > 1 && count / shape.back() == (shape.size() == 1 ? 1 : shape[0]);
}

void print_row(std::span<const double> scores, size_t count, const std::vector<std::string>& labels) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return is_better(scores[a], scores[b]); });
  order.resize(std::min(count, order.size()));
  for (const size_t best : order) {
    fmt::print("{:6} {:10.4f}{}\n", best, scores[best], labels.empty() ? "" : "  " + printable(labels[best]));
  }
}

std::vector<std::string> read_labels(const std::string& path) {
  const std::string text = read_whole_file(path);
  try {
    return parse_labels(text);
  } catch (const InputError& error) {
    reject("cannot use the labels in {}: {}", path, error.what());
  }
}

bool holds_mask(const Shape& shape) {
  return (shape.size() == 3 || shape.size() == 4) && shape[0] == 1 && shape[1] > 1 && shape[2] > 1 && shape.back() > 0;
}

std::optional<size_t> named_mask(const Request& request, const Session& session) {
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    if (request.mask.starts_with(session.outputs()[i].name + '=')) return i;
  }
  return std::nullopt;
}

size_t find_mask(const Request& request, const Session& session) {
  const std::optional<size_t> named = named_mask(request, session);
  std::vector<size_t> masks;
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    if (named.value_or(i) == i && holds_mask(session.outputs()[i].shape)) masks.push_back(i);
  }
  if (masks.size() > 1)
    reject("several outputs might be the mask; give --mask NAME=FILE:{}", list_tensors(session, session.outputs()));
  if (masks.empty())
    reject("a mask is [1, height, width] or [1, height, width, classes], but the outputs are:{}",
           list_tensors(session, session.outputs()));
  return masks[0];
}

// Class 0 is black, and the bits of any other are dealt out to red, green and blue, so that neighbours differ most.
std::vector<uint8_t> class_colours() {
  std::vector<uint8_t> palette(3 * kPaletteSize);
  for (int index = 0; index < kPaletteSize; ++index) {
    for (int bit = 0; bit < 8; ++bit) palette[3 * index + bit % 3] |= ((index >> bit) & 1) << (7 - bit / 3);
  }
  return palette;
}

std::string class_picture(Picture picture, const std::vector<double>& values, int64_t classes) {
  for (size_t pixel = 0; pixel < picture.bytes.size(); ++pixel) {
    const auto first = values.begin() + pixel * classes;
    const double index = classes == 1 ? *first : std::min_element(first, first + classes, is_better) - first;
    if (index < 0 || index >= kPaletteSize) reject("a mask holds classes 0 to 255, but one pixel's is {}", index);
    picture.bytes[pixel] = static_cast<uint8_t>(index);
  }
  return encode_png(picture, class_colours());
}

std::string grey_picture(Picture picture, const std::vector<double>& values) {
  constexpr double kRounding = 0.01;
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) reject("the mask is not finite");
  auto [black, white] = std::ranges::minmax(values);
  if (black >= -kRounding && white <= 1 + kRounding) {
    black = 0;
    white = 1;
  } else {
    fmt::print(stderr, "The mask is not within 0 to 1, so black stands for {:g} and white for {:g}.\n", black, white);
  }
  for (size_t i = 0; i < values.size() && white > black; ++i) {
    picture.set_level(i, std::lround(picture.white() * std::clamp((values[i] - black) / (white - black), 0.0, 1.0)));
  }
  return encode_png(picture);
}

}  // namespace

void print_top_classes(const Request& request, Session& session) {
  const bool has_file = !request.labels.empty();
  const auto given = has_file ? read_labels(request.labels) : std::vector<std::string>();
  bool printed = false;
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    const TensorInfo info = session.outputs()[i];
    if (!holds_scores(info.shape) || (has_file && std::ssize(given) != info.shape.back())) continue;
    const size_t classes = info.shape.back();
    const std::vector<std::string> labels = has_file ? given : packed_labels(session, i);
    if (!labels.empty() && labels.size() != classes) {
      reject("the model packs {} labels for the {} classes of \"{}\"; give --labels", labels.size(), classes,
             info.name);
    }
    const std::vector<double> scores = read_values(session, i);
    for (size_t at = 0; at < scores.size(); at += classes) {
      fmt::print("{}{}\n", printable(info.name), scores.size() > classes ? fmt::format("[{}]", at / classes) : "");
      print_row(std::span(scores).subspan(at, classes), request.top, labels);
    }
    printed = true;
  }
  if (printed) return;
  reject("no output holds a score for each {}:{}",
         has_file ? fmt::format("of the {} labels in {}", given.size(), request.labels) : "class",
         list_tensors(session, session.outputs()));
}

std::string mask_path(const Request& request, const Session& session) {
  const std::optional<size_t> named = named_mask(request, session);
  return request.mask.substr(named ? session.outputs()[*named].name.size() + 1 : 0);
}

std::string draw_mask(const Request& request, Session& session, int picture_bits) {
  const size_t output = find_mask(request, session);
  const TensorInfo info = session.outputs()[output];
  const int64_t classes = info.shape.size() == 4 ? info.shape[3] : 1;
  const bool is_real = is_float(element_type(info.type)) || element_type(info.type) == ElementType::kBool ||
                       !details_of(session, info).scales.empty();
  const std::vector<double> values = read_values(session, output);
  if (classes == 1 && is_real) {
    const int bits = request.mask_bits != 0 ? request.mask_bits : std::max(picture_bits, 8);
    return grey_picture(Picture(info.shape[1], info.shape[2], 1, bits), values);
  }
  if (request.mask_bits == 16) reject("--mask-bits 16 is for grey masks, but \"{}\" holds classes", info.name);
  return class_picture(Picture(info.shape[1], info.shape[2], 1), values, classes);
}

}  // namespace litefuse::cli

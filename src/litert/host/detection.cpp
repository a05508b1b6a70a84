// TFLite_Detection_PostProcess: decodes a detector's boxes against its anchors, and keeps the best that do not overlap.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "graph/build/budget.h"
#include "graph/infer.h"
#include "litert/host/box.h"
#include "litert/host/host_ops.h"
#include "litert/model/custom_options.h"

namespace litefuse::host {
namespace {

struct Settings {
  int64_t max_detections;
  int64_t classes_per_box;  // Of the fast form.
  int64_t boxes_per_class;  // Of the regular form.
  int64_t classes;
  bool is_regular;
  float least_score;
  float max_overlap;
  std::array<double, 4> scales;  // Of y, x, height and width.
};

Settings read_settings(const model::Op& op) {
  const lowering::CustomOptions options(op.options.custom);
  const auto count = [&](const char* key, int32_t lowest, int32_t fallback) {
    const int64_t value = options.integer(key, fallback);
    if (value < lowest) reject("its {} is {}", key, value);
    return value;
  };
  const auto number = [&](const char* key) { return static_cast<float>(options.number(key, 0)); };
  const Settings settings = {count("max_detections", 0, 0),
                             count("max_classes_per_detection", 1, 0),
                             count("detections_per_class", 0, 100),
                             count("num_classes", 1, 0),
                             options.integer("use_regular_nms", 0) != 0,
                             number("nms_score_threshold"),
                             number("nms_iou_threshold"),
                             {number("y_scale"), number("x_scale"), number("h_scale"), number("w_scale")}};
  if (!(settings.max_overlap > 0 && settings.max_overlap <= 1))
    reject("its nms_iou_threshold is {}, but must be above 0 and at most 1", settings.max_overlap);
  return settings;
}

// An input of float32 or uint8, which is dequantized only where it is read.
class Matrix {
 public:
  Matrix(const Call& call, size_t index, size_t rank) {
    const bool has_bytes = index < call.inputs.size() && call.inputs[index].type == ElementType::kU8;
    const HostTensor& tensor = input(call, index, has_bytes ? ElementType::kU8 : ElementType::kF32, rank);
    if (rank == 3 && tensor.shape[0] != 1) reject("input {} is {}, with a batch", index, to_string(tensor.shape));
    rows = tensor.shape[rank - 2];
    columns = tensor.shape[rank - 1];
    if (!has_bytes) {
      floats_ = tensor.bytes.as<float>();
      return;
    }
    bytes_ = tensor.bytes.as<uint8_t>();
    const model::Quantization& quantization = call.subgraph.tensors[call.op.inputs[index]].quantization;
    if (quantization.scales.size() != 1) reject("input {} is uint8, and must have one scale", index);
    for (size_t level = 0; level < levels_.size(); ++level) {
      levels_[level] =
          (static_cast<float>(level) - static_cast<float>(quantization.zero_points[0])) * quantization.scales[0];
    }
  }

  float at(int64_t row, int64_t column) const {
    const int64_t offset = row * columns + column;
    return bytes_.empty() ? floats_[offset] : levels_[bytes_[offset]];
  }

  // Of a row's elements from `first` on. Levels are in the order of their bytes or in reverse, so two are looked up.
  float greatest(int64_t row, int64_t first) const {
    const int64_t offset = row * columns + first;
    if (bytes_.empty()) return *std::ranges::max_element(floats_.subspan(offset, columns - first));
    uint8_t lowest = UINT8_MAX;
    uint8_t highest = 0;
    for (const uint8_t byte : bytes_.subspan(offset, columns - first)) {
      lowest = std::min(lowest, byte);
      highest = std::max(highest, byte);
    }
    return std::max(levels_[lowest], levels_[highest]);
  }

  int64_t rows = 0;
  int64_t columns = 0;

 private:
  std::span<const float> floats_;
  std::span<const uint8_t> bytes_;
  std::array<float, 256> levels_{};
};

struct Detection {
  int64_t anchor;
  int64_t label;
  float score;
};

bool scores_higher(const Detection& a, const Detection& b) { return a.score > b.score; }

class Detector {
 public:
  explicit Detector(const Call& call)
      : settings_(read_settings(call.op)), offsets_(call, 0, 3), scores_(call, 1, 3), anchors_(call, 2, 2) {
    if (offsets_.columns < 4 || anchors_.columns != 4) reject("a box or an anchor has not its four numbers");
    if (scores_.rows != offsets_.rows || anchors_.rows < offsets_.rows)
      reject("it has {} boxes, {} rows of scores and {} anchors", offsets_.rows, scores_.rows, anchors_.rows);
    if (background() != 0 && background() != 1)
      reject("it has {} scores for each box, but {} classes", scores_.columns, settings_.classes);
  }

  std::vector<HostTensor> run() const {
    const Shape rows = {1, settings_.max_detections * settings_.classes_per_box};
    check_shape(rows);
    check_host_size({rows[1], 4});
    std::vector<Box> boxes(rows[1]);
    std::vector<float> labels(rows[1]);
    std::vector<float> scores(rows[1]);
    const auto put = [&](size_t row, const Detection& detection) {
      boxes[row] = decode(detection.anchor);
      labels[row] = static_cast<float>(detection.label);
      scores[row] = detection.score;
    };
    const std::vector<Detection> found = settings_.is_regular ? find_by_class() : find_by_best_score();
    for (size_t i = 0; i < found.size(); ++i) {
      size_t row = settings_.is_regular ? i : i * settings_.classes_per_box;
      for (const Detection& each : settings_.is_regular ? std::vector{found[i]} : best_classes(found[i].anchor))
        put(row++, each);
    }
    return {{ElementType::kF32, {1, rows[1], 4}, Bytes::of(std::move(boxes))},
            {ElementType::kF32, rows, Bytes::of(std::move(labels))},
            {ElementType::kF32, rows, Bytes::of(std::move(scores))},
            {ElementType::kF32, {1}, Bytes::of(std::vector{static_cast<float>(found.size())})}};
  }

 private:
  int64_t background() const { return scores_.columns - settings_.classes; }
  Detection detection(int64_t anchor, int64_t label) const {
    return {anchor, label, scores_.at(anchor, background() + label)};
  }

  Box decode(int64_t anchor) const {
    const auto sides = [&](int64_t axis) {
      const double size = anchors_.at(anchor, axis + 2);
      const auto centre =
          static_cast<float>(offsets_.at(anchor, axis) / settings_.scales[axis] * size + anchors_.at(anchor, axis));
      const auto half =
          static_cast<float>(0.5 * std::exp(offsets_.at(anchor, axis + 2) / settings_.scales[axis + 2]) * size);
      if (half < 0) reject("anchor {} has a negative size", anchor);
      return std::pair(centre - half, centre + half);
    };
    const auto [top, bottom] = sides(0);
    const auto [left, right] = sides(1);
    return {top, left, bottom, right};
  }

  // Of equal scores, the first anchor's wins. A heap orders only as many candidates as are looked at.
  std::vector<Detection> thin_out(std::vector<Detection> candidates, int64_t limit) const {
    std::erase_if(candidates, [&](const Detection& each) { return !(each.score >= settings_.least_score); });
    const auto comes_later = [](const Detection& a, const Detection& b) {
      return a.score != b.score ? a.score < b.score : a.anchor > b.anchor;
    };
    std::ranges::make_heap(candidates, comes_later);
    std::vector<Detection> kept;
    std::vector<Box> boxes;
    for (; !candidates.empty() && std::ssize(kept) < limit; candidates.pop_back()) {
      std::ranges::pop_heap(candidates, comes_later);
      const Box box = decode(candidates.back().anchor);
      const auto hides = [&](const Box& better) { return overlap(better, box) > settings_.max_overlap; };
      if (std::ranges::any_of(boxes, hides)) continue;
      kept.push_back(candidates.back());
      boxes.push_back(box);
    }
    return kept;
  }

  std::vector<Detection> find_by_class() const {
    std::vector<Detection> found;
    for (int64_t label = 0; label < settings_.classes && scores_.rows > 0; ++label) {
      std::vector<Detection> candidates;
      candidates.reserve(scores_.rows);
      for (int64_t anchor = 0; anchor < scores_.rows; ++anchor) candidates.push_back(detection(anchor, label));
      const int64_t limit = std::min(settings_.boxes_per_class, settings_.max_detections);
      for (const Detection& each : thin_out(std::move(candidates), limit)) found.push_back(each);
    }
    std::ranges::stable_sort(found, scores_higher);
    found.resize(std::min<int64_t>(std::ssize(found), settings_.max_detections));
    return found;
  }

  Detection best_class(int64_t anchor) const {
    Detection best = detection(anchor, 0);
    for (int64_t label = 1; label < settings_.classes; ++label) {
      if (const Detection next = detection(anchor, label); next.score > best.score) best = next;
    }
    return best;
  }

  std::vector<Detection> find_by_best_score() const {
    std::vector<Detection> candidates;
    candidates.reserve(scores_.rows);
    // Only the boxes that are kept need their labels.
    for (int64_t anchor = 0; anchor < scores_.rows; ++anchor)
      candidates.push_back({anchor, 0, scores_.greatest(anchor, background())});
    return thin_out(std::move(candidates), settings_.max_detections);
  }

  // LiteRT's order among equal scores is that of a partial sort.
  std::vector<Detection> best_classes(int64_t anchor) const {
    const int64_t count = std::min(settings_.classes_per_box, settings_.classes);
    if (count == 1) return {best_class(anchor)};
    std::vector<Detection> all;
    all.reserve(settings_.classes);
    for (int64_t label = 0; label < settings_.classes; ++label) all.push_back(detection(anchor, label));
    std::partial_sort(all.begin(), all.begin() + count, all.end(), scores_higher);
    all.resize(count);
    return all;
  }

  Settings settings_;
  Matrix offsets_;
  Matrix scores_;
  Matrix anchors_;
};

}  // namespace

std::vector<HostTensor> detect(const Call& call) { return Detector(call).run(); }

}  // namespace litefuse::host

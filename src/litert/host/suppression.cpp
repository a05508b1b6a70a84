// NON_MAX_SUPPRESSION_V4 and V5.
#include <algorithm>
#include <cmath>
#include <queue>

#include "base/error.h"
#include "graph/build/budget.h"
#include "litert/host/box.h"
#include "litert/host/host_ops.h"

namespace litefuse::host {
namespace {

struct Limits {
  size_t count = 0;
  float overlap = 0;
  float score = 0;
  float sigma = 0;  // Above 0, an overlap below the limit lowers a score.
};

struct Candidate {
  int32_t box;
  float score;
  size_t compared = 0;  // How many of the selected boxes it has been compared with.

  bool operator<(const Candidate& other) const { return score < other.score; }
};

// Any two opposite corners.
std::vector<Box> read_boxes(std::span<const float> corners) {
  std::vector<Box> boxes;
  for (size_t i = 0; i < corners.size(); i += 4) {
    const auto [top, bottom] = std::minmax(corners[i], corners[i + 2]);
    const auto [left, right] = std::minmax(corners[i + 1], corners[i + 3]);
    boxes.push_back({top, left, bottom, right});
  }
  return boxes;
}

// The order in which equal scores leave a binary heap depends on its history. To match LiteRT's order, a selected box
// is pushed again, as it is there, and is then suppressed by its overlap with itself.
std::vector<Candidate> choose(const std::vector<Box>& boxes, std::span<const float> scores, const Limits& limits) {
  std::priority_queue<Candidate> waiting;
  for (int32_t box = 0; box < std::ssize(boxes); ++box) {
    if (scores[box] > limits.score) waiting.push({box, scores[box]});
  }
  const size_t wanted = std::min(waiting.size(), limits.count);
  const float decay = limits.sigma > 0 ? -0.5F / limits.sigma : 0;
  std::vector<Candidate> chosen;
  while (chosen.size() < wanted && !waiting.empty()) {
    const Candidate best = waiting.top();
    waiting.pop();
    Candidate lowered = {best.box, best.score, chosen.size()};
    bool is_dropped = false;
    for (size_t i = chosen.size(); i > best.compared && !is_dropped; --i) {
      const float share = overlap(boxes[best.box], boxes[chosen[i - 1].box]);
      if (limits.sigma > 0) lowered.score *= std::exp(decay * share * share);
      is_dropped = share >= limits.overlap || !(lowered.score > limits.score);
    }
    if (is_dropped) continue;
    if (lowered.score == best.score) chosen.push_back(best);
    waiting.push(lowered);
  }
  return chosen;
}

}  // namespace

std::vector<HostTensor> suppress(const Call& call) {
  const bool is_soft = call.inputs.size() > 5;
  const HostTensor& boxes = input(call, 0, ElementType::kF32, 2);
  const HostTensor& scores = input(call, 1, ElementType::kF32, 1);
  if (boxes.shape != Shape{scores.shape[0], 4})
    reject("it has boxes of {} for {} scores", to_string(boxes.shape), scores.shape[0]);
  const auto number = [&](size_t index) { return input(call, index, ElementType::kF32, 0).bytes.as<float>()[0]; };
  const int32_t count = input(call, 2, ElementType::kI32, 0).bytes.as<int32_t>()[0];
  if (count < 0) reject("it is to choose {} boxes", count);
  const Limits limits = {static_cast<size_t>(count), number(3), number(4), is_soft ? number(5) : 0};
  if (limits.sigma < 0) reject("its sigma is {}, which is negative", limits.sigma);

  const std::vector<Candidate> chosen = choose(read_boxes(boxes.bytes.as<float>()), scores.bytes.as<float>(), limits);
  const Shape shape = {count};
  check_host_size(shape);
  std::vector<int32_t> indices(shape[0]);
  std::vector<float> final_scores(is_soft ? shape[0] : 0);
  std::ranges::transform(chosen, indices.begin(), &Candidate::box);
  if (is_soft) std::ranges::transform(chosen, final_scores.begin(), &Candidate::score);
  std::vector<HostTensor> results = {{ElementType::kI32, shape, Bytes::of(std::move(indices))}};
  if (is_soft) results.push_back({ElementType::kF32, shape, Bytes::of(std::move(final_scores))});
  results.push_back({ElementType::kI32, {}, Bytes::of(std::vector{static_cast<int32_t>(chosen.size())})});
  return results;
}

}  // namespace litefuse::host

#include "graph/build/budget.h"

#include <algorithm>

#include "base/error.h"
#include "graph/infer.h"

namespace litefuse {
namespace {

// Lowering may convert, centre, transpose and slice weights, and each of those steps makes a new constant.
constexpr int64_t kElementsPerStoredByte = 16;
constexpr int64_t kFoldedElements = int64_t{1} << 24;
constexpr int64_t kMadeElements = int64_t{1} << 26;
constexpr int64_t kTableElements = int64_t{1} << 23;
constexpr double kFoldedWork = 0x1p22;
// An op this small may compute a shape, and is always folded.
constexpr double kTrivialWork = 256;

// About the number of elements that the reference reads.
double work_of(const Graph& graph, const Op& op) {
  const auto count = [&](TensorId id) { return static_cast<double>(element_count(graph.shape(id))); };
  const Shape& output = graph.shape(op.output);
  double taps = 1;
  const auto count_taps = [&](const auto& kind) {
    if constexpr (requires { kind.window.size(); }) {
      for (const WindowAxis& axis : kind.window) taps *= static_cast<double>(axis.size);
    }
  };
  std::visit(count_taps, op.attributes);
  if (op.as<op::MatMul>() != nullptr) {
    taps = static_cast<double>(graph.shape(op.inputs[0]).back());
  } else if (op.traits().is_contraction) {
    taps = count(op.inputs[1]) / static_cast<double>(output.back());
  }
  return op.as<op::Reduce>() != nullptr ? std::max(count(op.inputs[0]), count(op.output))
                                        : count(op.output) * std::max(taps, 1.0);
}

}  // namespace

void check_stored_shape(const Shape& shape) {
  check_shape(shape);
  if (element_count(shape) > kMaxExtent)
    reject("the shape {} is too large: a tensor may have {} elements", to_string(shape), kMaxExtent);
}

void check_host_size(const Shape& shape) {
  constexpr int64_t kMaxElementCount = int64_t{1} << 24;
  if (element_count(shape) > kMaxElementCount)
    reject("the shape {} is above the limit of {} elements for an op on the host", to_string(shape), kMaxElementCount);
}

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Tensor& tensor : graph.tensors)
    bytes += tensor.constant ? static_cast<int64_t>(tensor.constant->size()) : 0;
  return bytes;
}

Budget::Budget(int64_t stored_bytes) : for_weights_(kElementsPerStoredByte * stored_bytes) {}

bool Budget::allows_folding(const Graph& graph, const Op& op) {
  const double work = op.as<op::Reshape>() != nullptr ? 0 : work_of(graph, op);
  if (work <= kTrivialWork) return true;
  const bool has_empty_input =
      std::ranges::any_of(op.inputs, [&](TensorId id) { return element_count(graph.shape(id)) == 0; });
  const int64_t elements = element_count(graph.shape(op.output));
  if (has_empty_input) {
    check_room(elements);
  } else if (elements_ + elements > kFoldedElements + for_weights_ ||
             folded_work_ + work > kFoldedWork + static_cast<double>(for_weights_)) {
    return false;
  }
  folded_work_ += work;
  return true;
}

void Budget::check(const Graph& graph) {
  if (graph.ops.size() > kMaxOps || graph.tensors.size() > 4 * kMaxOps)
    reject("the model comes to more than the limit of {} steps", kMaxOps);
  for (; tensors_counted_ < graph.tensors.size(); ++tensors_counted_) {
    const Tensor& tensor = graph.tensors[tensors_counted_];
    const int64_t count = element_count(tensor.shape);
    if (tensor.constant && (count <= 1 || blocks_counted_.insert(tensor.constant->identity()).second))
      elements_ += count;
  }
  check_room(0);
}

void Budget::check_room(int64_t elements) const {
  if (elements > kTableElements + for_weights_) {
    reject("it needs a table of {} elements, above the limit of {} for a file with these weights", elements,
           kTableElements + for_weights_);
  }
  if (elements_ + elements <= kMadeElements + for_weights_) return;
  reject("its constants come to {} elements, above the limit of {} for a file with these weights", elements_ + elements,
         kMadeElements + for_weights_);
}

}  // namespace litefuse

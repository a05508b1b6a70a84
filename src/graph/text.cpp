#include "graph/text.h"

#include <fmt/core.h>

#include <span>
#include <variant>
#include <vector>

#include "base/text.h"
#include "tensor/elements.h"

namespace litefuse {
namespace {

constexpr int64_t kMaxShownElements = 4;

std::string describe(std::span<const WindowAxis> window) {
  std::string text = " window";
  for (const WindowAxis& axis : window) {
    text += fmt::format(" (size {}", axis.size);
    if (axis.stride != 1) text += fmt::format(" stride {}", axis.stride);
    if (axis.dilation != 1) text += fmt::format(" dilation {}", axis.dilation);
    if (axis.pad_before != 0 || axis.pad_after != 0) text += fmt::format(" pad {} {}", axis.pad_before, axis.pad_after);
    text += ')';
  }
  return text;
}

// The attributes that the op's name and its output's type and shape do not show.
template <typename Kind>
std::string describe_attributes(const Kind& op) {
  std::string text;
  if constexpr (requires { op.window.size(); }) text += describe(op.window);
  if constexpr (requires { op.window.stride; }) text += describe({&op.window, 1});
  if constexpr (requires { op.groups; }) text += fmt::format(" groups {}", op.groups);
  if constexpr (requires { op.transpose_b; }) text += op.transpose_b ? " transpose_b" : "";
  if constexpr (requires { op.axis; }) text += fmt::format(" axis {}", op.axis);
  if constexpr (requires { op.axes; }) text += " axes " + to_string(op.axes);
  if constexpr (requires { op.order; }) text += " order " + to_string(op.order);
  if constexpr (requires { op.start; }) text += " start " + to_string(op.start) + " step " + to_string(op.step);
  if constexpr (requires { op.before; })
    text += fmt::format(" before {} after {} value {}", to_string(op.before), to_string(op.after), op.value);
  if constexpr (requires { op.sampling; }) {
    text += op.sampling.interpolation == Interpolation::kNearest ? " nearest" : " bilinear";
    text += op.sampling.align_corners ? " align_corners" : "";
    text += op.sampling.half_pixel_centers ? " half_pixel_centers" : "";
  }
  return text;
}

std::string describe_constant(const Tensor& tensor, const Bytes& values) {
  std::string text = "constant";
  if (element_count(tensor.shape) > kMaxShownElements || tensor.type == ElementType::kF16) return text;
  if (is_float(tensor.type)) {
    for (const float value : values.as<float>()) text += fmt::format(" {}", value);
  } else {
    for (const int64_t value : to_integers(tensor.type, values)) text += fmt::format(" {}", value);
  }
  return text;
}

class GraphPrinter {
 public:
  explicit GraphPrinter(const Graph& graph) : graph_(graph), numbers_(graph.tensors.size(), -1) {}

  std::string print() {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) define(graph_.inputs[i], fmt::format("input {}", i));
    for (const Op& op : graph_.ops) {
      std::string operands;
      for (const TensorId id : op.inputs) operands += (operands.empty() ? "" : ", ") + use(id);
      std::string line = fmt::format("{}({})", name(op.attributes), operands);
      line += std::visit([](const auto& attributes) { return describe_attributes(attributes); }, op.attributes);
      if (op.origin.index >= 0) line += fmt::format("  # {}, op {}", printable(op.origin.name), op.origin.index);
      define(op.output, line);
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const std::string output = use(graph_.outputs[i]);
      text_ += fmt::format("output {} = {}\n", i, output);
    }
    return text_;
  }

 private:
  void define(TensorId id, const std::string& source) {
    const Tensor& tensor = graph_.tensors[id];
    numbers_[id] = defined_++;
    text_ += fmt::format("%{}: {} {} = {}\n", numbers_[id], name(tensor.type), to_string(tensor.shape), source);
  }

  // A constant gets its line just before its first reader's. A broken graph may read what nothing makes.
  std::string use(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    if (numbers_[id] < 0) define(id, tensor.constant ? describe_constant(tensor, *tensor.constant) : "UNDEFINED");
    return fmt::format("%{}", numbers_[id]);
  }

  const Graph& graph_;
  std::vector<int> numbers_;
  int defined_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Graph& graph) {
  Graph live = graph;
  remove_unused(live);
  return GraphPrinter(live).print();
}

}  // namespace litefuse

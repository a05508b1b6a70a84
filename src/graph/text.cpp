#include "graph/text.h"

#include <fmt/core.h>

#include <string_view>
#include <variant>
#include <vector>

#include "base/text.h"
#include "tensor/elements.h"

namespace litefuse {
namespace {

constexpr int64_t kMaxShownElements = 4;

// Takes an op's attributes. Those that its name shows are left out.
struct AttributePrinter {
  std::string text;

  void operator()(std::string_view /*key*/, Function /*function*/) {}
  void operator()(std::string_view /*key*/, Reduction /*reduction*/) {}
  void operator()(std::string_view key, bool flag) { text += flag ? fmt::format(" {}", key) : ""; }
  void operator()(std::string_view key, int64_t number) { text += fmt::format(" {} {}", key, number); }
  void operator()(std::string_view key, double number) { text += fmt::format(" {} {}", key, number); }
  void operator()(std::string_view key, const Shape& list) { text += fmt::format(" {} {}", key, to_string(list)); }
  void operator()(std::string_view key, const WindowAxis& axis) { (*this)(key, std::vector{axis}); }

  void operator()(std::string_view key, const std::vector<WindowAxis>& window) {
    text += fmt::format(" {}", key);
    for (const WindowAxis& axis : window) {
      text += fmt::format(" (size {}", axis.size);
      if (axis.stride != 1) text += fmt::format(" stride {}", axis.stride);
      if (axis.dilation != 1) text += fmt::format(" dilation {}", axis.dilation);
      if (axis.pad_before != 0 || axis.pad_after != 0)
        text += fmt::format(" pad {} {}", axis.pad_before, axis.pad_after);
      text += ')';
    }
  }

  void operator()(std::string_view key, const Graph& inner) {
    text += fmt::format(" {} {{\n{}}}", key, to_string(inner));
  }

  void operator()(std::string_view /*key*/, const Sampling& sampling) {
    text += sampling.interpolation == Interpolation::kNearest ? " nearest" : " bilinear";
    (*this)("align_corners", sampling.align_corners);
    (*this)("half_pixel_centers", sampling.half_pixel_centers);
  }

  void operator()(std::string_view /*key*/, const std::vector<op::ScoreStep>& steps) {
    for (const op::ScoreStep& step : steps)
      (*this)(name(op::Elementwise{step.function}), Shape(step.arguments.begin(), step.arguments.end()));
  }
};

std::string describe(const op::Attributes& attributes) {
  AttributePrinter printer;
  std::visit([&](const auto& op) { op.visit_attributes(printer); }, attributes);
  return printer.text;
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
      std::string line = fmt::format("{}({}){}", name(op.attributes), operands, describe(op.attributes));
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

std::string to_string(const op::Attributes& attributes) { return name(attributes) + describe(attributes); }

std::string to_string(const Graph& graph) {
  Graph live = graph;
  remove_unused(live);
  return GraphPrinter(live).print();
}

}  // namespace litefuse

#include "diagnostics/checker.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "base/half.h"
#include "base/text.h"
#include "diagnostics/labels.h"
#include "reference/reference.h"
#include "runtime/exec/replanning.h"
#include "tuning/samples.h"

namespace litefuse {
namespace {

// Checks of one segment. Later iterations of a loop run the same kernels.
constexpr int kCheckedVisits = 3;

// The offset of each element of a kernel's result, in elements from the start of its argument.
std::vector<int64_t> offsets_of(const KernelResult& result) {
  std::vector<int64_t> offsets(element_count(result.shape));
  if (!result.image) {
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      offsets[i] = i;
      for (const Embedding& part : result.embeddings)
        offsets[i] = offsets[i] / part.run * part.stride + part.offset + offsets[i] % part.run;
    }
    return offsets;
  }
  const std::vector<PackedAxis> digits = texel_order(*result.image, result.shape);
  const std::vector<int64_t> strides = dense_strides(result.shape);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    for (const PackedAxis& digit : digits)
      offsets[i] =
          offsets[i] * digit.extent + i / strides[digit.axis] % result.shape[digit.axis] / digit.step % digit.extent;
  }
  return offsets;
}

Sample read_result(const KernelResult& result, const Binding& binding, ElementType type) {
  std::vector<std::byte> memory(binding.offset + binding.bytes);
  binding.buffer->read(memory);
  Sample sample{type, std::vector<std::byte>(element_count(result.shape) * byte_size(type))};
  std::byte* out = sample.bytes.data();
  for (const int64_t offset : offsets_of(result)) {
    const std::byte* stored = &memory.at(binding.offset + offset * byte_size(result.element));
    if (result.element == type) {
      std::memcpy(out, stored, byte_size(type));
    } else {
      uint16_t half = 0;
      std::memcpy(&half, stored, sizeof(half));
      const float value = half_to_float(half);
      std::memcpy(out, &value, sizeof(value));
    }
    out += byte_size(type);
  }
  return sample;
}

std::string describe_non_finite(ElementType type, std::span<const std::byte> bytes) {
  if (type != ElementType::kF32) return "";
  const std::span<const float> values = Bytes(nullptr, bytes).as<float>();
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  const auto first = std::ranges::find_if(values, is_bad);
  if (first == values.end()) return "";
  return fmt::format("{} of its {} elements are not finite, and the first, at {}, is {}",
                     std::ranges::count_if(values, is_bad), values.size(), first - values.begin(), *first);
}

// Checks one graph.
class Checker {
 public:
  Checker(const Step& step, double tolerance, CheckReport& report)
      : step_(step), graph_(*step.graph), tolerance_(tolerance), report_(report) {
    name_tensors();
    Graph all = graph_;
    for (const auto& [id, op] : named_by_) all.outputs.push_back(id);
    const std::vector<Bytes> values = reference::run(all, step.inputs);
    for (size_t i = 0; i < values.size(); ++i) expected_[all.outputs[i]] = values[i];
  }

  void check_reference() {
    for (size_t i = 0; i < graph_.faults.size(); ++i) {
      const Bytes& flags = expected_.at(graph_.outputs[graph_.outputs.size() - graph_.faults.size() + i]);
      if (std::ranges::max(flags.as<int32_t>()) != 0) fail("{}", printable(graph_.faults[i]));
    }
    for (const auto& [id, op] : named_by_) {
      const std::string problem = describe_non_finite(graph_.tensors[id].type, expected_.at(id).as<std::byte>());
      if (!problem.empty()) note(op, {}, "is not finite, also on the CPU reference: " + problem);
    }
  }

  void check_device(const Engine& engine) {
    // Passes number the tensors anew, but keep this field.
    Graph tagged = graph_;
    for (TensorId id = 0; id < std::ssize(tagged.tensors); ++id) tagged.tensors[id].file_index = id;
    Device& device = engine.opened_device();
    const LoadedProgram loaded =
        plan_and_load(device, [&] { return engine.make_chooser(tagged).choose(); }, {.poison = true});
    const Program& program = loaded.program;
    Executable& executable = *loaded.executable;
    for (size_t i = 0; i < step_.inputs.size(); ++i) executable.write_input(i, step_.inputs[i].as<std::byte>());

    // All at once first, as launches that overlap can go wrong in ways of their own.
    executable.run();
    std::vector<Sample> outputs;
    for (const TensorId id : graph_.outputs) {
      outputs.push_back({graph_.tensors[id].type, std::vector<std::byte>(expected_.at(id).size())});
      executable.read_output(outputs.size() - 1, outputs.back().bytes);
    }
    for (size_t i = 0; i < program.dispatches.size(); ++i)
      check_kernel(device, program.dispatches[i], executable.launches()[i]);
    for (size_t i = 0; i < outputs.size(); ++i) compare(graph_.outputs[i], outputs[i], {});
  }

 private:
  // Only tensors of the model are compared, since what lies within an op may cancel or be infinite by design.
  // A tensor that is only reshaped into one of the model's is compared in its stead.
  void name_tensors() {
    for (size_t i = graph_.ops.size(); i-- > 0;) {
      const Op& op = graph_.ops[i];
      const Tensor& output = graph_.tensors[op.output];
      const bool is_output = std::ranges::find(graph_.outputs, op.output) != graph_.outputs.end();
      if (output.file_index >= 0 || !output.name.empty() || (is_output && !named_by_.contains(op.output)))
        named_by_[op.output] = i;
      if (op.as<op::Reshape>() != nullptr && named_by_.contains(op.output))
        named_by_[op.inputs[0]] = named_by_[op.output];
    }
  }

  void check_kernel(Device& device, const Dispatch& dispatch, Launch launch) {
    launch.after.clear();
    const std::unique_ptr<Recording> recording = device.record({&launch, 1});
    recording->submit();
    device.wait();
    for (const KernelResult& result : dispatch.results) {
      const TensorId id = result.file_index;
      if (!named_by_.contains(id)) continue;
      compare(id, read_result(result, launch.bindings[result.argument], graph_.tensors[id].type), dispatch.ops);
    }
  }

  void compare(TensorId id, const Sample& actual, const std::vector<Origin>& kernel) {
    const auto op = named_by_.find(id);
    if (op == named_by_.end()) return;
    const std::span<const std::byte> expected = expected_.at(id).as<std::byte>();
    const double error = relative_error(actual, {actual.type, {expected.begin(), expected.end()}});
    const bool is_new = compared_.insert(id).second;
    report_.compared += is_new ? 1 : 0;
    report_.identical += is_new && error == 0 ? 1 : 0;
    report_.worst_error = std::max(report_.worst_error, error);
    if (error <= tolerance_) return;
    const std::string problem = describe_non_finite(actual.type, actual.bytes);
    note(op->second, kernel,
         problem.empty() ? fmt::format("differs from the CPU reference: its relative error is {:.3g}, above {:.3g}",
                                       error, tolerance_)
                         : "is not finite on the device: " + problem);
  }

  void note(size_t position, const std::vector<Origin>& kernel, std::string problem) {
    if (position >= first_wrong_) return;
    first_wrong_ = position;
    const Op& op = graph_.ops[position];
    report_.finding = {step_.subgraph, graph_.tensors[op.output], op.origin, kernel, std::move(problem)};
  }

  const Step& step_;
  const Graph& graph_;
  double tolerance_;
  CheckReport& report_;
  std::map<TensorId, size_t> named_by_;  // The op that makes the model's tensor with this value.
  std::map<TensorId, Bytes> expected_;
  std::set<TensorId> compared_;
  size_t first_wrong_ = SIZE_MAX;
};

}  // namespace

std::string describe(const Finding& finding) {
  const Tensor& tensor = finding.tensor;
  std::string text = tensor.file_index >= 0 ? fmt::format("tensor {} (\"{}\")", tensor.file_index, tensor.name)
                     : tensor.name.empty()  ? "a result"
                                            : fmt::format("tensor \"{}\"", tensor.name);
  text += fmt::format(" of {} (op {}{}) {}", finding.op.name, finding.op.index, in_subgraph(finding.subgraph),
                      finding.problem);
  text = printable(text);
  if (finding.kernel.size() < 2) return text;
  text += "\nIts kernel computes";
  for (const Origin& op : finding.kernel) text += ' ' + label(op);
  return text;
}

CheckReport check_run(const Engine& engine, std::span<const Bytes> inputs, double tolerance) {
  struct Found {};
  CheckReport report;
  std::map<std::pair<int, size_t>, int> visits;
  try {
    engine.trace(inputs, [&](const Step& step) {
      if (step.graph == nullptr || ++visits[{step.subgraph, step.first}] > kCheckedVisits) return;
      Checker checker(step, tolerance, report);
      checker.check_reference();
      if (engine.target() != nullptr) checker.check_device(engine);
      if (report.finding) throw Found();
    });
  } catch (const Found&) {  // NOLINT(bugprone-empty-catch): what follows a wrong tensor is of no interest.
  }
  return report;
}

}  // namespace litefuse

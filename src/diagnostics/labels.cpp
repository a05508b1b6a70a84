#include "diagnostics/labels.h"

#include "base/text.h"

namespace litefuse {

std::string label(const Origin& op) { return fmt::format("{}#{}", printable(op.name), op.index); }

std::string in_subgraph(int subgraph) { return subgraph == 0 ? "" : fmt::format(" of subgraph {}", subgraph); }

std::string host_op_label(const Engine& engine, const Step& step) {
  const model::Op& op = engine.file().model.subgraphs[step.subgraph].ops[step.first];
  return label({static_cast<int>(step.first), op.name}) + in_subgraph(step.subgraph);
}

std::vector<std::string> op_labels(const Dispatch& dispatch) {
  std::vector<std::string> labels;
  labels.reserve(dispatch.ops.size());
  for (const Origin& op : dispatch.ops) labels.push_back(label(op));
  return labels;
}

std::string variant_label(const Dispatch& dispatch) {
  std::string text;
  for (const Variant variant : dispatch.variants) text += fmt::format("[{}] ", name(variant));
  return text + dispatch.variant;
}

std::string device_label(const Engine& engine) {
  const FoundDevice& device = engine.device();
  const bool lacks_fp16 = engine.target() != nullptr && engine.precision() != engine.settings().compile.precision;
  return printable(fmt::format("{} ({} {}, {}{})", device.name, device.backend, device.index, name(engine.precision()),
                               lacks_fp16 ? ", as it has no fp16 arithmetic" : ""));
}

}  // namespace litefuse

#include "steps.h"

#include "base/text.h"

namespace litefuse::cli {

std::string label(const Origin& op) { return fmt::format("{}#{}", printable(op.name), op.index); }

std::string in_subgraph(int subgraph) { return subgraph == 0 ? "" : fmt::format(" of subgraph {}", subgraph); }

std::string host_op(const Engine& engine, const Step& step) {
  const model::Op& op = engine.file().model.subgraphs[step.subgraph].ops[step.first];
  return label({static_cast<int>(step.first), op.name}) + in_subgraph(step.subgraph);
}

std::vector<Bytes> bytes_of(const std::vector<Sample>& samples) {
  std::vector<Bytes> all;
  all.reserve(samples.size());
  for (const Sample& sample : samples) all.push_back(Bytes::of(sample.bytes));
  return all;
}

}  // namespace litefuse::cli

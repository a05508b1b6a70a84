#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/fusion/partition.h"
#include "compiler/fusion/sequence.h"
#include "compiler/memory/layout.h"
#include "compiler/options.h"
#include "compiler/program.h"

namespace litefuse::compiler {

// One kernel: where its interval of the sequence ends, and its schedule.
struct Choice {
  size_t end_cut = 0;
  Schedule schedule;

  bool operator==(const Choice&) const = default;
};

// The kernels of a whole program, in order. Choices decide its speed, never its results beyond rounding.
using Choices = std::vector<Choice>;

// The steps of `compile`, apart, so that the tuner can make, store and measure its choices.
class Compilation {
 public:
  Compilation(Graph graph, Target target, const CompileOptions& options);

  // Equal for compilations that can take each other's choices. Weights are no part of it.
  std::string key() const;
  std::vector<Fusion> list_fusions() const;
  Choices cheapest(const std::vector<Fusion>& fusions) const;
  // Gives nothing if the choices do not fit the graph or the target.
  std::optional<Program> build(const Choices& choices) const;
  // With the cost model's choices.
  Program build() const;

  const Target& target() const { return target_; }
  size_t last_cut() const { return sequence_.cuts.size() - 1; }
  std::optional<FusionGroup> group_between(size_t first_cut, size_t end_cut) const;

 private:
  Graph graph_;
  Target target_;
  CompileOptions options_;
  Layout layout_;
  Sequence sequence_;
};

}  // namespace litefuse::compiler

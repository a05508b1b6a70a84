#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/cost/cost_terms.h"
#include "compiler/schedule/schedule.h"
#include "compiler/strategy/constant_block.h"
#include "compiler/variant.h"
#include "ir/kernel.h"
#include "target/target.h"

// A strategy is one way to make a kernel of a fusion group. It owns its kind of schedule, and how schedules are
// enumerated, costed and emitted. planner.cpp lists the strategies.
namespace litefuse::compiler {

// A group's kernel under one schedule. Its functions take the group that was planned, or one of equal signature.
class KernelPlan {
 public:
  virtual ~KernelPlan() = default;

  // The kernel's parameters are the group's inputs, its outputs, its shared constants, the block of constants if there
  // is one, and the constants that are images. Unless `next_bytes` is 0, it brings so many bytes of one more parameter
  // into the cache, for the next kernel.
  virtual ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const = 0;
  virtual std::vector<PackedConstant> packed_constants(const FusionGroup& group) const = 0;

  virtual std::vector<Variant> variants(const FusionGroup& group) const = 0;
  // For people, as in "tile 1x7x7x32: load, conv mma 1x2/4".
  virtual std::string describe(const FusionGroup& group) const = 0;
  // What `microseconds` is made of, for fitting the coefficients.
  virtual CostTerms cost_terms() const = 0;

  // How far its shared memory and its loops pass the target's limits. Unless that is 0, the plan is of no use.
  int64_t excess(const Target& target) const {
    return std::max<int64_t>(shared_bytes - target.max_shared_bytes, 0) +
           (target.max_loop_iterations > 0 ? std::max<int64_t>(iterations - target.max_loop_iterations, 0) : 0);
  }

  int threads = 0;
  int64_t workgroups = 1;
  int64_t shared_bytes = 0;
  int64_t iterations = 0;  // Of all loops of a thread, at most.
  int64_t constant_bytes = 0;
  bool constant_space = false;  // The block is read through constant memory.
  double microseconds = 0;
};

struct SearchOptions {
  uint64_t variation = 0;          // Other than 0, it perturbs the costs, and so leads elsewhere.
  std::optional<Variant> variant;  // Plans of a contraction that lack it count as far slower.
};

// At or above this, a schedule's cost says how far it is from fitting the target.
constexpr double kUnusable = 1e12;

// Costs a schedule, and enters it as a candidate.
using Evaluate = std::function<double(const Schedule&)>;

// For one group on one target, which must outlive it.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // For a schedule of its own kind, which may come from a file. Null if the group cannot take it.
  virtual std::shared_ptr<const KernelPlan> plan(const Schedule& schedule) = 0;
  // Evaluates the schedules that are worth it.
  virtual void search(const SearchOptions& options, const Evaluate& evaluate) = 0;
  // Evaluates those that the tuner might try after `centre`, which is of this strategy's kind.
  virtual void search_near(const Schedule& /*centre*/, const Evaluate& evaluate) { search({}, evaluate); }
};

}  // namespace litefuse::compiler

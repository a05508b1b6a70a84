#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "runtime/plan.h"
#include "runtime/ranges/range_finder.h"

namespace litefuse {

// The plans of a subgraph, by their input shapes. Until a first run, each has exact kernels. Later shapes share the
// programs of a range, until one comes back often enough to earn its own.
class PlanCache {
 public:
  bool is_empty() const { return plans_.empty(); }
  // The one in use.
  Plan& current() { return plans_.front(); }
  const Plan& current() const { return plans_.front(); }

  // Makes the plan for these shapes the one in use, with the values of the inputs whose shape stays, and zeros for the
  // others. Gives whether that is another one. If it throws, the one in use stays.
  bool choose(Instance& instance, const LowerOptions& options, const std::vector<IoTensor>& inputs,
              const std::vector<IoTensor>& outputs);
  // No plan that exists now is chosen again.
  void invalidate() { are_stale_ = true; }
  // For before each run. It may put a plan with exact kernels in the place of the one in use.
  void note_run(Instance& instance);

 private:
  using Plans = std::list<Plan>;

  bool add_shared(Instance& instance, const LowerOptions& options, const std::vector<IoTensor>& inputs,
                  const std::vector<IoTensor>& outputs);
  void add_exact(Instance& instance, const LowerOptions& options, const std::vector<IoTensor>& inputs,
                 const std::vector<IoTensor>& outputs);
  void switch_to(Plans::iterator plan);
  void evict();

  Plans plans_;  // The one in use first, and then the most recently used.
  RangeFinder ranges_;
  bool are_stale_ = false;
  // A shape earns exact kernels with this many runs in a window of eight times as many shared runs. The number doubles
  // each time, so that compiling takes an ever smaller share of a program's time.
  int64_t runs_to_earn_ = 32;
  int64_t runs_in_window_ = 0;
};

}  // namespace litefuse

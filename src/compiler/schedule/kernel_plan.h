#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/constants.h"
#include "compiler/cost/cost.h"
#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/regions.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/stage_plan.h"
#include "compiler/schedule/stages.h"
#include "compiler/variant.h"

namespace litefuse::compiler {

// Where a stage's results go in shared memory, and what must come before it.
struct StagePlacement {
  bool barrier_before = false;
  bool cleared = false;  // Its tile has margins, which are zeroed once at the start.
  int64_t pitch = 0;
  int64_t tile_offset = 0;
  int64_t tile_bytes = 0;
  int64_t scratch_offset = 0;
};

// All that is needed to generate a group's kernel, and what it is expected to cost.
struct KernelPlan {
  Schedule schedule;
  std::shared_ptr<const Stages> stages;
  Regions regions;
  ConstantLayout constants;
  std::vector<StagePlan> stage_plans;
  std::vector<StagePlacement> places;
  std::array<int64_t, 4> section_offsets = {};  // In shared memory.
  int64_t shared_bytes = 0;
  int64_t iterations = 0;            // Of all loops of a thread, at most.
  int64_t workgroups_per_slice = 1;  // For each place along the grid's last axis.
  int64_t rounds = 1;                // Tiles for each group.
  int64_t mbarrier_offset = 0;       // In shared memory, behind the sections, for their bulk copies.
  int resident = 0;                  // As Kernel::resident_workgroups.
  int spare_registers = 0;           // For work ahead.
  Work work;
  double microseconds = 0;

  int64_t workgroups() const { return workgroups_per_slice * regions.grid.back(); }
  // How far its shared memory and its loops pass the target's limits. Unless that is 0, the plan is of no use.
  int64_t excess(const Target& target) const;
};

// Plans one group under any number of schedules.
class KernelPlanner {
 public:
  KernelPlanner(const FusionGroup& group, const Target& target);

  // Gives nothing if the stages cannot work with the schedule's tiles.
  std::optional<KernelPlan> plan(const Schedule& schedule);
  bool can_use_tensor_cores();
  bool can_use_gemm();

 private:
  std::shared_ptr<const Stages> stages_for(const StageOptions& options);

  const FusionGroup& group_;
  const Target& target_;
  Work coefficients_;
  std::array<std::shared_ptr<const Stages>, 8> stages_;
};

std::vector<Variant> variants_of(const FusionGroup& group, const KernelPlan& plan);

// For people, as in "tile 1x7x7x32, 256 threads, matrix units: copy, conv 1x2/4".
std::string describe(const FusionGroup& group, const KernelPlan& plan);

}  // namespace litefuse::compiler

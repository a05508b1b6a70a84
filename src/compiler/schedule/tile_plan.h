#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/cost/cost.h"
#include "compiler/fusion/fusion_group.h"
#include "compiler/schedule/regions.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/stage_plan.h"
#include "compiler/schedule/stages.h"
#include "compiler/schedule/tile_constants.h"
#include "compiler/strategy/strategy.h"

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

// The plan of a TileSchedule. codegen/tile_kernel.cpp has its `generate`.
class TilePlan final : public KernelPlan {
 public:
  ir::Kernel generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const override;
  std::vector<PackedConstant> packed_constants(const FusionGroup& group) const override;
  std::vector<Variant> variants(const FusionGroup& group) const override;
  std::string describe(const FusionGroup& group) const override;
  CostTerms cost_terms() const override;

  TileSchedule schedule;
  std::shared_ptr<const Stages> stages;
  Regions regions;
  ConstantLayout constants;
  std::vector<StagePlan> stage_plans;
  std::vector<StagePlacement> placements;
  std::array<int64_t, 4> section_offsets = {};  // In shared memory.
  int64_t workgroups_per_slice = 1;             // For each index along the grid's last axis.
  int64_t tiles_per_workgroup = 1;
  int64_t mbarrier_offset = 0;  // In shared memory, behind the sections, for their bulk copies.
  int resident = 0;             // As Kernel::resident_workgroups.
  int spare_registers = 0;      // For hoisting.
  Work work;
  Work coefficients;
};

// Adds the bytes of global memory that a compute unit reads and writes to the plan's work.
void count_traffic(const FusionGroup& group, const Target& target, TilePlan& plan, const Occupancy& occupancy);

// Plans one group under any number of tile schedules.
class TilePlanner {
 public:
  TilePlanner(const FusionGroup& group, const Target& target);

  // Gives nothing if the stages cannot work with the schedule's tiles.
  std::optional<TilePlan> plan(const TileSchedule& schedule);
  bool can_use_tensor_cores();

 private:
  std::shared_ptr<const Stages> stages_for(const StageOptions& options);

  const FusionGroup& group_;
  const Target& target_;
  Work coefficients_;
  std::array<std::shared_ptr<const Stages>, 8> stages_;
};

}  // namespace litefuse::compiler

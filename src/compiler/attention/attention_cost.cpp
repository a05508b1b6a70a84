// The cost model of flash attention.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "compiler/attention/attention_plan.h"
#include "compiler/cost/cost.h"

namespace litefuse::compiler {
namespace {

using kernels::MmaKind;

constexpr std::array<std::string_view, 5> kFamilies = {"attention_wgmma", "attention_tf32", "attention_mma_sync",
                                                       "attention_cooperative", "attention_simt"};

// Fitted on an H100 by bench/fit_cost_model.py. AttentionPlan::cost_terms counts them in this order.
// clang-format off
constexpr auto kCoefficients = std::to_array<CostCoefficient<kFamilies.size()>>({
    {"launches",        Bound::kSerial,     {3740, 4500, 3400, 3670, 1320}},
    {"merges",          Bound::kSerial,     {840, 840, 510, 300, 540}},
    {"fills",           Bound::kLatency,    {690, 1500, 790, 960, 700}},
    {"steps",           Bound::kLatency,    {20, 100, 60, 100, 47}},
    {"fetches",         Bound::kLatency,    {430, 100, 370, 500, 210}},
    {"blocks",          Bound::kLatency,    {210, 400, 175, 400, 100}},
    {"warp_scores",     Bound::kLatency,    {0.23, 0.45, 0.31, 0.59, 1}},
    {"warp_multiplies", Bound::kLatency,    {0.0013, 0.005, 0.0025, 0.0033, 0.02}},
    {"thread_vectors",  Bound::kLatency,    {10, 60, 10, 10, 10}},
    {"scores",          Bound::kArithmetic, {0.047, 0.06, 0.057, 0.32, 0.185}},
    {"multiplies",      Bound::kArithmetic, {0.00046, 0.0028, 0.00073, 0.0012, 0.0044}},
    {"block_outputs",   Bound::kArithmetic, {0.039, 0.02, 0.02, 0.106, 0.008}},
    {"fragment_bytes",  Bound::kArithmetic, {0, 0, 0.004, 0.005, 0.0038}},
    {"stage_bytes",     Bound::kCache,      {0.015, 0.02, 0.04, 0.08, 0.05}},
});
// clang-format on

}  // namespace

CostTerms AttentionPlan::cost_terms() const {
  const kernels::Pipeline& pipeline = config.pipeline;
  const double tiles = real(ceil_div(workgroups, compute_units));  // On the busiest unit.
  const double waves = std::ceil(tiles / resident);
  const double steps = std::ceil(real(pipeline.steps) * attended_share);
  const double lead = pipeline.has_producer ? std::max(real(pipeline.stages - 2), 0.5) : real(pipeline.overlap().lead);
  // For one workgroup.
  const double blocks = steps * real(config.blocks_in_stage());
  const double keys = steps * real(config.key_tile.outer);
  const double channels = real(config.key_tile.k + config.value_tile.outer);
  const double pairs = keys * real(config.tile_queries());
  const double scores = pairs * (1 + 0.5 * score_steps) * (config.mma == MmaKind::kSimt ? config.team_threads : 1);
  const double bytes = keys * channels * real(byte_size(config.key_tile.element));
  const double warps = pipeline.consumers / 32.0;
  const double gathering =
      pipeline.has_producer ? ((mapped[0] ? 0 : 0.5) + (mapped[1] ? 0 : 0.5)) / 128 : 1.0 / pipeline.consumers;
  return weigh(kCoefficients, kFamilies, static_cast<size_t>(config.mma),
               {1, waves * real(config.key_splits - 1), waves, waves * steps, waves * steps / lead, waves * blocks,
                waves * scores / warps, waves * pairs * channels / warps, waves * bytes / 16 * gathering,
                tiles * scores, tiles * pairs * channels,
                tiles * (config.mma == MmaKind::kCooperative ? 2 : blocks) *
                    real(config.key_splits * config.tile_queries() * config.value_tile.outer),
                tiles * bytes * real(config.query_teams), tiles * bytes});
}

}  // namespace litefuse::compiler

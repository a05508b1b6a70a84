// The cost model of the GEMM strategy.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "compiler/cost/cost.h"
#include "compiler/gemm/gemm_plan.h"

namespace litefuse::compiler {
namespace {

using kernels::MmaKind;

constexpr std::array<std::string_view, 6> kFamilies = {"gemm_wgmma",       "gemm_tf32", "gemm_mma_sync",
                                                       "gemm_cooperative", "gemm_simt", "gemm_producer"};

// Fitted on an H100 by bench/fit_cost_model.py. GemmPlan::cost_terms counts them in this order.
// clang-format off
constexpr auto kCoefficients = std::to_array<CostCoefficient<kFamilies.size()>>({
    {"launches",            Bound::kSerial,     {1100, 1500, 1400, 1400, 1400, 1400}},
    {"crowding",            Bound::kSerial,     {125, 125, 0, 0, 0, 125}},
    {"merges",              Bound::kSerial,     {300, 300, 0, 0, 0, 300}},
    {"merged_sums",         Bound::kSerial,     {0.53, 0.3, 0, 0, 0, 0.3}},
    {"exposed_epilogue",    Bound::kSerial,     {0, 0.001, 0.001, 0.001, 0.001, 0.001}},
    {"steps",               Bound::kLatency,    {130, 250, 100, 150, 100, 80}},
    {"fetches",             Bound::kLatency,    {625, 625, 700, 700, 700, 625}},
    {"fills",               Bound::kLatency,    {350, 350, 350, 350, 350, 350}},
    {"epilogue_loads",      Bound::kLatency,    {600, 300, 600, 600, 600, 300}},
    {"warp_multiplies",     Bound::kLatency,    {0, 0.016, 0.003, 0.004, 0.045, 0.002}},
    {"thread_vectors",      Bound::kLatency,    {0, 10, 10, 10, 10, 10}},
    {"norm_steps",          Bound::kLatency,    {100, 0, 0, 0, 0, 100}},
    {"norm_elements",       Bound::kArithmetic, {0.01, 0, 0, 0, 0, 0.01}},
    {"multiplies",          Bound::kArithmetic, {0.000635, 0.0034, 0.0008, 0.0009, 0.009, 0.00053}},
    {"epilogue",            Bound::kArithmetic, {0.0026, 0.0015, 0.0015, 0.002, 0.0015, 0.0015}},
    {"fragment_bytes",      Bound::kArithmetic, {0, 0, 0.003, 0.003, 0.0005, 0}},
    {"gathered_vectors",    Bound::kArithmetic, {0, 0.02, 0.05, 0.15, 0.1, 0.02}},
    {"gathered_bytes",      Bound::kCache,      {0.0278, 0.025, 0.022, 0.022, 0.022, 0.025}},
    {"tensor_map_bytes",    Bound::kCache,      {0.0278, 0.02, 0, 0, 0, 0.02}},
    {"packed_bytes",        Bound::kCache,      {0.0059, 0.016, 0, 0, 0, 0.016}},
    {"stored_bytes",        Bound::kCache,      {0.04, 0.04, 0.04, 0.04, 0.04, 0.04}},
    {"uncached_bytes",      Bound::kMemory,     {0.000625, 0.000625, 0.000625, 0.000625, 0.000625, 0.000625}},
});
// clang-format on

// How much dearer than a copied vector a gathered one is. Each element of a scattered one has its own cache line.
double gather_effort(Loader loader, const AccessCost& cost, bool is_scattered) {
  if (loader == Loader::kPacked || loader == Loader::kTensorMap) return 0;
  return is_scattered ? 18 : loader == Loader::kConvert ? 3 * std::max(cost.reads, 1.0) : 1;
}

}  // namespace

CostTerms GemmPlan::cost_terms() const {
  const kernels::Pipeline& pipeline = config.pipeline;
  // A cluster needs neighbouring compute units, so large ones leave some unused.
  const int64_t units = std::max(compute_units * (config.split_k > 2 ? 17 : 20) / 20, 1);
  // On the busiest unit.
  const double tiles = real(ceil_div(config.tiles() * config.split_k, units));
  const double waves = std::ceil(tiles / resident);
  const double steps = real(pipeline.steps);
  const double lead =
      pipeline.has_producer ? real(std::min(pipeline.stages - 1, pipeline.steps)) : real(pipeline.overlap().lead);
  const double tile_sums = real(config.left.outer * config.right.outer);
  const double multiplies = tile_sums * steps * real(config.left.k);
  const double outputs = tiles * tile_sums / config.split_k;
  const double epilogue = outputs * (gemm->epilogue.instructions(8) + 16);
  const double epilogue_bytes = std::max(gemm->epilogue.bytes - 4, 0.0);  // Beyond a bias.
  const double size = real(byte_size(config.left.element));

  // For one tile.
  const double left_bytes = steps * real(config.left.outer * config.left.k) * size;
  const double right_bytes = steps * real(config.right.outer * config.right.k) * size;
  const bool transposes_right = gemm->right_is_transposed && !config.right.transposed;
  const double gathered = left_bytes * gather_effort(left_loader, gemm->left.cost, gemm->left_is_scattered) +
                          right_bytes * gather_effort(right_loader, gemm->right.cost, transposes_right);
  const double mapped =
      (left_loader == Loader::kTensorMap ? left_bytes : 0) + (right_loader == Loader::kTensorMap ? right_bytes : 0);
  // The first stages of weights arrive before the kernel's inputs do.
  const double packed = right_loader != Loader::kPacked
                            ? 0
                            : right_bytes * real(config.right_parts()) * std::max(1 - lead / (steps * waves), 0.0) /
                                  (pipeline.multicasts ? 2 : 1);
  const double fragment_bytes = left_bytes * real(config.team_columns) + right_bytes * real(config.team_rows());
  const int loading_threads = pipeline.has_producer ? 128 : pipeline.consumers;

  const auto [batches, m, n, k] = config.size;
  const double bytes =
      std::min(gemm->activation_bytes, real(batches * m) * (real(n) * (size + epilogue_bytes) + size * real(k)));
  const bool is_split = config.split_k > 1;
  const std::array<double, kCoefficients.size()> counts = {
      1,
      2 * tiles > resident ? 1.0 : 0.0,
      is_split ? 1.0 : 0.0,
      is_split ? tiles * tile_sums : 0,
      resident == 1 || tiles == 1 ? epilogue : 0,
      waves * steps,
      waves * steps / lead,
      pipeline.iterations == 1 ? waves : 0,
      epilogue_bytes > 0 ? waves : 0,
      waves * multiplies * 32 / pipeline.consumers,
      waves * gathered / 16 / loading_threads,
      config.norm ? waves * steps * real(config.left.outer) * 2 / pipeline.consumers : 0,
      config.norm ? tiles * left_bytes / size : 0,
      tiles * multiplies,
      epilogue,
      tiles * fragment_bytes,
      tiles * gathered / 16,
      tiles * gathered,
      tiles * mapped,
      tiles * packed,
      outputs * (size + epilogue_bytes),
      bytes * std::clamp(0.75 * bytes / kCacheBytes - 0.5, 0.0, 1.0),
  };
  const size_t family =
      config.mma == MmaKind::kWgmma && pipeline.has_producer ? kFamilies.size() - 1 : static_cast<size_t>(config.mma);
  return weigh(kCoefficients, kFamilies, family, counts);
}

}  // namespace litefuse::compiler

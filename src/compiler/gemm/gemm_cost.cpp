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
    {"launches",            Bound::kSerial,     {1100, 470, 1400, 1240, 2700, 1650}},
    {"crowding",            Bound::kSerial,     {125, 600, 0, 0, 0, 62}},
    {"merges",              Bound::kSerial,     {300, 135, 0, 0, 0, 130}},
    {"merged_sums",         Bound::kSerial,     {0.53, 0.5, 0, 0, 0, 0.56}},
    {"exposed_epilogue",    Bound::kSerial,     {0, 0.001, 0.001, 0.001, 0.00045, 0.0004}},
    {"steps",               Bound::kLatency,    {130, 366, 100, 81, 41, 230}},
    {"fetches",             Bound::kLatency,    {625, 113, 700, 180, 93, 200}},
    {"fills",               Bound::kLatency,    {350, 1780, 350, 600, 200, 270}},
    {"epilogue_loads",      Bound::kLatency,    {600, 260, 600, 600, 1080, 300}},
    {"warp_multiplies",     Bound::kLatency,    {0, 0.008, 0.003, 0.0013, 0.06, 0.0008}},
    {"thread_vectors",      Bound::kLatency,    {0, 10, 10, 36, 5.9, 5}},
    {"unpacked_vectors",    Bound::kLatency,    {0, 0, 0, 0, 0, 75}},
    {"norm_steps",          Bound::kLatency,    {100, 0, 0, 0, 0, 100}},
    {"norm_elements",       Bound::kArithmetic, {0.01, 0, 0, 0, 0, 0.01}},
    {"multiplies",          Bound::kArithmetic, {0.000635, 0.0042, 0.0008, 0.00046, 0.008, 0.00045}},
    {"epilogue",            Bound::kArithmetic, {0.0026, 0.00125, 0.0015, 0.002, 0.0012, 0.0008}},
    {"fragment_bytes",      Bound::kArithmetic, {0, 0, 0.003, 0.0145, 0.005, 0}},
    {"gathered_vectors",    Bound::kArithmetic, {0, 0.02, 0.05, 0.15, 0.082, 0.02}},
    {"gathered_bytes",      Bound::kCache,      {0.0278, 0.039, 0.022, 0.0055, 0.0068, 0.042}},
    {"tensor_map_bytes",    Bound::kCache,      {0.0278, 0.037, 0, 0, 0, 0.019}},
    {"packed_bytes",        Bound::kCache,      {0.0059, 0.0042, 0, 0, 0, 0.008}},
    {"stored_bytes",        Bound::kCache,      {0.04, 0.12, 0.04, 0.033, 0.04, 0.08}},
    {"uncached_bytes",      Bound::kMemory,     {0.000625, 0.000625, 0.000625, 0.000625, 0.000625, 0.000625}},
});
// clang-format on

// How much dearer than a copied vector a gathered one is. Each element of a scattered one has its own cache line.
double gather_effort(const GemmPlan& plan, Loader loader, const AccessCost& cost, bool is_scattered) {
  if (loader == Loader::kPacked || loader == Loader::kTensorMap) return 0;
  if (loader == Loader::kUnpack) return plan.config.pipeline.batch > 1 ? 0.5 : 3;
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
  // A word of bytes takes as long as two other terms.
  const double multiplies = tile_sums * steps * real(config.left.k) * (config.takes_bytes() ? 2 : 1);
  const double outputs = tiles * tile_sums / config.split_k;
  const double epilogue = outputs * (gemm->epilogue.instructions(8) + 16);
  const double epilogue_bytes = std::max(gemm->epilogue.bytes - 4, 0.0);  // Beyond a bias.
  const double size = real(byte_size(config.left.element));

  // For one tile.
  const double left_bytes = steps * real(config.left.outer * config.left.k) * size;
  const double right_bytes = steps * real(config.right.outer * config.right.k) * size;
  const double gathered = left_bytes * gather_effort(*this, left_loader, gemm->left.cost, gemm->left_is_scattered) +
                          right_bytes * gather_effort(*this, right_loader, gemm->right.cost, false);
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
  const double output_bytes = (config.takes_bytes() ? 1 : size) + epilogue_bytes;
  const double bytes = std::min(gemm->activation_bytes, real(batches * m) * (real(n) * output_bytes + size * real(k)));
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
      right_loader == Loader::kUnpack ? waves * right_bytes / 16 / loading_threads : 0,
      config.norm ? waves * steps * real(config.left.outer) * 2 / pipeline.consumers : 0,
      config.norm ? tiles * left_bytes / size : 0,
      tiles * multiplies,
      epilogue,
      tiles * fragment_bytes,
      tiles * gathered / 16,
      tiles * gathered,
      tiles * mapped,
      tiles * packed,
      outputs * output_bytes,
      bytes * std::clamp(0.75 * bytes / kCacheBytes - 0.5, 0.0, 1.0),
  };
  const size_t family =
      config.mma == MmaKind::kWgmma && pipeline.has_producer ? kFamilies.size() - 1 : static_cast<size_t>(config.mma);
  return weigh(kCoefficients, kFamilies, family, counts);
}

}  // namespace litefuse::compiler

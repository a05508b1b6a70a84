#include "kernels/gemv/gemv.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "kernels/workgroup_reduce.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kMaxEarlyLoads = 16;  // Of 16 bytes, so 64 registers.
constexpr int64_t kFloatLanes = 4;
constexpr int64_t kFloatBytes = 4;
constexpr int64_t kBanks = 32;

int64_t tile_columns(const GemvConfig& config) { return config.column_teams * config.columns; }
int64_t count_results(const GemvConfig& config) { return config.rows * tile_columns(config); }

// The sums of neighbouring results begin one merge team apart in the banks.
int64_t sums_pitch(const GemvConfig& config) {
  const int64_t team = config.merge_team();
  return round_up(config.lanes - team, kBanks) + team;
}

int64_t sums_bytes(const GemvConfig& config) {
  return round_up(config.matrices * count_results(config) * sums_pitch(config), kFloatLanes) * kFloatBytes;
}

// The staged input is [row][vector / 4][vectors + 1][4]: neighbouring lanes read neighbouring groups of four floats.
int64_t staged_row_floats(const GemvConfig& config) { return (config.vectors() + 1) * config.vector; }

int64_t staged_run(const GemvConfig& config) { return std::gcd(row_run(config.k), config.vector); }

}  // namespace

int64_t row_run(int64_t length) { return std::gcd(length, int64_t{8}); }

int GemvConfig::threads() const {
  return static_cast<int>(round_up(std::max(lanes * column_teams, count_results(*this)), std::max(subgroup_size, 32)));
}

int64_t GemvConfig::workgroups() const { return ceil_div(n, tile_columns(*this)); }

int64_t GemvConfig::iterations() const { return ceil_div(vectors(), lanes); }

int64_t GemvConfig::early_iterations() const {
  return std::clamp<int64_t>(kMaxEarlyLoads / (columns * matrices), 1, iterations());
}

int64_t GemvConfig::merge_team() const {
  const int64_t limit = std::min({int64_t{subgroup_size}, lanes, threads() / count_results(*this)});
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(limit, 1))));
}

int64_t GemvConfig::shared_bytes() const {
  return sums_bytes(*this) + (stages_input ? rows * staged_row_floats(*this) * kFloatBytes : 0);
}

Gemv::Gemv(KernelBuilder& k, const GemvConfig& config, std::vector<GemvMatrix> matrices)
    : k_(k),
      config_(config),
      matrices_(std::move(matrices)),
      team_(clamp(k.thread_id() / config.lanes, 0, config.column_teams - 1)),
      lane_(k.thread_id() % config.lanes),
      result_(clamp(k.thread_id() / config.merge_team(), 0, count_results(config) - 1)) {}

Index Gemv::column(int64_t which) const {
  return clamp(k_.workgroup_id() * tile_columns(config_) + team_ * config_.columns + which, 0, config_.n - 1);
}

Index Gemv::first_k(const Index& iteration) const {
  return clamp(iteration * config_.lanes + lane_, 0, config_.vectors() - 1) * config_.vector;
}

Index Gemv::result_row() const { return result_ / tile_columns(config_); }

Index Gemv::result_column() const {
  return k_.workgroup_id() * tile_columns(config_) + result_ % tile_columns(config_);
}

void Gemv::issue_weight_loads() {
  Values weights;
  for (int64_t iteration = 0; iteration < config_.early_iterations(); ++iteration) {
    const Index first = first_k(iteration);
    for (const GemvMatrix& matrix : matrices_) {
      for (int64_t c = 0; c < config_.columns; ++c) {
        for (int64_t i = 0; i < config_.vector; ++i) weights.push_back(matrix.code(column(c), first + i));
        if (matrix.block_scale) weights.push_back(matrix.block_scale(column(c), first));
      }
    }
  }
  for (const GemvMatrix& matrix : matrices_) {
    if (matrix.column_scale) weights.push_back(matrix.column_scale(result_column()));
  }
  k_.issue_loads(weights);
}

Index Gemv::staged_k(const Index& pass) const {
  const int64_t run = staged_run(config_);
  return clamp(pass * k_.threads() + k_.thread_id(), 0, config_.k / run - 1) * run;
}

void Gemv::issue_input_loads(const Input& input) {
  constexpr int kMaxRegisters = 40;
  const int64_t run = staged_run(config_);
  const int64_t passes = ceil_div(config_.k / run, k_.threads());
  if (!config_.stages_input || passes > kUnrolledRowPasses) return;
  Values values;
  for (int64_t row = 0; row < config_.rows; ++row) {
    for (int64_t i = 0; i < passes * run; ++i) values.push_back(input(row, staged_k(i / run) + i % run));
  }
  k_.issue_loads(values, kMaxRegisters);
}

Index Gemv::staged_address(int64_t row, const Index& k) const {
  const Index plane = k % config_.vector / kFloatLanes;
  return (plane * (config_.vectors() + 1) + k / config_.vector) * kFloatLanes + k % kFloatLanes +
         row * staged_row_floats(config_);
}

Gemv::Input Gemv::stage(const Input& input) {
  const ir::Memory staged =
      k_.shared(sums_bytes(config_), config_.shared_bytes() - sums_bytes(config_), ElementType::kF32);
  const int64_t run = staged_run(config_);
  k_.loop(ceil_div(config_.k / run, k_.threads()), kUnrolledRowPasses, [&](const Index& pass) {
    k_.when(pass * k_.threads() + k_.thread_id() < config_.k / run, [&] {
      for (int64_t row = 0; row < config_.rows; ++row) {
        for (int64_t first = 0; first < run; first += kFloatLanes) {
          Values values;
          for (int64_t i = 0; i < kFloatLanes; ++i) values.push_back(input(row, staged_k(pass) + first + i));
          k_.store(staged, staged_address(row, staged_k(pass) + first), values);
        }
      }
    });
  });
  k_.barrier();
  return [this, staged](int64_t row, const Index& k) { return k_.load(staged, staged_address(row, k)); };
}

// `sums` is [matrices][rows][columns].
void Gemv::accumulate(const Input& input, const Index& iteration, Values& sums) const {
  const Index first = first_k(iteration);
  const Value is_inside = iteration * config_.lanes + lane_ < config_.vectors();
  std::vector<Values> inputs(config_.rows);
  for (int64_t row = 0; row < config_.rows; ++row) {
    for (int64_t i = 0; i < config_.vector; ++i) inputs[row].push_back(input(row, first + i));
  }
  for (int64_t m = 0; m < config_.matrices; ++m) {
    const GemvMatrix& matrix = matrices_[m];
    for (int64_t c = 0; c < config_.columns; ++c) {
      Values codes;
      for (int64_t i = 0; i < config_.vector; ++i) codes.push_back(matrix.code(column(c), first + i));
      for (int64_t row = 0; row < config_.rows; ++row) {
        Value& sum = sums[(m * config_.rows + row) * config_.columns + c];
        Value dot = matrix.block_scale ? 0.0F : sum;
        for (int64_t i = 0; i < config_.vector; ++i) dot = fma(codes[i], inputs[row][i], dot);
        if (matrix.block_scale) dot = fma(dot, matrix.block_scale(column(c), first), sum);
        sum = k_.let(select(is_inside, dot, sum));
      }
    }
  }
}

void Gemv::multiply(const Input& input) {
  const Input read = config_.stages_input ? stage(input) : input;
  const int64_t early = config_.early_iterations();
  Values sums(config_.matrices * config_.rows * config_.columns, 0.0F);
  for (int64_t iteration = 0; iteration < early; ++iteration) accumulate(read, iteration, sums);
  k_.loop(config_.iterations() - early, early, sums, [&](const Index& i) { accumulate(read, i + early, sums); });

  const ir::Memory memory = k_.shared(0, sums_bytes(config_), ElementType::kF32);
  k_.when(k_.thread_id() < config_.lanes * config_.column_teams, [&] {
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const Index result = team_ * config_.columns + i / config_.columns * tile_columns(config_) + i % config_.columns;
      k_.store(memory, result * sums_pitch(config_) + lane_, std::array{sums[i]});
    }
  });
  k_.barrier();
}

void Gemv::merge(const std::function<void(const Values& sums)>& finish) {
  constexpr int64_t kUnroll = 16;
  const ir::Memory memory = k_.shared(0, sums_bytes(config_), ElementType::kF32);
  const int64_t team = config_.merge_team();
  const Index member = k_.thread_id() % team;
  Values sums(config_.matrices, 0.0F);
  k_.loop(ceil_div(config_.lanes, team), kUnroll, sums, [&](const Index& i) {
    const Index lane = i * team + member;
    for (int64_t m = 0; m < config_.matrices; ++m) {
      const Index first = (result_ + m * count_results(config_)) * sums_pitch(config_);
      sums[m] = sums[m] + k_.load(memory, first + lane, lane < config_.lanes);
    }
  });
  for (int64_t m = 0; m < config_.matrices; ++m) {
    sums[m] = team_sum(k_, sums[m], team);
    if (matrices_[m].column_scale) sums[m] = sums[m] * matrices_[m].column_scale(result_column());
  }
  k_.when(member < 1 && k_.thread_id() < count_results(config_) * team, [&] { finish(sums); });
}

}  // namespace litefuse::kernels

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

ElementType staged_element(const GemvConfig& config) {
  return config.pair_distance > 0 ? ElementType::kF16 : ElementType::kF32;
}

// The staged input is [row][planes][vectors + 1][16 bytes], so neighbouring lanes read neighbouring bytes.
int64_t staged_row_elements(const GemvConfig& config) { return (config.vectors() + 1) * config.vector; }

// The element of a vector that comes at this position when the pairs are neighbours, and the inverse.
int64_t element_at(const GemvConfig& config, int64_t position) {
  const int64_t distance = config.pair_distance;
  if (distance == 0) return position;
  return position - position % (2 * distance) + position % 2 * distance + position % (2 * distance) / 2;
}

Index position_of(const GemvConfig& config, const Index& element) {
  const int64_t distance = config.pair_distance;
  if (distance == 0) return element;
  return element / (2 * distance) * (2 * distance) + element % distance * 2 + element % (2 * distance) / distance;
}

// For mma.sync, a subgroup is eight lanes of four teams, so that a load takes whole cache lines.
Index team_of(const Index& thread, const GemvConfig& config) {
  if (config.pair_distance == 0) return clamp(thread / config.lanes, 0, config.column_teams - 1);
  return clamp(thread / (4 * config.lanes), 0, config.column_teams / 4 - 1) * 4 + thread / 8 % 4;
}

Index lane_of(const Index& thread, const GemvConfig& config) {
  return config.pair_distance == 0 ? thread % config.lanes : thread / 32 % (config.lanes / 8) * 8 + thread % 8;
}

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
  return sums_bytes(*this) + (stages_input ? rows * staged_row_elements(*this) * byte_size(staged_element(*this)) : 0);
}

Gemv::Gemv(KernelBuilder& k, const GemvConfig& config, std::vector<GemvMatrix> matrices)
    : k_(k),
      config_(config),
      matrices_(std::move(matrices)),
      team_(team_of(k.thread_id(), config)),
      lane_(lane_of(k.thread_id(), config)),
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

Values Gemv::weights_of(const Index& first_iteration, int64_t iterations) const {
  Values weights;
  for (int64_t iteration = 0; iteration < iterations; ++iteration) {
    const Index first = first_k(first_iteration + iteration);
    for (const GemvMatrix& matrix : matrices_) {
      for (int64_t c = 0; c < config_.columns; ++c) {
        for (int64_t i = 0; i < config_.vector; ++i) weights.push_back(matrix.code(column(c), first + i));
        if (matrix.block_scale) weights.push_back(matrix.block_scale(column(c), first));
      }
    }
  }
  return weights;
}

void Gemv::issue_weight_loads() {
  Values weights = weights_of(0, config_.early_iterations());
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

Index Gemv::staged_address(int64_t row, const Index& position) const {
  const int64_t lanes = 16 / byte_size(staged_element(config_));
  const Index plane = position % config_.vector / lanes;
  return (plane * (config_.vectors() + 1) + position / config_.vector) * lanes + position % lanes +
         row * staged_row_elements(config_);
}

Gemv::Input Gemv::stage(const Input& input) {
  const ir::Memory staged =
      k_.shared(sums_bytes(config_), config_.shared_bytes() - sums_bytes(config_), staged_element(config_));
  const int64_t run = staged_run(config_);
  const int64_t lanes = 16 / byte_size(staged.element);
  k_.loop(ceil_div(config_.k / run, k_.threads()), kUnrolledRowPasses, [&](const Index& pass) {
    k_.when(pass * k_.threads() + k_.thread_id() < config_.k / run, [&] {
      for (int64_t row = 0; row < config_.rows; ++row) {
        for (int64_t first = 0; first < run; first += lanes) {
          Values values;
          for (int64_t i = 0; i < lanes; ++i)
            values.push_back(input(row, staged_k(pass) + element_at(config_, first + i)));
          k_.store(staged, staged_address(row, staged_k(pass) + first), values);
        }
      }
    });
  });
  k_.barrier();
  return [this, staged](int64_t row, const Index& k) {
    return k_.load(staged, staged_address(row, position_of(config_, k)));
  };
}

Values Gemv::dots_by_fma(const Input& input, const Index& first, const Values& initial) const {
  Values dots = initial;
  std::vector<Values> inputs(config_.rows);
  for (int64_t row = 0; row < config_.rows; ++row) {
    for (int64_t i = 0; i < config_.vector; ++i) inputs[row].push_back(input(row, first + i));
  }
  for (int64_t m = 0; m < config_.matrices; ++m) {
    for (int64_t c = 0; c < config_.columns; ++c) {
      for (int64_t i = 0; i < config_.vector; ++i) {
        const Value code = matrices_[m].code(column(c), first + i);
        for (int64_t row = 0; row < config_.rows; ++row) {
          Value& dot = dots[(m * config_.rows + row) * config_.columns + c];
          dot = fma(code, inputs[row][i], dot);
        }
      }
    }
  }
  return dots;
}

// Two of a thread's columns are its two rows of the left fragment. Lane 4h + c of each team has its input in column
// 2c + h of the right fragment, which holds zeros for the other lanes. So each thread gets its own sums.
Values Gemv::dots_by_mma(const Input& input, const Index& first) const {
  const Value supplies_input = within(k_.thread_id() / 8 % 4 - k_.thread_id() % 4, 0, 1);
  std::vector<Values> inputs(config_.rows);  // Fragments.
  for (int64_t row = 0; row < config_.rows; ++row) {
    for (int64_t position = 0; position < config_.vector; position += 4) {
      Values elements;
      for (int64_t i = 0; i < 4; ++i)
        elements.push_back(select(supplies_input, input(row, first + element_at(config_, position + i)), 0.0F));
      inputs[row].push_back(k_.make_fragment(ir::Fragment::kRight, ElementType::kF16, elements));
    }
  }
  Values dots(config_.matrices * config_.rows * config_.columns);
  for (int64_t pair = 0; pair < config_.matrices * config_.columns; pair += 2) {
    Values sums(inputs.size(), k_.matrix_zero());
    for (int64_t position = 0; position < config_.vector; position += 4) {
      Values codes;
      for (int64_t i = 0; i < 8; ++i) {
        const int64_t which = pair + i / 2 % 2;
        codes.push_back(matrices_[which / config_.columns].code(
            column(which % config_.columns), first + element_at(config_, position + i / 4 * 2 + i % 2)));
      }
      const Value left = k_.make_fragment(ir::Fragment::kLeft, ElementType::kF16, codes);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = k_.mma(left, inputs[i][position / 4], sums[i]);
    }
    for (const int64_t which : {pair, pair + 1}) {
      const auto element = static_cast<int>(which % 2 * 2);
      for (int64_t row = 0; row < config_.rows; ++row) {
        dots[(which / config_.columns * config_.rows + row) * config_.columns + which % config_.columns] = select(
            k_.thread_id() % 8 < 4, k_.matrix_element(sums[row], element), k_.matrix_element(sums[row], element + 1));
      }
    }
  }
  return dots;
}

// `sums` is [matrices][rows][columns].
void Gemv::accumulate(const Input& input, const Index& iteration, Values& sums) const {
  const Index first = first_k(iteration);
  const Value is_inside = iteration * config_.lanes + lane_ < config_.vectors();
  const auto scale_of = [&](size_t i) -> const auto& {
    return matrices_[i / (config_.rows * config_.columns)].block_scale;
  };
  Values initial = sums;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (scale_of(i)) initial[i] = 0.0F;
  }
  const bool uses_mma = config_.pair_distance > 0;
  const Values dots = uses_mma ? dots_by_mma(input, first) : dots_by_fma(input, first, initial);
  for (size_t i = 0; i < sums.size(); ++i) {
    const Value total =
        scale_of(i) ? fma(dots[i], scale_of(i)(column(static_cast<int64_t>(i) % config_.columns), first), sums[i])
        : uses_mma  ? dots[i] + sums[i]
                    : dots[i];
    sums[i] = k_.let(select(is_inside, total, sums[i]));
  }
}

void Gemv::multiply(const Input& input) {
  const Input read = config_.stages_input ? stage(input) : input;
  const int64_t early = config_.early_iterations();
  Values sums(config_.matrices * config_.rows * config_.columns, 0.0F);
  for (int64_t iteration = 0; iteration < early; ++iteration) accumulate(read, iteration, sums);
  // The loads of a later batch start together too. Left to itself, a compiler waits for them two or three at a time.
  const auto take_batch = [&](const Index& first, int64_t iterations) {
    k_.issue_loads(weights_of(first, iterations));
    for (int64_t i = 0; i < iterations; ++i) accumulate(read, first + i, sums);
  };
  const int64_t batches = config_.iterations() / early;
  k_.loop(batches - 1, 1, sums, [&](const Index& batch) { take_batch((batch + 1) * early, early); });
  take_batch(batches * early, config_.iterations() % early);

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

#include "kernels/gemm/mma.h"

#include <algorithm>

#include "ir/wgmma.h"
#include "kernels/gemm/cooperative_block.h"
#include "kernels/gemm/row_moments.h"
#include "kernels/gemm/tf32_split.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kSimtLanes = 4;

// A team's part of the output tile.
struct Block {
  int64_t rows;
  int64_t columns;
  Index first_row;
  Index first_column;
};

Index team_of(const KernelBuilder& k, const GemmConfig& config) {
  return clamp(k.thread_id() / config.team_threads(), 0, config.team_rows() * config.team_columns - 1);
}

Block block_of(const KernelBuilder& k, const GemmConfig& config) {
  const int64_t rows = config.left.outer / config.team_rows();
  const int64_t columns = config.right.outer / config.team_columns;
  const Index team = team_of(k, config);
  return {rows, columns, team / config.team_columns * rows, team % config.team_columns * columns};
}

// Sums of bytes' products stay below 2^24.
Values as_floats(Values sums) {
  for (Value& sum : sums) sum = cast(sum, ElementType::kF32);
  return sums;
}

// For instructions whose lanes are known. A team's rows are strips of one instruction's height.
class FragmentAccumulators : public TileAccumulators {
 public:
  FragmentAccumulators(KernelBuilder& k, const GemmConfig& config)
      : k_(k),
        config_(config),
        block_(block_of(k, config)),
        height_(is_wgmma(config.mma) ? ir::kWgmmaRows : kFragmentRows) {
    for (int64_t row = 0; row < block_.rows; row += height_)
      strips_.emplace_back(k, block_.columns, ir::register_type(config.left.element));
  }

  void read(const Consumer& take) override {
    for (size_t i = 0; i < strips_.size(); ++i) take(vectors_of(i, as_floats(results(i))));
  }

  std::vector<ResultVector> positions() const override { return vectors_of(0, Values(block_.columns / 2)); }

 protected:
  virtual Values results(size_t strip) const { return strips_[strip].read(); }

  Index first_row_of_strip(size_t strip) const { return block_.first_row + static_cast<int64_t>(strip) * height_; }
  Index first_row_of_warp(size_t strip) const {
    return first_row_of_strip(strip) + k_.thread_id() % config_.team_threads() / kWarpSize * kFragmentRows;
  }

  KernelBuilder& k_;
  const GemmConfig& config_;
  Block block_;
  int64_t height_;
  std::vector<FragmentRow> strips_;

 private:
  std::vector<ResultVector> vectors_of(size_t strip, const Values& elements) const {
    return result_vectors(k_, elements, first_row_of_warp(strip), block_.first_column, config_.interleave);
  }
};

class MmaSync final : public FragmentAccumulators {
 public:
  using FragmentAccumulators::FragmentAccumulators;

  void multiply(const OperandTile& left, const OperandTile& right) override {
    for (int64_t first = 0; first < config_.left.k; first += step_k(config_.left)) {
      const Values columns = load_right_fragments(k_, right.from(block_.first_column, first), block_.columns, 1);
      for (size_t i = 0; i < strips_.size(); ++i)
        strips_[i].mma_sync(load_left_fragments(k_, left.from(first_row_of_strip(i), first), 1), columns);
    }
  }
};

class Wgmma final : public FragmentAccumulators {
 public:
  Wgmma(KernelBuilder& k, const GemmConfig& config) : FragmentAccumulators(k, config) {
    for (size_t i = 0; config.norm && i < strips_.size(); ++i) moments_.emplace_back(k, *config.norm);
  }

  void multiply(const OperandTile& left, const OperandTile& right) override {
    for (size_t i = 0; i < strips_.size(); ++i)
      strips_[i].wgmma(left.from(first_row_of_strip(i), 0), right.from(block_.first_column, 0), false);
    k_.wgmma_commit();
    for (size_t i = 0; i < moments_.size(); ++i) moments_[i].add(left.from(first_row_of_warp(i), 0));
  }

  void await_stages(int64_t pending) override {
    Values finished;
    for (size_t i = 0; pending == 0 && i < strips_.size(); ++i)
      std::ranges::copy(strips_[i].variables(), std::back_inserter(finished));
    k_.await_wgmma(pending, finished);
  }

 private:
  Values results(size_t strip) const override {
    Values elements = strips_[strip].read();
    if (config_.norm) moments_[strip].scale(elements, config_.size.k);
    return elements;
  }

  std::vector<RowMoments> moments_;  // For each strip, with a norm.
};

// Tensor cores truncate as they accumulate, and that bias would grow with K. So the product of the high parts starts
// from zero in each stage, and FADD takes it into the total. The products with a low part are too small for it to
// matter. A team has one strip.
class WgmmaTf32x3 final : public FragmentAccumulators {
 public:
  WgmmaTf32x3(KernelBuilder& k, const GemmConfig& config)
      : FragmentAccumulators(k, config), stage_(k, block_.columns), corrections_(k, block_.columns) {}

  void multiply(const OperandTile& left, const OperandTile& right) override {
    Values highs;
    Values lows;
    load_split(left.from(first_row_of_warp(0), 0), highs, lows);
    const OperandTile right_highs = right.from(block_.first_column, 0);
    OperandTile right_lows = right_highs;
    right_lows.start = right.start + right.format.elements();
    stage_.wgmma(highs, right_highs, true);
    k_.wgmma_commit();
    corrections_.wgmma(lows, right_highs, false);
    corrections_.wgmma(highs, right_lows, false);
    k_.wgmma_commit();
    k_.await_wgmma(1, stage_.variables());
    Values totals = strips_[0].read();
    const Values terms = stage_.read();
    for (size_t i = 0; i < totals.size(); ++i) totals[i] = totals[i] + terms[i];
    strips_[0].assign(totals);
    k_.await_wgmma(0, corrections_.variables());
  }

 private:
  // A lane holds columns c and c + 4 of two rows of each 16x8 left fragment.
  void load_split(const OperandTile& left, Values& highs, Values& lows) const {
    const Index lane = k_.thread_id() % kWarpSize;
    for (int64_t first = 0; first < config_.left.k; first += 8) {
      Values high;
      Values low;
      for (int64_t i = 0; i < 4; ++i) {
        const auto [upper, lower] = split_tf32_truncating(
            k_.load(left.memory, left.address(lane / 4 + i % 2 * 8, lane % 4 + first + i / 2 * 4)));
        high.push_back(upper);
        low.push_back(lower);
      }
      highs.push_back(k_.make_fragment(ir::Fragment::kLeft, ElementType::kF32, high));
      lows.push_back(k_.make_fragment(ir::Fragment::kLeft, ElementType::kF32, low));
    }
  }

  Values results(size_t strip) const override {
    Values totals = strips_[strip].read();
    const Values corrections = corrections_.read();
    for (size_t i = 0; i < totals.size(); ++i) totals[i] = join_tf32(totals[i], corrections[i]);
    return totals;
  }

  FragmentRow stage_;
  FragmentRow corrections_;
};

class Cooperative final : public TileAccumulators {
 public:
  Cooperative(KernelBuilder& k, const GemmConfig& config)
      : k_(k),
        config_(config),
        block_(block_of(k, config)),
        sums_(k, config.fragment, config.subgroup_size, block_.rows, block_.columns) {}

  void multiply(const OperandTile& left, const OperandTile& right) override {
    sums_.multiply(left.from(block_.first_row, 0), right.from(block_.first_column, 0), config_.left.k);
  }

  void read(const Consumer& take) override {
    if (config_.scratch_offset() == 0) k_.barrier();
    const int64_t width = config_.scratch_width();
    const ir::Memory scratch = k_.shared(config_.scratch_offset(), 0, ElementType::kF32);
    const Index start = team_of(k_, config_) * CooperativeBlock::scratch_floats(config_.fragment, width);
    for (int64_t row = 0; row < block_.rows / config_.fragment.m; ++row) {
      std::vector<ResultVector> vectors = sums_.read(row, width, scratch, start);
      for (ResultVector& vector : vectors) {
        vector.row = vector.row + block_.first_row;
        vector.column = vector.column + block_.first_column;
      }
      take(std::move(vectors));
    }
  }

 private:
  KernelBuilder& k_;
  const GemmConfig& config_;
  Block block_;
  CooperativeBlock sums_;
};

// Neighbouring threads read neighbouring rows of both tiles, which lie in different banks.
class Simt final : public TileAccumulators {
 public:
  Simt(KernelBuilder& k, const GemmConfig& config)
      : k_(k),
        config_(config),
        rows_(config.left.outer / config.team_rows()),
        columns_(config.right.outer / config.team_columns) {
    for (int64_t i = 0; i < rows_ * columns_; ++i) sums_.push_back(k.variable(Value::of(config.left.element, 0)));
  }

  void multiply(const OperandTile& left, const OperandTile& right) override {
    const int64_t run = 16 / byte_size(left.format.element);
    Values sums = current();
    k_.loop(config_.left.k / run, 1, sums, [&](const Index& first) {
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        const Index column = right.format.transposed ? output_column(i % columns_) : tile_column(i % columns_);
        for (int64_t j = 0; j < run; ++j) {
          sums[i] = apply(config_.takes_bytes() ? ir::Op::kDot4 : ir::Op::kFma,
                          {k_.load(left.memory, left.address(row(i / columns_), first * run + j)),
                           k_.load(right.memory, right.address(column, first * run + j)), sums[i]});
        }
      }
    });
    for (size_t i = 0; i < sums.size(); ++i) k_.assign(sums_[i], sums[i]);
  }

  void read(const Consumer& take) override {
    const Values sums = as_floats(current());
    for (int64_t i = 0; i < rows_; ++i) {
      std::vector<ResultVector> vectors;
      for (int64_t j = 0; j < columns_; j += kSimtLanes) {
        const auto first = sums.begin() + i * columns_ + j;
        vectors.push_back({row(i), output_column(j), Values(first, first + kSimtLanes)});
      }
      take(std::move(vectors));
    }
  }

 private:
  Values current() const {
    Values sums;
    for (const Value& variable : sums_) sums.push_back(k_.read(variable));
    return sums;
  }

  Index row(int64_t i) const { return k_.thread_id() / config_.team_columns + i * config_.team_rows(); }
  Index tile_column(int64_t j) const { return k_.thread_id() % config_.team_columns + j * config_.team_columns; }
  Index output_column(int64_t j) const {
    return (k_.thread_id() % config_.team_columns + j / kSimtLanes * config_.team_columns) * kSimtLanes +
           j % kSimtLanes;
  }

  KernelBuilder& k_;
  const GemmConfig& config_;
  int64_t rows_;
  int64_t columns_;
  Values sums_;
};

}  // namespace

std::unique_ptr<TileAccumulators> make_accumulators(KernelBuilder& k, const GemmConfig& config) {
  switch (config.mma) {
    case MmaKind::kWgmma: return std::make_unique<Wgmma>(k, config);
    case MmaKind::kWgmmaTf32x3: return std::make_unique<WgmmaTf32x3>(k, config);
    case MmaKind::kMmaSync: return std::make_unique<MmaSync>(k, config);
    case MmaKind::kCooperative: return std::make_unique<Cooperative>(k, config);
    default: return std::make_unique<Simt>(k, config);
  }
}

Index column_in_output(const GemmConfig& config, const Index& column) {
  if (config.mma != MmaKind::kSimt || config.right.transposed) return interleaved_column(column, config.interleave);
  const Index j = column / config.team_columns;
  return (column % config.team_columns + j / kSimtLanes * config.team_columns) * kSimtLanes + j % kSimtLanes;
}

}  // namespace litefuse::kernels

#include "kernels/attention/attention_mma.h"

#include "kernels/gemm/cooperative_block.h"
#include "kernels/gemm/fragments.h"
#include "kernels/gemm/tf32_split.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::kernels {
namespace {

Index first_query_of_team(const KernelBuilder& k, const AttentionConfig& config) {
  return attention_team(k, config) % config.query_teams * config.team_queries;
}

// mma.sync and wgmma. Two neighbouring fragments of scores are one left fragment of weights, lane for lane, so
// queries, scores and outputs all stay in registers.
class FragmentAttention final : public AttentionMma {
 public:
  FragmentAttention(KernelBuilder& k, const AttentionConfig& config, const OperandReader& read)
      : k_(k),
        config_(config),
        is_wgmma_(config.mma == MmaKind::kWgmma),
        first_row_(first_query_of_team(k, config) + k.thread_id() % config.team_threads / kWarpSize * kFragmentRows) {
    for (int64_t strip = 0; strip < config.team_queries / (config.team_threads / 2); ++strip) {
      Values elements;
      for (int64_t i = 0; i < config.key_tile.k / 2; ++i)
        elements.push_back(read(first_row_ + strip * kFragmentRows + row_of_element(k, i), column_of_element(k, i)));
      queries_.push_back(as_left_fragments(elements));
      outputs_.emplace_back(k, config.value_tile.outer);
    }
  }

  std::vector<Index> rows() const override {
    std::vector<Index> rows;
    rows.reserve(2 * std::ssize(outputs_));
    for (int64_t i = 0; i < 2 * std::ssize(outputs_); ++i)
      rows.push_back(first_row_ + i / 2 * kFragmentRows + row_of_element(k_, i % 2 * 2));
    return rows;
  }

  int lanes_in_row() const override { return 4; }

  RowEntries scores(const OperandTile& keys) override {
    std::vector<FragmentRow> strips;
    for (const Values& queries : queries_) {
      const FragmentRow& strip = strips.emplace_back(k_, config_.block_keys);
      multiply(strip, queries, keys, true);
      if (!is_wgmma_) continue;
      // The last block's weighted values end before these scores do.
      Values finished = strip.variables();
      finished.insert(finished.end(), outputs_[0].variables().begin(), outputs_[0].variables().end());
      k_.await_wgmma(0, finished);
    }
    return entries_of(strips);
  }

  void accumulate(const Rescaling& rescaling, const RowEntries& weights, const OperandTile& values) override {
    for (size_t strip = 0; strip < outputs_.size(); ++strip) {
      Values sums = outputs_[strip].read();
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] * rescaling.factors[row_of(strip, i)];
      outputs_[strip].assign(sums);
      Values elements;
      for (const RowEntry& weight : weights) {
        if (weight.row / 2 == strip) elements.push_back(weight.value);
      }
      multiply(outputs_[strip], as_left_fragments(elements), values, false);
    }
  }

  void await() override {
    if (is_wgmma_) k_.await_wgmma(0, outputs_[0].variables());
  }

  RowEntries outputs() override { return entries_of(outputs_); }

 private:
  static size_t row_of(size_t strip, size_t element) { return 2 * strip + element / 2 % 2; }

  Values as_left_fragments(const Values& elements) const {
    Values fragments;
    for (size_t first = 0; first < elements.size(); first += 8)
      fragments.push_back(
          k_.make_fragment(ir::Fragment::kLeft, ElementType::kF16, std::span(elements).subspan(first, 8)));
    return fragments;
  }

  void multiply(const FragmentRow& sums, const Values& left, const OperandTile& right, bool are_zeros) const {
    if (is_wgmma_) {
      sums.wgmma(left, right, are_zeros);
      return k_.wgmma_commit();
    }
    const int64_t columns = std::ssize(sums.variables()) * kFragmentColumns;
    sums.mma_sync(left, load_right_fragments(k_, right, columns, std::ssize(left)));
  }

  RowEntries entries_of(const std::vector<FragmentRow>& strips) const {
    RowEntries entries;
    for (size_t strip = 0; strip < strips.size(); ++strip) {
      const Values elements = strips[strip].read();
      for (size_t i = 0; i < elements.size(); ++i)
        entries.push_back({row_of(strip, i), column_of_element(k_, static_cast<int64_t>(i)), elements[i]});
    }
    return entries;
  }

  KernelBuilder& k_;
  const AttentionConfig& config_;
  bool is_wgmma_;
  Index first_row_;
  std::vector<Values> queries_;  // For each strip of 16 rows.
  std::vector<FragmentRow> outputs_;
};

// Outputs in plain registers, for the instructions that cannot scale the rows of their accumulators.
class ScalarOutputs : public AttentionMma {
 public:
  RowEntries outputs() override {
    RowEntries entries = variables_;
    for (RowEntry& entry : entries) entry.value = k_.read(entry.value);
    return entries;
  }

 protected:
  ScalarOutputs(KernelBuilder& k, const AttentionConfig& config) : k_(k), config_(config) {}

  void add_output(size_t row, const Index& column) { variables_.push_back({row, column, k_.variable(0.0F)}); }

  KernelBuilder& k_;
  const AttentionConfig& config_;
  RowEntries variables_;
};

// 3xTF32. Tensor cores truncate as they accumulate, so each block's weighted values start from zero.
class Tf32Attention final : public ScalarOutputs {
 public:
  Tf32Attention(KernelBuilder& k, const AttentionConfig& config, const OperandReader& read)
      : ScalarOutputs(k, config),
        queries_{config.query_tile(), k.shared(0, 0, ElementType::kF32), config.scratch_offset() / 4} {
    const int consumers = config.pipeline.consumers;
    std::vector<TileWrite> writes = gather_tile(queries_, {clamp(k.thread_id(), 0, consumers - 1), consumers}, read);
    for (const TileWrite& write : writes) k.issue_loads(write.lanes);
    split_tf32_tile(writes, queries_.format.elements());
    for (const TileWrite& write : writes)
      k.when(write.guard, [&] { k.store(write.memory, write.address, write.lanes); });
    k.proxy_fence();
    k.barrier(consumers);
    for (int64_t i = 0; i < config.value_tile.outer / 2; ++i) add_output(i / 2 % 2, column_of_element(k, i));
  }

  std::vector<Index> rows() const override {
    const Index first =
        first_query_of_team(k_, config_) + k_.thread_id() % config_.team_threads / kWarpSize * kFragmentRows;
    return {first + row_of_element(k_, 0), first + row_of_element(k_, 2)};
  }

  int lanes_in_row() const override { return 4; }

  RowEntries scores(const OperandTile& keys) override {
    const OperandTile queries = queries_.from(first_query_of_team(k_, config_), 0);
    const FragmentRow highs(k_, config_.block_keys);
    const FragmentRow corrections(k_, config_.block_keys);
    highs.wgmma(queries, keys, true);
    corrections.wgmma(lows_of(queries), keys, true);
    corrections.wgmma(queries, lows_of(keys), false);
    RowEntries entries;
    for (const Value& score : join(highs, corrections)) {
      const int64_t i = std::ssize(entries);
      entries.push_back({entries.size() / 2 % 2, k_.thread_id() % 4 + i / 4 * 8 + i % 2 * 4, score});
    }
    return entries;
  }

  void accumulate(const Rescaling& rescaling, const RowEntries& weights, const OperandTile& values) override {
    Values weight_highs;
    Values weight_lows;
    for (size_t first = 0; first < weights.size(); first += 4) {
      Values high;
      Values low;
      for (const size_t i : {0, 2, 1, 3}) {
        const auto [upper, lower] = split_tf32_truncating(weights[first + i].value);
        high.push_back(upper);
        low.push_back(lower);
      }
      weight_highs.push_back(k_.make_fragment(ir::Fragment::kLeft, ElementType::kF32, high));
      weight_lows.push_back(k_.make_fragment(ir::Fragment::kLeft, ElementType::kF32, low));
    }
    const FragmentRow highs(k_, config_.value_tile.outer);
    const FragmentRow corrections(k_, config_.value_tile.outer);
    highs.wgmma(weight_highs, values, true);
    corrections.wgmma(weight_lows, values, true);
    corrections.wgmma(weight_highs, lows_of(values), false);
    const Values terms = join(highs, corrections);
    for (size_t i = 0; i < terms.size(); ++i)
      k_.assign(variables_[i].value, fma(k_.read(variables_[i].value), rescaling.factors[variables_[i].row], terms[i]));
  }

 private:
  static OperandTile lows_of(OperandTile tile) {
    tile.start = tile.start + tile.format.elements();
    return tile;
  }

  // Waits for the wgmmas.
  Values join(const FragmentRow& highs, const FragmentRow& corrections) const {
    k_.wgmma_commit();
    Values finished = highs.variables();
    finished.insert(finished.end(), corrections.variables().begin(), corrections.variables().end());
    k_.await_wgmma(0, finished);
    Values sums = highs.read();
    const Values lows = corrections.read();
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = join_tf32(sums[i], lows[i]);
    return sums;
  }

  OperandTile queries_;
};

// Queries, scores and weights pass through the subgroup's scratch. So must the weighted values before their rows can be
// scaled, so those stay in their accumulators until that is needed.
class CooperativeAttention final : public ScalarOutputs {
 public:
  CooperativeAttention(KernelBuilder& k, const AttentionConfig& config, const OperandReader& read)
      : ScalarOutputs(k, config),
        scratch_(attention_team(k, config) * config.team_scratch_bytes()),
        layout_(block(0)),
        pending_(block(config.value_tile.outer)) {
    const OperandTile tile = in_scratch(config.query_tile());
    const auto read_own = [&](const Index& row, const Index& channel) {
      return read(first_query_of_team(k, config) + row, channel);
    };
    const std::vector<TileWrite> writes =
        gather_tile(tile, {k.thread_id() % config.team_threads, config.team_threads}, read_own);
    for (const TileWrite& write : writes) k.issue_loads(write.lanes);
    for (const TileWrite& write : writes)
      k.when(write.guard, [&] { k.store(write.memory, write.address, write.lanes); });
    k.subgroup_barrier();
    for (const Value& fragment : layout_.load_left(tile, config.key_tile.k)) queries_.push_back(k.let(fragment));
    k.subgroup_barrier();
    for (size_t row = 0; row < fragment_rows(); ++row) {
      for (const Index& column : layout_.own_columns(config.value_tile.outer, config.scratch_width()))
        add_output(row, column);
    }
  }

  std::vector<Index> rows() const override {
    std::vector<Index> rows;
    for (int64_t first = 0; first < config_.team_queries; first += config_.fragment.m)
      rows.push_back(first_query_of_team(k_, config_) + first + layout_.own_row());
    return rows;
  }

  int lanes_in_row() const override { return layout_.lanes_in_row(); }

  RowEntries scores(const OperandTile& keys) override {
    const CooperativeBlock sums = block(config_.block_keys);
    sums.multiply(queries_, keys);
    return entries_of(sums);
  }

  void accumulate(const Rescaling& rescaling, const RowEntries& weights, const OperandTile& values) override {
    k_.when(rescaling.is_needed, [&] {
      const RowEntries sums = outputs();
      for (size_t i = 0; i < sums.size(); ++i)
        k_.assign(variables_[i].value, sums[i].value * rescaling.factors[sums[i].row]);
      pending_.clear();
    });
    const OperandTile tile = in_scratch(config_.probability_tile());
    const size_t lanes = layout_.vector_lanes(config_.scratch_width());
    for (size_t first = 0; first < weights.size(); first += lanes) {
      Values vector;
      for (size_t i = 0; i < lanes; ++i) vector.push_back(weights[first + i].value);
      const Index row = layout_.own_row() + static_cast<int64_t>(weights[first].row) * config_.fragment.m;
      k_.store(tile.memory, tile.address(row, weights[first].column), vector);
    }
    k_.subgroup_barrier();
    pending_.multiply(tile, values, config_.block_keys);
    k_.subgroup_barrier();
  }

  RowEntries outputs() override {
    RowEntries sums = entries_of(pending_);
    for (size_t i = 0; i < sums.size(); ++i) sums[i].value = sums[i].value + k_.read(variables_[i].value);
    return sums;
  }

 private:
  OperandTile in_scratch(const TileFormat& format) const {
    return {format, k_.shared(config_.scratch_offset(), 0, ElementType::kF16), scratch_ / 2};
  }

  size_t fragment_rows() const { return config_.team_queries / config_.fragment.m; }

  CooperativeBlock block(int64_t columns) const {
    return {k_, config_.fragment, config_.team_threads, config_.team_queries, columns};
  }

  RowEntries entries_of(const CooperativeBlock& sums) const {
    const ir::Memory scratch = k_.shared(config_.scratch_offset(), 0, ElementType::kF32);
    RowEntries entries;
    for (size_t row = 0; row < fragment_rows(); ++row) {
      for (const ResultVector& vector :
           sums.read(static_cast<int64_t>(row), config_.scratch_width(), scratch, scratch_ / 4)) {
        for (int64_t i = 0; i < std::ssize(vector.lanes); ++i)
          entries.push_back({row, vector.column + i, vector.lanes[i]});
      }
    }
    return entries;
  }

  Values queries_;
  Index scratch_;            // This subgroup's, in bytes.
  CooperativeBlock layout_;  // Of no columns: it only says which lane gets what.
  CooperativeBlock pending_;
};

// FMA. A team's lanes divide the channels of its queries, and all teams of a subgroup read the same key at once.
class SimtAttention final : public ScalarOutputs {
 public:
  SimtAttention(KernelBuilder& k, const AttentionConfig& config, const OperandReader& read) : ScalarOutputs(k, config) {
    for (size_t row = 0; row < static_cast<size_t>(config.team_queries); ++row) {
      Values& query = queries_.emplace_back();
      for (int64_t i = 0; i < config.key_tile.k / config.team_threads; ++i)
        query.push_back(k.let(read(query_of(row), own_channel(i))));
      for (int64_t i = 0; i < config.value_tile.outer / config.team_threads; ++i) add_output(row, own_channel(i));
    }
  }

  std::vector<Index> rows() const override {
    std::vector<Index> rows;
    rows.reserve(queries_.size());
    for (size_t row = 0; row < queries_.size(); ++row) rows.push_back(query_of(row));
    return rows;
  }

  int lanes_in_row() const override { return 1; }

  RowEntries scores(const OperandTile& keys) override {
    RowEntries entries;
    for (int64_t key = 0; key < config_.block_keys; ++key) {
      for (size_t row = 0; row < queries_.size(); ++row) {
        Value sum = 0.0F;
        for (int64_t i = 0; i < std::ssize(queries_[row]); ++i)
          sum = fma(queries_[row][i], k_.load(keys.memory, keys.address(key, own_channel(i))), sum);
        entries.push_back({row, key, k_.let(sum)});
      }
    }
    for (int mask = 1; mask < config_.team_threads; mask *= 2) {
      for (RowEntry& entry : entries) entry.value = entry.value + k_.shuffle_xor(entry.value, mask);
    }
    return entries;
  }

  void accumulate(const Rescaling& rescaling, const RowEntries& weights, const OperandTile& values) override {
    RowEntries sums = outputs();
    for (RowEntry& sum : sums) sum.value = sum.value * rescaling.factors[sum.row];
    for (const RowEntry& weight : weights) {
      for (RowEntry& sum : sums) {
        if (sum.row != weight.row) continue;
        sum.value =
            k_.let(fma(weight.value, k_.load(values.memory, values.address(sum.column, weight.column)), sum.value));
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) k_.assign(variables_[i].value, sums[i].value);
  }

 private:
  Index query_of(size_t row) const { return first_query_of_team(k_, config_) + static_cast<int64_t>(row); }

  // The lanes take vectors of four in turn.
  Index own_channel(int64_t i) const {
    return (k_.thread_id() % config_.team_threads + i / 4 * config_.team_threads) * 4 + i % 4;
  }

  std::vector<Values> queries_;
};

}  // namespace

Index tf32_key_of(const Index& row) { return row / 8 * 8 + row % 8 / 2 + row % 2 * 4; }

Index attention_team(const KernelBuilder& k, const AttentionConfig& config) {
  return clamp(k.thread_id() / config.team_threads, 0, config.query_teams * config.key_splits - 1);
}

std::unique_ptr<AttentionMma> make_attention_mma(KernelBuilder& k, const AttentionConfig& config,
                                                 const OperandReader& read) {
  switch (config.mma) {
    case MmaKind::kSimt: return std::make_unique<SimtAttention>(k, config, read);
    case MmaKind::kWgmmaTf32x3: return std::make_unique<Tf32Attention>(k, config, read);
    case MmaKind::kCooperative: return std::make_unique<CooperativeAttention>(k, config, read);
    default: return std::make_unique<FragmentAttention>(k, config, read);
  }
}

}  // namespace litefuse::kernels

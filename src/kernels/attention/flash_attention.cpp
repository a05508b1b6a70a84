#include "kernels/attention/flash_attention.h"

#include <limits>
#include <numbers>

#include "base/arithmetic.h"
#include "kernels/attention/attention_mma.h"
#include "kernels/gemm/tf32_split.h"

namespace litefuse::kernels {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The softmax of one query so far. The sum is this lane's share, of exponentials less the maximum.
struct RowState {
  Value maximum;
  Value sum;
};

class FlashAttention {
 public:
  FlashAttention(KernelBuilder& k, const AttentionConfig& config, const AttentionProblem& problem)
      : k_(k),
        config_(config),
        problem_(problem),
        memory_(k.shared(0, config.shared_bytes(), config.key_tile.element)),
        exponent_scale_(problem.scale * std::numbers::log2e_v<float>),
        // Unmasked scores of fp16 operands are too small for the rounding of maximum * scale to matter.
        fuses_subtraction_(!problem.modify_score && config.key_tile.element == ElementType::kF16 && problem.scale <= 1),
        split_(attention_team(k, config) / config.query_teams) {
    const int64_t query_tiles = ceil_div(config.queries, config.tile_queries());
    batch_ = unflatten(k.workgroup_id() / query_tiles, config.batch);
    first_query_ = k.workgroup_id() % query_tiles * config.tile_queries();
  }

  void run(const std::function<void()>& await_inputs) {
    run_main_loop(k_, {.pipeline = config_.pipeline,
                       .mbarriers = config_.mbarriers_offset(),
                       .loaders = {loader(problem_.keys, false), loader(problem_.values, true)},
                       .has_step = limit_steps(),
                       .await_inputs = await_inputs,
                       .compute_tile = [&](const Index&, const auto& key_loop) { attend(key_loop); },
                       .multiply = [&](const Step& step) { take_stage(step); },
                       .await_steps =
                           [&](int64_t pending) {
                             if (pending == 0) mma_->await();
                           }});
  }

 private:
  OperandTile tile_of(const Step& step, bool values) const {
    const Index start = step.stage * (config_.stage_bytes() / byte_size(memory_.element));
    if (values) return {config_.value_tile, memory_, start + config_.parts() * config_.key_tile.elements()};
    return {config_.key_tile, memory_, start};
  }

  Index first_key_of(const Step& step) const { return step.k_tile * config_.key_tile.outer; }

  std::function<Value(const Index&)> limit_steps() const {
    if (!problem_.key_limit) return nullptr;
    return [this](const Index& k_tile) {
      return k_tile.same_as(0) ? Value::boolean(true) : (k_tile * config_.key_tile.outer).value() < *problem_.key_limit;
    };
  }

  TileLoader loader(const AttentionOperand& operand, bool values) const {
    if (operand.tensor_map) {
      const auto copy = [=, this, &operand](const Step& step) {
        const OperandTile tile = tile_of(step, values);
        const bool keys_are_innermost = tile.format.transposed != values;
        Coords origin = operand.map_batch(batch_);
        origin.insert(origin.begin(),
                      {keys_are_innermost ? first_key_of(step) : 0, keys_are_innermost ? 0 : first_key_of(step)});
        copy_tile(k_, tile, *operand.tensor_map, origin, step.mbarrier);
      };
      return {.copy = copy, .arrivals = count_tensor_copies(tile_of({}, values).format)};
    }
    return {.gather = [=, this, &operand](const Step& step, const Threads& threads) {
      const OperandTile tile = tile_of(step, values);
      const bool is_split = config_.parts() > 1;
      const auto read = [&](const Index& outer, const Index& k) {
        const Index key = values ? k : is_split ? tf32_key_of(outer) : outer;
        return operand.at(batch_, first_key_of(step) + key, values ? outer : k);
      };
      std::vector<TileWrite> writes =
          gather_tile(tile, threads, read, {.down_columns = config_.transposes.at(values ? 1 : 0)});
      if (is_split) split_tf32_tile(writes, tile.format.elements());
      return writes;
    }};
  }

  void attend(const std::function<void()>& key_loop) {
    mma_ = make_attention_mma(k_, config_, [&](const Index& row, const Index& channel) {
      return problem_.query(batch_, first_query_ + row, channel);
    });
    rows_ = mma_->rows();
    // A finite start lets a block be masked altogether. If all are, the result is NaN, as a softmax's is.
    const float lowest = fuses_subtraction_ ? -1e30F : std::numeric_limits<float>::lowest();
    for (size_t i = 0; i < rows_.size(); ++i) variables_.push_back({k_.variable(lowest), k_.variable(0.0F)});
    key_loop();
    std::vector<RowState> states = read_states();
    RowEntries outputs = mma_->outputs();
    if (config_.key_splits > 1) merge_splits(states, outputs);
    k_.when(split_ < 1, [&] { write(states, outputs); });
  }

  std::vector<RowState> read_states() const {
    std::vector<RowState> states;
    states.reserve(variables_.size());
    for (const RowState& variable : variables_) states.push_back({k_.read(variable.maximum), k_.read(variable.sum)});
    return states;
  }

  void take_stage(const Step& step) {
    k_.loop(config_.blocks_in_stage(), 1, [&](const Index& block) {
      const Index offset = (block * config_.key_splits + split_) * config_.block_keys;
      RowEntries scores = mma_->scores(tile_of(step, false).from(offset, 0));
      modify(scores, first_key_of(step) + offset);
      Rescaling rescaling = exponentiate(scores);
      rescaling.is_needed = rescaling.is_needed && step.k_tile + block >= 1;
      mma_->accumulate(rescaling, scores, tile_of(step, true).from(0, offset));
    });
  }

  void modify(RowEntries& scores, const Index& first_key) const {
    Values values;
    for (const auto& [row, column, score] : scores) {
      values.push_back(problem_.modify_score
                           ? problem_.modify_score(batch_, first_query_ + rows_[row], first_key + column, score)
                           : score);
    }
    k_.when(first_key + config_.block_keys >= config_.keys + 1, values, [&] {
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = select(scores[i].column < Index(config_.keys) - first_key, values[i], -kInfinity);
    });
    for (size_t i = 0; i < values.size(); ++i) scores[i].value = values[i];
  }

  Value across_row(Value value, ir::Op op) const {
    for (int mask = 1; mask < mma_->lanes_in_row(); mask *= 2) value = apply(op, {value, k_.shuffle_xor(value, mask)});
    return value;
  }

  Value weight_of(const Value& score, const Value& maximum) const {
    return apply(ir::Op::kFastExp2, {fuses_subtraction_ ? fma(score, exponent_scale_, maximum * -exponent_scale_)
                                                        : (score - maximum) * exponent_scale_});
  }

  // By how much the weights that were taken against an earlier maximum shrink. It is exactly 1 if that stands.
  Value shrinkage(const Value& earlier, const Value& maximum) const {
    return apply(ir::Op::kFastExp2, {fuses_subtraction_ ? earlier * exponent_scale_ - maximum * exponent_scale_
                                                        : (earlier - maximum) * exponent_scale_});
  }

  // Cooperative matrices rescale at great cost, so a subgroup keeps its maxima while they leave the weights small.
  Value update_maxima_lazily(const std::vector<RowState>& before, std::vector<RowState>& after) const {
    constexpr float kMaxWeightExponent = 8;
    Value has_grown = Value::boolean(false);
    for (size_t row = 0; row < after.size(); ++row)
      has_grown = apply(ir::Op::kOr,
                        {has_grown, kMaxWeightExponent < (after[row].maximum - before[row].maximum) * exponent_scale_});
    has_grown = k_.subgroup_any(has_grown, config_.team_threads);
    for (size_t row = 0; row < after.size(); ++row)
      after[row].maximum = select(has_grown, after[row].maximum, before[row].maximum);
    return has_grown;
  }

  // Turns scores into weights.
  Rescaling exponentiate(RowEntries& scores) const {
    const std::vector<RowState> before = read_states();
    std::vector<RowState> after = before;
    for (const RowEntry& score : scores) after[score.row].maximum = k_.let(max(after[score.row].maximum, score.value));
    for (RowState& state : after) state.maximum = across_row(state.maximum, ir::Op::kMax);
    Rescaling rescaling;
    if (config_.mma == MmaKind::kCooperative) rescaling.is_needed = update_maxima_lazily(before, after);
    for (size_t row = 0; row < after.size(); ++row) {
      rescaling.factors.push_back(shrinkage(before[row].maximum, after[row].maximum));
      after[row].sum = before[row].sum * rescaling.factors.back();
    }
    for (RowEntry& score : scores) {
      score.value = weight_of(score.value, after[score.row].maximum);
      after[score.row].sum = k_.let(after[score.row].sum + score.value);
    }
    for (size_t row = 0; row < after.size(); ++row) {
      k_.assign(variables_[row].maximum, after[row].maximum);
      k_.assign(variables_[row].sum, after[row].sum);
    }
    return rescaling;
  }

  // The splits hand their states to the first, one after another. Its threads hold the same rows and columns.
  void merge_splits(std::vector<RowState>& states, RowEntries& outputs) const {
    const int64_t threads = config_.query_teams * config_.team_threads;
    const ir::Memory scratch = k_.shared(0, 0, ElementType::kF32);
    const auto slot = [&](size_t i) { return k_.thread_id() % threads + static_cast<int64_t>(i) * threads; };
    Values own;
    for (const RowState& state : states) own.insert(own.end(), {state.maximum, state.sum});
    for (const RowEntry& output : outputs) own.push_back(output.value);
    const size_t first_output = 2 * states.size();
    k_.loop(config_.key_splits - 1, 1, own, [&](const Index& other) {
      k_.barrier(config_.pipeline.consumers);
      k_.when(within(split_ - other, 1, 2), [&] {
        for (size_t i = 0; i < own.size(); ++i) k_.store(scratch, slot(i), std::span(&own[i], 1));
      });
      k_.barrier(config_.pipeline.consumers);
      k_.when(split_ < 1, own, [&] {
        const Values ours = own;
        const auto merged = [&](size_t i, size_t row) {
          const Value theirs = k_.load(scratch, slot(2 * row));
          own[2 * row] = max(ours[2 * row], theirs);
          return fma(ours[i], shrinkage(ours[2 * row], own[2 * row]),
                     k_.load(scratch, slot(i)) * shrinkage(theirs, own[2 * row]));
        };
        for (size_t row = 0; row < states.size(); ++row) own[2 * row + 1] = merged(2 * row + 1, row);
        for (size_t i = 0; i < outputs.size(); ++i) own[first_output + i] = merged(first_output + i, outputs[i].row);
      });
    });
    for (size_t row = 0; row < states.size(); ++row) states[row] = {own[2 * row], own[2 * row + 1]};
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = own[first_output + i];
  }

  void write(const std::vector<RowState>& states, const RowEntries& outputs) const {
    Values shares;
    for (const RowState& state : states) shares.push_back(k_.let(1.0F / across_row(state.sum, ir::Op::kAdd)));
    for (size_t first = 0, end = 0; first < outputs.size(); first = end) {
      const RowEntry& head = outputs[first];
      Values lanes;
      for (; end < outputs.size() && outputs[end].row == head.row &&
             outputs[end].column.same_as(head.column + std::ssize(lanes));
           ++end) {
        lanes.push_back(outputs[end].value * shares[head.row]);
      }
      Coords at = batch_;
      at.insert(at.end(), {first_query_ + rows_[head.row], head.column});
      problem_.sink(at, lanes);
    }
  }

  KernelBuilder& k_;
  const AttentionConfig& config_;
  const AttentionProblem& problem_;
  ir::Memory memory_;
  float exponent_scale_;
  bool fuses_subtraction_;
  Index split_;
  Coords batch_;
  Index first_query_;
  std::unique_ptr<AttentionMma> mma_;
  std::vector<Index> rows_;
  std::vector<RowState> variables_;
};

}  // namespace

void flash_attention(KernelBuilder& k, const AttentionConfig& config, const AttentionProblem& problem,
                     const std::function<void()>& await_inputs) {
  FlashAttention(k, config, problem).run(await_inputs);
}

}  // namespace litefuse::kernels

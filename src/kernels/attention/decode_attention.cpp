#include "kernels/attention/decode_attention.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "kernels/stages/simt_stage.h"
#include "kernels/workgroup_reduce.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kVector = 8;
constexpr int64_t kThreadElements = 32;  // Of keys or values, in one pass.
constexpr int64_t kUnrolledChannels = 64;
constexpr int64_t kFloatBytes = 4;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

int64_t runs_in_chunk(const DecodeAttentionConfig& config) {
  const int64_t needed = ceil_div(config.keys, config.value_lanes() * config.key_run());
  return std::clamp<int64_t>(kThreadElements / (config.key_run() * config.channel_run()), 1, needed);
}

// Offsets in shared memory, in bytes.
struct SharedLayout {
  explicit SharedLayout(const DecodeAttentionConfig& config)
      : padded_keys(round_up(config.keys, config.value_chunk())),
        weights(round_up(config.head_size, 4) * kFloatBytes),
        maximum(weights + round_up(padded_keys, 4) * kFloatBytes),
        statistics(maximum + workgroup_reduce_bytes(1, config.threads, config.subgroup_size)),
        sums(statistics + workgroup_reduce_bytes(3, config.threads, config.subgroup_size)),
        sums_pitch(round_up(config.value_size, 4) + 4),
        end(sums + config.value_lanes() * sums_pitch * kFloatBytes) {}

  int64_t padded_keys;
  int64_t weights;  // The query comes before.
  int64_t maximum;
  int64_t statistics;
  int64_t sums;
  int64_t sums_pitch;
  int64_t end;
};

class DecodeAttention {
 public:
  DecodeAttention(KernelBuilder& k, const DecodeAttentionConfig& config, const DecodeAttentionProblem& problem)
      : k_(k),
        config_(config),
        problem_(problem),
        layout_(config),
        floats_(k.shared(0, layout_.end, ElementType::kF32)),
        channel_teams_(config.value_size / config.channel_run()) {
    const Index thread = clamp(k.thread_id(), 0, channel_teams_ * config.value_lanes() - 1);
    value_lane_ = config.values_by_channel ? thread % config.value_lanes() : thread / channel_teams_;
    first_channel_ =
        (config.values_by_channel ? thread / config.value_lanes() : thread % channel_teams_) * config.channel_run();
  }

  void run(const std::function<void()>& await_inputs) {
    if (config_.prefetches_first_chunk) k_.prefetch_loads(first_chunk());
    await_inputs();
    issue_first_loads();
    for_each_item(k_, config_.head_size, 1,
                  [&](const Index& i) { k_.store(floats_, i, std::array{problem_.query(i)}); });
    problem_.stage();
    k_.barrier();
    const Value maximum = max(compute_scores(), std::numeric_limits<float>::lowest());
    const Values statistics = exponentiate(maximum);
    weigh_values(statistics[1], statistics[2]);
    for_each_item(k_, config_.value_size, 1, [&](const Index& channel) {
      Values sum = {0.0F};
      k_.loop(config_.value_lanes(), 16, sum,
              [&](const Index& lane) { sum[0] = sum[0] + k_.load(floats_, sum_at(lane, channel)); });
      problem_.finish(channel, sum[0], maximum, statistics[0]);
    });
  }

 private:
  Index weight_at(const Index& key) const { return key + layout_.weights / kFloatBytes; }
  Index sum_at(const Index& lane, const Index& channel) const {
    return lane * layout_.sums_pitch + channel + layout_.sums / kFloatBytes;
  }

  Index scored_key(const Index& chunk) const {
    return chunk * config_.score_chunk() + k_.thread_id() / config_.key_team();
  }

  int64_t score_run() const { return std::gcd(config_.team_channels(), kVector); }
  Index scored_channel(const Index& run) const {
    return (run * config_.key_team() + k_.thread_id() % config_.key_team()) * score_run();
  }

  Index weighed_key(const Index& chunk, int64_t i) const {
    const int64_t run = config_.key_run();
    return chunk * config_.value_chunk() + (value_lane_ + i / run * config_.value_lanes()) * run + i % run;
  }

  Value counts(const Index& key) const { return key < config_.keys && problem_.exists(key); }

  // This thread's keys and values.
  Values first_chunk() const {
    Values values;
    for (int64_t i = 0; config_.team_channels() <= kUnrolledChannels && i < config_.team_channels(); ++i)
      values.push_back(problem_.key(scored_key(0), scored_channel(i / score_run()) + i % score_run()));
    for (int64_t i = 0; i < runs_in_chunk(config_) * config_.key_run(); ++i) {
      for (int64_t c = 0; c < config_.channel_run(); ++c)
        values.push_back(problem_.value(weighed_key(0, i), first_channel_ + c));
    }
    return values;
  }

  // All that the first chunk needs then arrives in one trip to memory.
  void issue_first_loads() {
    Values values = config_.loads_first_chunk_early ? first_chunk() : Values{};
    values.insert(values.begin(), problem_.score(scored_key(0), 0.0F));
    // The masks of the next chunks too: each would else be a trip of its own.
    for (int64_t chunk = 1; chunk < std::min(ceil_div(config_.keys, config_.score_chunk()), kUnrolledChunks); ++chunk)
      values.push_back(problem_.score(scored_key(chunk), 0.0F));
    constexpr int kMaxRegisters = 72;
    k_.issue_loads(values, kMaxRegisters);
  }

  // Gives their maximum.
  Value compute_scores() {
    Values maximum = {-kInfinity};
    const auto score_chunk = [&](const Index& chunk) {
      const Index key = scored_key(chunk);
      Values dot = {0.0F};
      k_.when(counts(key) && problem_.is_attended(key), dot, [&] {
        k_.loop(config_.team_channels() / score_run(), kUnrolledChannels / score_run(), dot, [&](const Index& run) {
          Value sum = 0.0F;
          for (int64_t i = 0; i < score_run(); ++i) {
            const Index channel = scored_channel(run) + i;
            sum = fma(k_.load(floats_, channel), problem_.key(key, channel), sum);
          }
          dot[0] = dot[0] + sum;
        });
      });
      const Value score =
          select(counts(key), problem_.score(key, team_sum(k_, dot[0], config_.key_team())), -kInfinity);
      maximum[0] = k_.let(max(maximum[0], score));
      k_.when(k_.thread_id() % config_.key_team() < 1 && key < config_.keys,
              [&] { k_.store(floats_, weight_at(key), std::array{score}); });
    };
    const int64_t chunks = ceil_div(config_.keys, config_.score_chunk());
    const int64_t unrolled = chunks <= kUnrolledChunks ? chunks : 1;
    for (int64_t chunk = 0; chunk < unrolled; ++chunk) score_chunk(chunk);
    k_.loop(chunks - unrolled, 1, maximum, [&](const Index& i) { score_chunk(i + unrolled); });
    return workgroup_reduce(k_, std::array{Reduction::kMax}, maximum, layout_.maximum, config_.subgroup_size)[0];
  }

  // Turns the scores into weights. Gives their sum, and the first and the last key whose weight is not zero.
  Values exponentiate(const Value& maximum) {
    Values statistics = {0.0F, kInfinity, -kInfinity};
    k_.loop(ceil_div(layout_.padded_keys, k_.threads()), 4, statistics, [&](const Index& pass) {
      const Index key = pass * k_.threads() + k_.thread_id();
      const Value score = k_.load(floats_, weight_at(key), key < config_.keys);
      const Value weight = k_.let(select(key < config_.keys, apply(ir::Op::kExp, {score - maximum}), 0.0F));
      k_.when(key < layout_.padded_keys, [&] { k_.store(floats_, weight_at(key), std::array{weight}); });
      const Value position = cast(key.value(), ElementType::kF32);
      statistics[0] = statistics[0] + weight;
      statistics[1] = select(equal(weight, 0.0F), statistics[1], min(statistics[1], position));
      statistics[2] = select(equal(weight, 0.0F), statistics[2], position);
    });
    return workgroup_reduce(k_, std::array{Reduction::kSum, Reduction::kMin, Reduction::kMax}, statistics,
                            layout_.statistics, config_.subgroup_size);
  }

  void weigh_values(const Value& first_key, const Value& last_key) {
    Values sums(config_.channel_run(), 0.0F);
    const auto weigh_chunk = [&](const Index& chunk) {
      const Value begin = cast((chunk * config_.value_chunk()).value(), ElementType::kF32);
      const Value end = begin + static_cast<float>(config_.value_chunk());
      k_.when(first_key < end && apply(ir::Op::kLessEqual, {begin, last_key}), sums, [&] {
        for (int64_t i = 0; i < runs_in_chunk(config_) * config_.key_run(); ++i) {
          const Index key = weighed_key(chunk, i);
          const Value weight = k_.load(floats_, weight_at(key));
          for (int64_t c = 0; c < config_.channel_run(); ++c)
            sums[c] = fma(weight, select(counts(key), problem_.value(key, first_channel_ + c), 0.0F), sums[c]);
        }
      });
    };
    weigh_chunk(0);
    k_.loop(layout_.padded_keys / config_.value_chunk() - 1, 1, sums, [&](const Index& i) { weigh_chunk(i + 1); });
    k_.when(k_.thread_id() < channel_teams_ * config_.value_lanes(),
            [&] { k_.store(floats_, sum_at(value_lane_, first_channel_), sums); });
    k_.barrier();
  }

  static constexpr int64_t kUnrolledChunks = 4;

  KernelBuilder& k_;
  const DecodeAttentionConfig& config_;
  const DecodeAttentionProblem& problem_;
  SharedLayout layout_;
  ir::Memory floats_;
  int64_t channel_teams_;
  Index value_lane_;
  Index first_channel_;
};

}  // namespace

int64_t DecodeAttentionConfig::key_team() const {
  int64_t team = 1;
  while (2 * team <= subgroup_size && head_size / team > kThreadElements && head_size % (2 * team * kVector) == 0)
    team *= 2;
  return team;
}

int64_t DecodeAttentionConfig::key_run() const { return values_by_channel ? std::gcd(keys, kVector) : 1; }

int64_t DecodeAttentionConfig::channel_run() const {
  int64_t run = values_by_channel ? 1 : std::gcd(value_size, kVector);
  while (value_size % run != 0 || value_size / run > threads) ++run;
  return run;
}

int64_t DecodeAttentionConfig::value_lanes() const {
  return std::min(threads / (value_size / channel_run()), ceil_div(keys, key_run()));
}

int64_t DecodeAttentionConfig::value_chunk() const { return value_lanes() * key_run() * runs_in_chunk(*this); }

int64_t DecodeAttentionConfig::shared_bytes() const { return SharedLayout(*this).end; }

void decode_attention(KernelBuilder& k, const DecodeAttentionConfig& config, const DecodeAttentionProblem& problem,
                      const std::function<void()>& await_inputs) {
  DecodeAttention(k, config, problem).run(await_inputs);
}

}  // namespace litefuse::kernels

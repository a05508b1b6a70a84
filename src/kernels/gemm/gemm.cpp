#include "kernels/gemm/gemm.h"

#include <numeric>

#include "base/arithmetic.h"
#include "ir/wgmma.h"
#include "kernels/gemm/mma.h"
#include "kernels/gemm/tf32_split.h"
#include "kernels/stages/mma_stage.h"

namespace litefuse::kernels {
namespace {

int64_t packed_columns(const GemmConfig& config) {
  return round_up(config.size.n, config.interleave * kFragmentColumns);
}

// Where an output tile lies.
struct TileOrigin {
  Index batch;
  Index row;
  Index column;
};

class Gemm {
 public:
  Gemm(KernelBuilder& k, const GemmConfig& config, const GemmProblem& problem)
      : k_(k),
        config_(config),
        problem_(problem),
        memory_(k.shared(0, config.shared_bytes(), config.left.element)),
        rank_(k.workgroup_id() % config.pipeline.cluster) {}

  void run(const std::function<void()>& await_inputs) {
    run_main_loop(k_,
                  {.pipeline = config_.pipeline,
                   .mbarriers = config_.mbarriers_offset(),
                   .loaders = {right_loader(), left_loader()},
                   .has_tile = [&](const Index& iteration) { return cluster_of(iteration) < clusters(); },
                   .init_mbarriers = [&] { init_merge(); },
                   .await_inputs = await_inputs,
                   .compute_tile = [&](const Index& iteration, const auto& k_loop) { compute_tile(iteration, k_loop); },
                   .multiply = [&](const Step& step) { sums_->multiply(left_tile(step), right_tile(step)); },
                   .await_steps = [&](int64_t pending) { sums_->await_stages(pending); }});
  }

 private:
  // The workgroups of a cluster share a tile along K, or take neighbouring tiles along M.
  int64_t tiles_in_cluster() const { return config_.pipeline.multicasts ? config_.pipeline.cluster : 1; }
  int64_t clusters() const { return config_.tiles() / tiles_in_cluster(); }
  Index cluster_of(const Index& iteration) const {
    return (iteration * config_.workgroups + k_.workgroup_id()) / config_.pipeline.cluster;
  }

  TileOrigin origin_of(const Index& iteration) const {
    const Coords tile =
        unflatten(clamp(cluster_of(iteration), 0, clusters() - 1),
                  {config_.size.batches, config_.row_tiles() / tiles_in_cluster(), config_.column_tiles()});
    const Index row = config_.pipeline.multicasts ? tile[1] * tiles_in_cluster() + rank_ : tile[1];
    return {tile[0], row * config_.left.outer, tile[2] * config_.right.outer};
  }

  Index k_tile_of(const Step& step) const {
    return config_.split_k > 1 ? rank_ * config_.pipeline.steps + step.k_tile : step.k_tile;
  }

  OperandTile left_tile(const Step& step) const {
    return {config_.left, memory_, step.stage * (config_.stage_bytes() / byte_size(memory_.element))};
  }

  OperandTile right_tile(const Step& step) const {
    return {config_.right, memory_, left_tile(step).start + config_.left.elements()};
  }

  TileLoader tensor_loader(int map, const std::function<OperandTile(const Step&)>& tile_of,
                           Index TileOrigin::*outer) const {
    const auto copy = [=, this](const Step& step) {
      const OperandTile tile = tile_of(step);
      const TileOrigin origin = origin_of(step.iteration);
      Coords at = {k_tile_of(step) * tile.format.k, origin.*outer, origin.batch};
      if (tile.format.transposed) std::swap(at[0], at[1]);
      copy_tile(k_, tile, map, at, step.mbarrier);
    };
    return {.copy = copy, .arrivals = count_tensor_copies(tile_of({}).format)};
  }

  TileLoader left_loader() const {
    if (const std::optional<int> map = problem_.left.tensor_map)
      return tensor_loader(
          *map, [this](const Step& step) { return left_tile(step); }, &TileOrigin::row);
    return {.gather = [this](const Step& step, const Threads& threads) {
      const TileOrigin origin = origin_of(step.iteration);
      return gather_tile(left_tile(step), threads, [&](const Index& row, const Index& k) {
        return problem_.left.at(origin.batch, origin.row + row, k_tile_of(step) * config_.left.k + k);
      });
    }};
  }

  TileLoader right_loader() const {
    if (const std::optional<ir::Memory> packed = problem_.right.packed) {
      return {.copy = [this, weights = *packed](const Step& step) { copy_packed(weights, step); },
              .arrivals = static_cast<int>(config_.right_parts()),
              .is_constant = true};
    }
    if (const std::optional<int> map = problem_.right.tensor_map)
      return tensor_loader(
          *map, [this](const Step& step) { return right_tile(step); }, &TileOrigin::column);
    return {.gather = [this](const Step& step, const Threads& threads) { return gather_right(step, threads); }};
  }

  std::vector<TileWrite> gather_right(const Step& step, const Threads& threads) const {
    const TileOrigin origin = origin_of(step.iteration);
    std::vector<TileWrite> writes = gather_tile(
        right_tile(step), threads,
        [&](const Index& column, const Index& k) {
          return problem_.right.at(origin.batch, origin.column + column_in_output(config_, column),
                                   k_tile_of(step) * config_.right.k + k);
        },
        config_.right_order);
    if (config_.right_parts() > 1) split_tf32_tile(writes, config_.right.elements());
    return writes;
  }

  // With multicast, each workgroup fetches its share of the tile for all of them.
  void copy_packed(const ir::Memory& weights, const Step& step) const {
    const int64_t elements = config_.right.elements();
    // Beyond the last K tile, the left operand is zero.
    const Index k_tile = clamp(k_tile_of(step), 0, config_.k_tiles() - 1);
    for (int64_t part = 0; part < config_.right_parts(); ++part) {
      const Index from = (k_tile * packed_columns(config_) + origin_of(step.iteration).column) * config_.right.k +
                         part * packed_elements(config_);
      const Index to = right_tile(step).start + part * elements;
      if (!config_.pipeline.multicasts) {
        k_.bulk_copy(memory_, to, weights, from, elements, step.mbarrier);
        continue;
      }
      const int64_t share = elements / config_.pipeline.cluster;
      k_.expect(step.mbarrier, config_.right.bytes());
      k_.bulk_copy(memory_, to + rank_ * share, weights, from + rank_ * share, share, step.mbarrier, true);
    }
  }

  void compute_tile(const Index& iteration, const std::function<void()>& k_loop) {
    const TileOrigin origin = origin_of(iteration);
    sums_ = make_accumulators(k_, config_);
    if (config_.early_load_registers > 0) {
      Values all;
      for (const ResultVector& vector : finished(origin, config_.split_k > 1 ? merged_positions() : sums_->positions()))
        all.insert(all.end(), vector.lanes.begin(), vector.lanes.end());
      k_.issue_loads(all, config_.early_load_registers);
    }
    k_loop();
    if (config_.split_k == 1)
      return sums_->read([&](std::vector<ResultVector> vectors) { write(origin, std::move(vectors)); });
    sums_->read([&](const std::vector<ResultVector>& vectors) { send(vectors); });
    write(origin, merge());
  }

  std::vector<ResultVector> finished(const TileOrigin& origin, std::vector<ResultVector> vectors) const {
    for (auto& [row, column, lanes] : vectors) {
      for (int64_t i = 0; i < std::ssize(lanes); ++i)
        lanes[i] = problem_.finish(origin.batch, origin.row + row, origin.column + column + i, lanes[i]);
    }
    return vectors;
  }

  // No load can pass a store, so all of the epilogue's loads come first.
  void write(const TileOrigin& origin, std::vector<ResultVector> totals) const {
    const std::vector<ResultVector> vectors = finished(origin, std::move(totals));
    for (const ResultVector& vector : vectors) k_.issue_loads(vector.lanes);
    for (const auto& [row, column, lanes] : vectors)
      problem_.store(origin.batch, origin.row + row, origin.column + column, lanes);
  }

  // Split-K: each workgroup of the cluster finishes some of the tile's rows, and the others send it their sums.

  int64_t own_rows() const { return config_.left.outer / config_.split_k; }
  Index merge_mbarrier() const { return config_.mbarriers_offset() + config_.pipeline.mbarrier_bytes(); }
  ir::Memory scratch() const { return k_.shared(config_.scratch_offset(), 0, ElementType::kF32); }
  Index partial_at(const Index& part, const Index& row, const Index& column) const {
    return (part * own_rows() + row % own_rows()) * (config_.right.outer + 4) + column;
  }

  void init_merge() const {
    if (config_.split_k == 1) return;
    k_.mbarrier_init(merge_mbarrier(), 1);
    k_.expect(merge_mbarrier(), config_.left.outer * config_.right.outer * 4);
  }

  void send(const std::vector<ResultVector>& vectors) const {
    for (const auto& [row, column, lanes] : vectors)
      k_.send(scratch(), partial_at(rank_, row, column), row / own_rows(), merge_mbarrier(), lanes);
  }

  std::vector<ResultVector> merged_positions() const {
    const int64_t threads = config_.pipeline.consumers;
    const int64_t columns = config_.right.outer;
    const int64_t share = own_rows() * columns / threads;
    const int64_t lanes = std::gcd(share, int64_t{8});
    std::vector<ResultVector> vectors;
    for (int64_t pass = 0; pass < share / lanes; ++pass) {
      const Index first = (clamp(k_.thread_id(), 0, threads - 1) + pass * threads) * lanes;
      vectors.push_back({rank_ * own_rows() + first / columns, first % columns, Values(lanes)});
    }
    return vectors;
  }

  std::vector<ResultVector> merge() const {
    k_.mbarrier_wait(merge_mbarrier(), 0);
    std::vector<ResultVector> vectors = merged_positions();
    for (auto& [row, column, lanes] : vectors) {
      for (int64_t i = 0; i < std::ssize(lanes); ++i) {
        lanes[i] = k_.load(scratch(), partial_at(0, row, column + i));
        for (int64_t part = 1; part < config_.split_k; ++part)
          lanes[i] = lanes[i] + k_.load(scratch(), partial_at(part, row, column + i));
      }
    }
    return vectors;
  }

  KernelBuilder& k_;
  const GemmConfig& config_;
  const GemmProblem& problem_;
  ir::Memory memory_;
  Index rank_;  // In the cluster.
  std::unique_ptr<TileAccumulators> sums_;
};

}  // namespace

std::vector<PackedAxis> packed_tile_order(const GemmConfig& config, size_t n_axis) {
  const size_t k_axis = 1 - n_axis;
  const int64_t interleave = config.interleave;
  const int64_t lanes = 16 / byte_size(config.right.element);
  return {
      {k_axis, config.right.k, config.k_tiles()},
      {n_axis, interleave * kFragmentColumns, packed_columns(config) / (interleave * kFragmentColumns)},
      {n_axis, 2, interleave},
      {k_axis, lanes, config.right.k / lanes},
      {n_axis, 2 * interleave, 4},
      {n_axis, 1, 2},
      {k_axis, 1, lanes},
  };
}

int64_t packed_elements(const GemmConfig& config) {
  return (config.k_tiles() * packed_columns(config) + ir::kMaxWgmmaColumns) * config.right.k;
}

void gemm(KernelBuilder& k, const GemmConfig& config, const GemmProblem& problem,
          const std::function<void()>& await_inputs) {
  Gemm(k, config, problem).run(await_inputs);
}

}  // namespace litefuse::kernels

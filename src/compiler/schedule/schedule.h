#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <variant>

#include "kernels/gemm/mma_kind.h"
#include "tensor/shape.h"

// The free choices in making a kernel of a fusion group. All else follows from them. Each strategy has its own kind
// of schedule, whose `visit_fields` names every field for the tuner and for stored results.
namespace litefuse::compiler {

// Where weights are read, unless workgroups copy them to shared memory.
enum class WeightMemory : uint8_t { kBuffer, kConstantSpace, kTexture };

// How many output pixels a thread of a contraction takes.
enum class Blocking : uint8_t { kCheapest, kOne, kSeveral };

// A workgroup computes one box of the result, through all the group's stages.
struct TileSchedule {
  static constexpr std::string_view kName = "tile";

  Shape tile;  // Of the group's result.
  int threads = 256;
  bool matrix = false;  // On tensor cores, where they fit.
  bool share_inputs = false;
  bool share_weights = false;
  bool persistent = false;  // Workgroups stay for many tiles, and keep their weights.
  WeightMemory weight_memory = WeightMemory::kBuffer;
  Blocking blocking = Blocking::kCheapest;
  // Other than 0, it perturbs the costs by which each stage divides its work among threads.
  uint64_t variation = 0;

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("tile", tile);
    visit("threads", threads);
    visit("matrix", matrix);
    visit("share_inputs", share_inputs);
    visit("share_weights", share_weights);
    visit("persistent", persistent);
    visit("weight_memory", weight_memory);
    visit("blocking", blocking);
    visit("variation", variation);
  }
  auto operator<=>(const TileSchedule&) const = default;
};

// The group is one matmul or convolution, whose operands stream through the GEMM main loop.
struct GemmSchedule {
  static constexpr std::string_view kName = "gemm";

  kernels::MmaKind mma = kernels::MmaKind::kWgmma;
  int rows = 64;  // Of an output tile.
  int columns = 64;
  int k_tile = 64;
  int consumers = 128;   // Threads that multiply.
  int team_columns = 1;  // Their teams side by side along N.
  int stages = 3;
  int split_k = 1;           // Workgroups of a cluster that share a tile.
  bool persistent = false;   // Workgroups stay for many tiles.
  bool producer = false;     // One more warpgroup does the loads.
  bool tensor_maps = false;  // Operands that are strided tensors come by TMA.
  bool multicast = false;    // Two workgroups of a cluster share each tile of the weights.

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("mma", mma);
    visit("rows", rows);
    visit("columns", columns);
    visit("k_tile", k_tile);
    visit("consumers", consumers);
    visit("team_columns", team_columns);
    visit("stages", stages);
    visit("split_k", split_k);
    visit("persistent", persistent);
    visit("producer", producer);
    visit("tensor_maps", tensor_maps);
    visit("multicast", multicast);
  }
  auto operator<=>(const GemmSchedule&) const = default;
};

// The group is one Attention op. See kernels::AttentionConfig.
struct AttentionSchedule {
  static constexpr std::string_view kName = "attention";

  kernels::MmaKind mma = kernels::MmaKind::kSimt;
  int team_threads = 1;
  int team_queries = 1;
  int query_teams = 1;
  int key_splits = 1;
  int block_keys = 1;
  int blocks = 1;  // For each team in a stage.
  int stages = 1;

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("mma", mma);
    visit("team_threads", team_threads);
    visit("team_queries", team_queries);
    visit("query_teams", query_teams);
    visit("key_splits", key_splits);
    visit("block_keys", block_keys);
    visit("blocks", blocks);
    visit("stages", stages);
  }
  auto operator<=>(const AttentionSchedule&) const = default;
};

// The group multiplies a few rows by large weights. See kernels::GemvConfig.
struct GemvSchedule {
  static constexpr std::string_view kName = "gemv";

  int lanes = 32;
  int column_teams = 1;
  int columns = 1;
  bool stages_input = false;

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("lanes", lanes);
    visit("column_teams", column_teams);
    visit("columns", columns);
    visit("stages_input", stages_input);
  }
  auto operator<=>(const GemvSchedule&) const = default;
};

// The group ends in attention of few queries.
struct DecodeAttentionSchedule {
  static constexpr std::string_view kName = "decode_attention";

  int threads = 256;

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("threads", threads);
  }
  auto operator<=>(const DecodeAttentionSchedule&) const = default;
};

// The group ends in an UpdateSlice in place.
struct UpdateSchedule {
  static constexpr std::string_view kName = "update";

  int lanes = 1;  // Neighbouring elements for each thread.

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("lanes", lanes);
  }
  auto operator<=>(const UpdateSchedule&) const = default;
};

// The group is one Recurrence op, whose steps a workgroup takes in a loop.
struct RecurrenceSchedule {
  static constexpr std::string_view kName = "recurrence";

  int threads = 256;
  int weight_registers = 0;     // In each thread.
  bool shares_weights = false;  // Further weights stay in shared memory, as far as they fit.

  template <typename Visit>
  void visit_fields(const Visit& visit) {
    visit("threads", threads);
    visit("weight_registers", weight_registers);
    visit("shares_weights", shares_weights);
  }
  auto operator<=>(const RecurrenceSchedule&) const = default;
};

using Schedule = std::variant<TileSchedule, GemmSchedule, AttentionSchedule, GemvSchedule, DecodeAttentionSchedule,
                              UpdateSchedule, RecurrenceSchedule>;

// A factor between 1 and `spread` that is fixed by the two numbers; 1 for variation 0.
double noise(uint64_t variation, uint64_t choice, double spread);

}  // namespace litefuse::compiler

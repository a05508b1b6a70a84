#pragma once

#include <memory>
#include <vector>

#include "kernels/attention/attention_config.h"

// The two matmuls of attention for one team, by each kind of MMA instruction.
namespace litefuse::kernels {

// A value of one of the thread's own rows.
struct RowEntry {
  size_t row = 0;
  Index column;
  Value value;
};
using RowEntries = std::vector<RowEntry>;

// The factors for the rows of the outputs so far.
struct Rescaling {
  Values factors;
  Value is_needed = Value::boolean(true);  // The same in a whole subgroup.
};

class AttentionMma {
 public:
  virtual ~AttentionMma() = default;

  // The queries of which this thread holds scores and outputs, counted within the workgroup's tile.
  virtual std::vector<Index> rows() const = 0;
  // So many neighbouring lanes divide the keys of a row among themselves.
  virtual int lanes_in_row() const = 0;

  // For the first `block_keys` of the tile.
  virtual RowEntries scores(const OperandTile& keys) = 0;
  // Scales each row of the outputs, and adds the weighted values. `weights` lie as the scores did.
  virtual void accumulate(const Rescaling& rescaling, const RowEntries& weights, const OperandTile& values) = 0;
  // Waits for what `accumulate` has started.
  virtual void await() {}
  virtual RowEntries outputs() = 0;
};

// It loads the queries, which `read` gives for a row of the workgroup's tile.
std::unique_ptr<AttentionMma> make_attention_mma(KernelBuilder& k, const AttentionConfig& config,
                                                 const OperandReader& read);

// With kWgmmaTf32x3, the key that a row of the key tile must hold, so that each lane's scores are its share of a left
// fragment.
Index tf32_key_of(const Index& row);

// Of the calling thread. Teams that take the same keys are neighbours.
Index attention_team(const KernelBuilder& k, const AttentionConfig& config);

}  // namespace litefuse::kernels

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernels/gemm/fragments.h"
#include "kernels/gemm/gemm_config.h"

// The MMA instructions that the GEMM main loop can be given.
namespace litefuse::kernels {

// The accumulators of one output tile, which begin as zeros.
class TileAccumulators {
 public:
  virtual ~TileAccumulators() = default;

  // Adds the product of one stage. The second part of a split right operand follows the first.
  virtual void multiply(const OperandTile& left, const OperandTile& right) = 0;
  // For asynchronous instructions: returns when all but the last `pending` stages have been multiplied.
  virtual void await_stages(int64_t /*pending*/) {}

  // Gives this thread's results, in one or more parts.
  using Consumer = std::function<void(std::vector<ResultVector>)>;
  virtual void read(const Consumer& take) = 0;
  // The same vectors filled with zeros, where they are known before the main loop.
  virtual std::vector<ResultVector> positions() const { return {}; }
};

std::unique_ptr<TileAccumulators> make_accumulators(KernelBuilder& k, const GemmConfig& config);

// The column of the output tile that a column of the right tile must hold, so that each thread's results are
// neighbours.
Index column_in_output(const GemmConfig& config, const Index& column);

}  // namespace litefuse::kernels

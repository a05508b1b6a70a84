#pragma once

#include <functional>
#include <vector>

#include "kernels/access/source.h"

// GEMV: a few rows times large matrices of [N, K], at the speed of memory. Each weight is loaded once, straight into a
// register, and most of a thread's loads are in flight before the kernel waits for its inputs.
//
// A thread takes `columns` columns of each matrix, and every `lanes`-th vector along K. So neighbouring threads load
// neighbouring vectors, and a thread's inputs serve all its columns. The lanes' sums meet in shared memory.
//
// Converting each quantized weight to a float and multiplying it takes as long as loading it. So where the input may be
// fp16, weights are unpacked in pairs, and tensor cores make each thread's dot products.
namespace litefuse::kernels {

struct GemvConfig {
  int64_t rows = 1;
  int64_t k = 1;
  int64_t n = 1;
  int64_t matrices = 1;  // Their sums for one column end in one thread, as a gated activation needs.
  int64_t vector = 1;    // Weights in one load. It divides K.
  int64_t lanes = 1;
  int64_t column_teams = 1;  // Of `lanes` threads each, in a workgroup.
  int64_t columns = 1;
  bool stages_input = false;  // The input is computed once, into shared memory. `vector` must be a multiple of 4.
  int subgroup_size = 0;
  // Other than 0, mma.sync multiplies, and weights this far apart share a register. Then `vector` and `column_teams`
  // are multiples of 8 and `lanes` of 4, and a thread has an even number of columns in all.
  int64_t pair_distance = 0;

  int threads() const;
  int64_t workgroups() const;
  int64_t vectors() const { return k / vector; }
  int64_t iterations() const;
  // The first iterations, whose weights are loaded before the wait. The others run in batches of as many.
  int64_t early_iterations() const;
  // The threads that add up the lanes' sums of one result.
  int64_t merge_team() const;
  int64_t shared_bytes() const;
};

// The weight at (column, k) is code * block_scale * column_scale. Either scale may be missing.
struct GemvMatrix {
  std::function<Value(const Index& column, const Index& k)> code;
  std::function<Value(const Index& column, const Index& k)> block_scale;  // The same throughout a vector.
  std::function<Value(const Index& column)> column_scale;
};

// The steps of the kernel, to be called in this order. It uses the first `shared_bytes` of shared memory.
class Gemv {
 public:
  using Input = std::function<Value(int64_t row, const Index& k)>;

  Gemv(KernelBuilder& k, const GemvConfig& config, std::vector<GemvMatrix> matrices);

  void issue_weight_loads();
  // Optional. A norm of the input can then wait for its reduction while its other operands arrive.
  void issue_input_loads(const Input& input);
  void multiply(const Input& input);

  // The result that this thread finishes. The column may lie beyond N.
  Index result_row() const;
  Index result_column() const;
  // Calls `finish` in that thread, with the sum for each matrix.
  void merge(const std::function<void(const Values& sums)>& finish);

 private:
  Index column(int64_t which) const;
  Values weights_of(const Index& first_iteration, int64_t iterations) const;
  Index first_k(const Index& iteration) const;
  Index staged_address(int64_t row, const Index& position) const;
  Index staged_k(const Index& pass) const;
  Input stage(const Input& input);
  Values dots_by_fma(const Input& input, const Index& first, const Values& initial) const;
  Values dots_by_mma(const Input& input, const Index& first) const;
  void accumulate(const Input& input, const Index& iteration, Values& sums) const;

  KernelBuilder& k_;
  GemvConfig config_;
  std::vector<GemvMatrix> matrices_;
  Index team_;
  Index lane_;
  Index result_;
};

// The threads of a workgroup read a row of `length` in runs of this many neighbours.
int64_t row_run(int64_t length);
// Up to this many passes over a row are unrolled.
constexpr int64_t kUnrolledRowPasses = 4;

}  // namespace litefuse::kernels

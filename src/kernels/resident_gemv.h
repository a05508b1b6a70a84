#pragma once

#include <cstdint>
#include <vector>

#include "kernels/access/source.h"
#include "tensor/packing.h"

// A GEMV whose matrix stays on the chip while one workgroup multiplies it by one vector after another, as the steps of
// a recurrent layer do. Each thread owns whole outputs. Along K the matrix is cut in three: the first part lives in
// registers, the second in shared memory, and the rest is streamed from global memory in every step.
namespace litefuse::kernels {

struct GemvLayout {
  static constexpr int64_t kGroup = 4;  // Elements of K that are read as one vector.

  int64_t n = 1;
  int64_t k = 1;
  int64_t register_groups = 0;
  int64_t shared_groups = 0;

  int64_t groups() const { return (k + kGroup - 1) / kGroup; }
  int64_t streamed_groups() const { return groups() - register_groups - shared_groups; }
  int64_t shared_bytes() const { return shared_groups * kGroup * n * 4; }
};

// The order, [K / 4, N, 4], in which neighbouring threads read neighbouring vectors of a matrix of [N, K].
Packing gemv_packing(const GemvLayout& layout);
Source read_gemv_packing(KernelBuilder& k, const ir::Memory& memory, const GemvLayout& layout);

class ResidentGemv {
 public:
  // Loads the resident parts of `matrix`, [N, K]. A barrier must follow.
  ResidentGemv(KernelBuilder& k, const GemvLayout& layout, Source matrix, const ir::Memory& shared);

  // `vector` is [1, K], and the sink takes [1, N].
  void multiply(const Source& vector, const Sink& sink) const;

  // The loop iterations of one thread in `multiply`.
  static int64_t iterations(const GemvLayout& layout, int64_t threads);

 private:
  Index output_in_pass(const Index& pass) const;
  void multiply_row(const Index& pass, const Source& vector, const Sink& sink) const;

  KernelBuilder& k_;
  GemvLayout layout_;
  Source matrix_;
  ir::Memory shared_;
  std::vector<Values> registers_;  // For each of the thread's outputs.
};

}  // namespace litefuse::kernels

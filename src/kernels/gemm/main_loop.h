#pragma once

#include <functional>
#include <vector>

#include "kernels/gemm/operand_tile.h"

// The main loop of GEMM and of flash attention. Operand tiles stream through a ring of pipeline stages in shared
// memory. The stream runs on from one of a workgroup's output tiles to the next, so the epilogue hides the wait.
//
// Either all threads load and multiply, with a barrier for each step; or a producer warpgroup loads and consumer
// warpgroups multiply, with a full and an empty mbarrier for each stage.
namespace litefuse::kernels {

// Registers for each thread, after the producer has given up some of its own. Zeros leave them as they are.
struct RegisterShares {
  int producer = 0;
  int consumer = 0;
};

// How far the loads run ahead of the MMAs, where all threads do both.
struct Overlap {
  int64_t lead = 0;  // Steps whose loads are under way.
  int64_t lag = 0;   // Steps whose wgmmas may still run when the next begins.
};

struct Pipeline {
  int64_t stages = 2;
  int64_t steps = 1;       // For each output tile.
  int64_t iterations = 1;  // Output tiles for each workgroup, at most.
  int consumers = 0;       // Threads. The producer's follow them.
  bool has_producer = false;
  int64_t batch = 1;          // Steps whose loads the producer issues at once, where those pass through registers.
  bool async_copies = false;  // Without them, loads wait in registers while the step before is multiplied.
  bool async_mma = false;     // A step's MMAs may still read their stage after they were issued.
  int cluster = 1;
  bool multicasts = false;  // The cluster's workgroups fill each other's stages.
  RegisterShares registers;
  int spare_registers = 0;  // For hoisting.

  Overlap overlap() const;
  int64_t mbarrier_bytes() const;
};

struct Step {
  Index iteration;
  Index k_tile;
  Index stage;
  Index mbarrier;  // Where the stage's bulk copies arrive.
};

// Brings one operand into a stage: by `copy` or else by `gather`.
struct TileLoader {
  std::function<void(const Step&)> copy;  // Run by one thread.
  int arrivals = 0;                       // That `copy` makes at the step's mbarrier.
  bool is_constant = false;               // `copy` may start before earlier kernels have ended.
  std::function<std::vector<TileWrite>(const Step&, const Threads&)> gather;
};

struct MainLoop {
  Pipeline pipeline;
  int64_t mbarriers = 0;  // Their offset in shared memory.
  std::vector<TileLoader> loaders;
  std::function<Value(const Index& iteration)> has_tile = [](const Index&) { return Value::boolean(true); };
  // With one tile for each workgroup, its last steps may be left out. It is the same for all threads, and true at
  // first.
  std::function<Value(const Index& k_tile)> has_step;
  std::function<void()> init_mbarriers = [] {};  // Any others, by the thread that initializes the loop's own.
  std::function<void()> await_inputs;

  // Run by the consumers. `compute_tile` calls `k_loop` once, between its prologue and its epilogue.
  std::function<void(const Index& iteration, const std::function<void()>& k_loop)> compute_tile;
  std::function<void(const Step&)> multiply;
  // With async_mma: returns when all but the last `pending` steps have done with their stages.
  std::function<void(int64_t pending)> await_steps;
};

// With a producer, only the consumers go on after this.
void run_main_loop(KernelBuilder& k, const MainLoop& loop);

}  // namespace litefuse::kernels

#include "ir/legalize/legalize.h"

#include "base/error.h"

namespace litefuse::ir {
namespace {

// The test that ends a loop counts as an iteration.
int64_t count_iterations(const std::vector<Instruction>& block) {
  int64_t iterations = 0;
  for (const Instruction& instruction : block) {
    const int64_t inner = count_iterations(instruction.body);
    iterations += instruction.op == Op::kLoop ? instruction.integer * (inner + 1) + 1 : inner;
  }
  return iterations;
}

}  // namespace

void legalize(Kernel& kernel, const Target& target) {
  const Arithmetic& arithmetic = target.arithmetic;
  if (!target.int64) split_int64(kernel);
  if (!arithmetic.rounded_halves || !arithmetic.rounded_texels) round_halves(kernel, arithmetic);
  // Without that promise, a driver may drop a NaN in one kernel although it kept it in the probe.
  const bool may_assume_finite =
      target.language == Language::kWgsl || (target.language == Language::kSpirv && !target.spirv.keeps_special_floats);
  if (!arithmetic.min_max_keep_nan || may_assume_finite) keep_nan(kernel);
  if (target.max_loop_iterations == 0) return;
  if (const int64_t iterations = count_iterations(kernel.body); iterations > target.max_loop_iterations) {
    fail("{} loops {} times in a thread, and {} stops after {}", kernel.name, iterations, target.name,
         target.max_loop_iterations);
  }
}

}  // namespace litefuse::ir

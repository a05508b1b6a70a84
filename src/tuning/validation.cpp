#include "tuning/validation.h"

#include <algorithm>

#include "runtime/exec/executable.h"
#include "tuning/stopwatch.h"

namespace litefuse {
namespace {

void compute(Runner& runner, const std::vector<Sample>& inputs, std::vector<Sample>& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) runner.write_input(i, inputs[i].bytes);
  runner.run();
  for (size_t i = 0; i < outputs.size(); ++i) runner.read_output(i, outputs[i].bytes);
}

double time_a_turn(Runner& runner) {
  constexpr double kTurnSeconds = 0.02;
  return median_us(kTurnSeconds, [&] { runner.run_on_device(); });
}

}  // namespace

Validation validate_tuning(Device& device, const Program& untuned, const Program& tuned,
                           const std::vector<Sample>& inputs, std::vector<Sample> outputs, double tolerance) {
  constexpr int kTurns = 4;  // They take turns, so that a change of clocks favours neither.
  Executable holder(device, untuned);
  compute(holder, inputs, outputs);
  Validation contest{.untuned_us = time_a_turn(holder)};
  try {
    Executable challenger(device, tuned);
    std::vector<Sample> actual = outputs;
    compute(challenger, inputs, actual);
    for (size_t i = 0; i < outputs.size(); ++i) {
      contest.error = std::max(contest.error, relative_error(actual[i], outputs[i]));
    }
    if (contest.error > tolerance) contest.problem = fmt::format("its outputs are off by {:.2g}", contest.error);
    contest.tuned_us = time_a_turn(challenger);
    for (int turn = 1; turn < kTurns; ++turn) {
      contest.untuned_us = std::min(contest.untuned_us, time_a_turn(holder));
      contest.tuned_us = std::min(contest.tuned_us, time_a_turn(challenger));
    }
  } catch (const RunError& error) {
    contest.problem = error.what();
  }
  return contest;
}

}  // namespace litefuse

#include "tuning/validation.h"

#include <algorithm>

#include "runtime/exec/executable.h"
#include "tuning/stopwatch.h"

namespace litefuse {
namespace {

void compute(Executable& executable, const std::vector<Sample>& inputs, std::vector<Sample>& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) executable.write_input(i, inputs[i].bytes);
  executable.run();
  for (size_t i = 0; i < outputs.size(); ++i) executable.read_output(i, outputs[i].bytes);
}

double median_run_us(Executable& executable) {
  constexpr double kSampleSeconds = 0.02;
  return median_us(kSampleSeconds, [&] { executable.run_on_device(); });
}

}  // namespace

Validation validate_tuning(Device& device, const Program& untuned, const Program& tuned,
                           const std::vector<Sample>& inputs, std::vector<Sample> outputs, double tolerance) {
  constexpr int kSamples = 4;  // The two programs alternate, so that a change of clocks favours neither.
  Executable untuned_run(device, untuned);
  compute(untuned_run, inputs, outputs);
  Validation validation{.untuned_us = median_run_us(untuned_run)};
  try {
    Executable tuned_run(device, tuned);
    std::vector<Sample> actual = outputs;
    compute(tuned_run, inputs, actual);
    for (size_t i = 0; i < outputs.size(); ++i) {
      validation.error = std::max(validation.error, relative_error(actual[i], outputs[i]));
    }
    if (validation.error > tolerance)
      validation.problem = fmt::format("its outputs are off by {:.2g}", validation.error);
    validation.tuned_us = median_run_us(tuned_run);
    for (int sample = 1; sample < kSamples; ++sample) {
      validation.untuned_us = std::min(validation.untuned_us, median_run_us(untuned_run));
      validation.tuned_us = std::min(validation.tuned_us, median_run_us(tuned_run));
    }
  } catch (const RunError& error) {
    validation.problem = error.what();
  }
  return validation;
}

}  // namespace litefuse

#pragma once

#include <memory>
#include <vector>

#include "runtime/control_flow/stepper.h"
#include "runtime/exec/runner.h"

namespace litefuse {

// Runs a stepper on the instance's state. With a batch, it runs the items one after another, through the host.
// `inputs` are those of one item. Its outputs are the stepper's results.
std::unique_ptr<Runner> make_step_runner(Instance& instance, std::unique_ptr<Stepper> stepper,
                                         const std::vector<lowering::Operand>& inputs);

}  // namespace litefuse

#pragma once

#include <memory>

#include "runtime/engine.h"

// Models whose results are plain to see. Their main subgraphs take and give one tensor of four floats.
namespace litefuse::test {

// x + 2 * ops, by a chain of that many additions.
std::shared_ptr<const ModelFile> chain_model(int ops = 3);
// The sum of all inputs so far, in a resource variable. Subgraph 1 is a signature that gives it times its own input.
std::shared_ptr<const ModelFile> total_model();
// The sum of all inputs so far, in variable tensor 1.
std::shared_ptr<const ModelFile> variable_tensor_model();
// Adds 2 for as long as the first element is below 10.
std::shared_ptr<const ModelFile> loop_model();

// Gives the first element of the output, for an input that is all `x`.
float run_on(Engine& engine, float x);

}  // namespace litefuse::test

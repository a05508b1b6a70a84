#pragma once

#include "kernels/access/source.h"
#include "target/target.h"
#include "tensor/operations.h"

namespace litefuse::kernels {

enum class Accuracy : uint8_t {
  kFloat,
  kHalfResult,      // The result only needs the accuracy and range of fp16.
  kHalfArithmetic,  // So do the inputs, and the device computes in fp16.
};

// `input_type` is that of the last input in the graph.
Value evaluate(Function function, const Values& inputs, ElementType input_type, ElementType output_type,
               Accuracy accuracy, const Arithmetic& arithmetic);

// Roughly how many instructions `evaluate` emits for the function.
int instruction_count(Function function);

}  // namespace litefuse::kernels

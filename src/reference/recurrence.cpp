#include <algorithm>
#include <vector>

#include "reference/kernels.h"
#include "reference/reference.h"
#include "tensor/elements.h"

namespace litefuse::reference {
namespace {

Bytes row_of(const Bytes& all, int64_t row, int64_t rows) {
  const size_t bytes = all.size() / rows;
  const std::span<const std::byte> part = all.as<std::byte>().subspan(row * bytes, bytes);
  return Bytes::of(std::vector(part.begin(), part.end()));
}

}  // namespace

Bytes compute(const op::Recurrence& op, const Call& call) {
  const Graph& cell = *op.cell;
  const int64_t batch = call.output[0];
  const int64_t steps = call.output[1];
  std::vector<float> result(element_count(call.output));
  for (int64_t row = 0; row < batch; ++row) {
    std::vector<Bytes> inputs(call.values.begin(), call.values.begin() + std::ssize(cell.inputs));
    for (size_t i = 1; i <= cell.outputs.size(); ++i) inputs[i] = row_of(call.values[i], row, batch);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t position = row * steps + (op.is_reversed ? steps - 1 - i : i);
      inputs[0] = row_of(call.values[0], position, batch * steps);
      const std::vector<Bytes> state = run(cell, inputs);
      float* next = &result[position * call.output[2]];
      for (size_t part = 0; part < state.size(); ++part) {
        inputs[part + 1] = state[part];
        const ElementType type = call.types[part + 1];
        if (is_float(type)) {
          next = std::ranges::copy(state[part].as<float>(), next).out;
        } else {
          for (const int64_t value : to_integers(type, state[part])) *next++ = static_cast<float>(value);
        }
      }
    }
  }
  return Bytes::of(std::move(result));
}

}  // namespace litefuse::reference

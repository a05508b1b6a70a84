#pragma once

#include <span>
#include <vector>

#include "litert/model/model.h"
#include "tensor/bytes.h"

// The ops that run on the host: those that are sequential, such as non-max suppression and hashing, and those whose
// result's size depends on data, such as WHERE and UNIQUE.
namespace litefuse {

// Dense and row-major.
struct HostTensor {
  ElementType type = ElementType::kF32;
  Shape shape;
  Bytes bytes;
};

namespace host {

struct Call {
  const model::Subgraph& subgraph;
  const model::Op& op;
  std::span<const HostTensor> inputs;  // Quantized ones as they are stored.
};

// For an op whose structure is kHost. Throws an InputError for inputs or options that do not fit.
std::vector<HostTensor> run(const Call& call);

// Whether the shapes of its results follow from those of its inputs, and from the file's constants.
bool has_fixed_shapes(const model::Subgraph& subgraph, const model::Op& op);

std::vector<HostTensor> detect(const Call& call);
std::vector<HostTensor> suppress(const Call& call);
std::vector<HostTensor> lsh_projection(const Call& call);

// Checks an input's type and rank.
const HostTensor& input(const Call& call, size_t index, ElementType type, size_t rank);

}  // namespace host
}  // namespace litefuse

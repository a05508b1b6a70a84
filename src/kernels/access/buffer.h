#pragma once

#include "kernels/access/source.h"
#include "tensor/index_maps.h"

namespace litefuse::kernels {

// A dense tensor in global memory, alone or as part of concatenations.
struct Buffer {
  ir::Memory memory;
  Shape shape;
  std::vector<Embedding> embeddings;  // Innermost first.
};

Source read_buffer(KernelBuilder& k, const Buffer& buffer);

// Stores the elements that lie inside the tensor and that `owns` accepts.
Sink write_buffer(KernelBuilder& k, const Buffer& buffer, std::function<Value(const Coords&)> owns);

}  // namespace litefuse::kernels

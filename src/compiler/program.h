#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/variant.h"
#include "graph/graph.h"
#include "ir/kernel.h"
#include "tensor/bytes.h"
#include "tensor/image_layout.h"
#include "tensor/index_maps.h"

namespace litefuse {

enum class MemoryKind : uint8_t { kConstant, kArena, kInput, kOutput };

// One block of device memory. Inputs and outputs are dense, in the model's own types. No kernel writes an input,
// unless it is aliased: then the output has the same allocation, of kind kInput.
struct Allocation {
  MemoryKind kind = MemoryKind::kArena;
  int64_t bytes = 0;                 // A positive multiple of 16, so it may exceed the tensor's size.
  Bytes contents;                    // For constants. Deferred ones are shared through the WeightStore.
  std::optional<ImageFormat> image;  // Only constants and arenas may be images. An argument is then the whole image.
};

struct Argument {
  int allocation = 0;
  int64_t offset = 0;  // In bytes; a multiple of 256.
  int64_t bytes = 0;
};

// A tensor that a dispatch stores, so that it can be read back: densely, within concatenations, or as an image.
struct KernelResult {
  int file_index = -1;
  size_t argument = 0;
  Shape shape;
  ElementType element = ElementType::kF32;
  std::vector<Embedding> embeddings;
  std::optional<ImageLayout> image;
};

struct Dispatch {
  int kernel = 0;
  std::vector<Argument> arguments;  // One for each of the kernel's parameters.
  // Earlier dispatches that must end first, less those that others imply. Running in list order is always right.
  std::vector<int> after;

  // For `inspect`, `profile` and `check`.
  std::vector<Origin> ops;
  std::vector<Variant> variants;
  std::string variant;  // The schedule, in words.
  double flops = 0;
  double bytes_moved = 0;
  double predicted_us = 0;
  std::vector<KernelResult> results;
};

// A compiled graph as plain data.
struct Program {
  std::vector<Allocation> allocations;
  std::vector<int> inputs;  // An allocation of its own for each of the graph's inputs, and likewise outputs.
  std::vector<int> outputs;
  std::vector<ir::Kernel> kernels;  // Dispatches that do equal work share one.
  std::vector<Dispatch> dispatches;
  // How many intermediate tensors have each Storage. Those that do not fit the chosen one are buffers.
  std::array<int, kStorageNames.size()> storage_counts = {};
  int64_t arena_bytes = 0;
  int64_t peak_live_bytes = 0;  // The least that any arena could be, with dispatches in list order.
};

}  // namespace litefuse

#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "compiler/compile.h"
#include "compiler/memory/ranges.h"
#include "graph/graph.h"
#include "tensor/image_layout.h"
#include "tensor/index_maps.h"

namespace litefuse::compiler {

// With the constants, this many buffers fit in every API's arguments.
constexpr int kMaxBuffers = 24;
// Each part of a concatenation is read for every element. A view with more reads is materialized, so kernels stay
// small.
constexpr int kMaxReadsInAView = 8;
// A matmul of large weights with at most so many rows is a GEMV.
constexpr int64_t kMaxGemvRows = 8;

// Where a tensor is whenever it is in global memory: densely within the block of its `root`, or in an image of its own.
struct StorageLocation {
  TensorId root = -1;
  std::vector<Embedding> embeddings;
  ElementType element = ElementType::kF32;
  std::optional<ImageLayout> image;
  // A large constant, which has a buffer of its own in a layout that no tile decides. Programs share it.
  bool is_shared = false;
  // The result of an UpdateSlice, whose buffer already holds the tensor that it updates.
  bool in_place = false;
};

struct Layout {
  bool stores_fp16 = false;
  bool computes_fp16 = false;
  int max_bindings = 0;  // What one kernel can surely bind: inputs, outputs and its block of constants.
  int max_outputs = 0;
  std::vector<int> producers;  // For each tensor an op, or -1.
  // For each op: whether a kernel must compute it. The others are views, and placed concatenations.
  std::vector<bool> computed;
  // For each op: a concatenation that its inputs' producers write directly.
  std::vector<bool> placed;
  std::vector<int> reads;       // For each tensor: how many buffers it takes to read it, through any views.
  std::set<TensorId> isolated;  // Copies that must not fuse.
  std::vector<StorageLocation> locations;
  std::vector<Range> ranges;
  std::map<TensorId, TensorId> aliases;  // From the root of an output to the input whose buffer it has.
  std::vector<TensorId> input_copies;    // Of aliased inputs. They come before all else.
  std::vector<TensorId> output_roots;    // The block of each of the graph's outputs; -1 if it is empty.
};

// Adds a copy for each output that has no tensor of its own.
Layout plan_layout(Graph& graph, const Target& target, const CompileOptions& options);

}  // namespace litefuse::compiler

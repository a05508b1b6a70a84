#pragma once

#include <memory>
#include <span>

#include "backends/cuda/graph_builder.h"
#include "device/device.h"

namespace litefuse::cuda {

// One CUDA graph, with as much of `overlap` as the driver takes. With a copy kernel, transfers that come back run after
// run become part of the graph.
std::unique_ptr<Recording> record_graph(Stream& stream, std::span<const Launch> launches, Overlap overlap,
                                        const Module* copy_kernel);

}  // namespace litefuse::cuda

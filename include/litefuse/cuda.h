#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "litefuse/litefuse.h"

// Exchanges memory with other CUDA libraries in the process. Streams are the driver's handles, and the context is the
// GPU's primary one. Each function throws std::invalid_argument on another back end.
namespace litefuse::cuda_interop {

// The GPU's number, as those libraries count.
int ordinal(const DeviceContext& context);
// The stream that the context's work goes into.
uintptr_t stream(const DeviceContext& context);
// Of a buffer of the kind kDevice. Work on it must be ordered against `stream`.
void* address(const TensorBuffer& buffer);

// Runs a session that has no bound buffers on dense device memory, with a null pointer for each input that `set_input`
// has set. It gives new memory for each output, which may outlive the session.
// With a stream, all is queued there. Without, it runs in the context's own, and the outputs are ready at the return.
std::vector<std::shared_ptr<void>> run(Session& session, std::span<const void* const> inputs,
                                       std::optional<uintptr_t> stream);

}  // namespace litefuse::cuda_interop

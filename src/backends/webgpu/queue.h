#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/webgpu/calls.h"

namespace litefuse::webgpu {

// A buffer that the host can map, with the last copy into it.
struct Download {
  Owned<WGPUBuffer> buffer;
  uint64_t bytes = 0;
  std::shared_ptr<Request> mapping;  // Set once the copy is submitted.
};

// One session's use of a device's queue. Downloads wait here, so that all of a run's share one submission.
class Queue {
 public:
  explicit Queue(const Context& context) : context_(context) {}

  const Context& context() const { return context_; }
  // Grows with each call that may change a buffer.
  uint64_t version() const { return version_; }

  void write(WGPUBuffer buffer, uint64_t offset, const void* data, size_t bytes);
  void copy(WGPUBuffer source, WGPUBuffer destination, uint64_t bytes);
  void submit(Owned<WGPUCommandBuffer> commands);
  void download(WGPUBuffer source, uint64_t offset, const std::shared_ptr<Download>& destination);
  void flush();
  void wait();

 private:
  void send(WGPUCommandBuffer commands);

  const Context& context_;
  uint64_t version_ = 0;
  Owned<WGPUCommandEncoder> copies_;  // Of `downloads_`.
  std::vector<std::shared_ptr<Download>> downloads_;
  uint64_t unsent_bytes_ = 0;  // Of writes, which the library holds back until a submission.
  bool is_busy_ = false;
  std::shared_ptr<Request> last_mapping_;  // If nothing was queued after it.
};

}  // namespace litefuse::webgpu

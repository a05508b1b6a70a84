#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/program.h"
#include "device/device.h"

namespace litefuse {

struct ExecutableOptions {
  // For tests: each run begins with the arena and the outputs full of 0xFF bytes, which are NaN in fp16 and in fp32.
  bool poison = false;
  // It has no inputs and outputs of its own, and runs only by what `record` gives.
  bool external_io = false;
};

// A program that is loaded on a device, which must outlive it. Running allocates nothing.
class Executable {
 public:
  // The program must have been compiled for `device.target()`. Inputs begin as zeros.
  Executable(Device& device, const Program& program, const ExecutableOptions& options = {});

  void write_input(size_t index, std::span<const std::byte> bytes);
  // Both wait for the end. The first also has the outputs ready for the host.
  void run();
  void run_on_device();
  void read_output(size_t index, std::span<std::byte> bytes);
  std::string description() const { return recording_->description(); }

  // For these buffers as its inputs and then its outputs. They and the executable must outlive the recording.
  std::unique_ptr<Recording> record(std::span<const std::shared_ptr<Buffer>> buffers);

  // One for each of the program's dispatches, so that any part of them can be recorded and timed.
  const std::vector<Launch>& launches() const { return launches_; }

 private:
  struct Block {
    MemoryKind kind;
    size_t bytes;
    std::shared_ptr<Buffer> buffer;  // Other programs may have the same weights.
  };

  struct ExternalUse {
    size_t launch;
    size_t binding;
    size_t buffer;  // Among those that `record` takes.
  };

  Buffer& buffer_for(int allocation, size_t bytes);
  void submit();

  Device& device_;
  ExecutableOptions options_;
  std::vector<Block> blocks_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<std::unique_ptr<LoadedKernel>> kernels_;
  std::vector<Launch> launches_;
  std::vector<ExternalUse> external_uses_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace litefuse

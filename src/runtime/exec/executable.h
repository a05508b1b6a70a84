#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "compiler/program.h"
#include "device/device.h"
#include "runtime/exec/runner.h"

namespace litefuse {

struct ExecutableOptions {
  // For tests: each run begins with the arena and the outputs full of 0xFF bytes, which are NaN in half and in float.
  bool poison = false;
  // It has no inputs and outputs of its own, and runs only by what `record` gives.
  bool external_io = false;
};

// A program that is loaded on a device, which must outlive it. Running allocates nothing.
class Executable final : public Runner {
 public:
  // The program must have been compiled for `device.target()`. Inputs begin as zeros.
  Executable(Device& device, const Program& program, const ExecutableOptions& options = {});

  void write_input(size_t index, std::span<const std::byte> bytes) override;
  void read_input(size_t index, std::span<std::byte> bytes) override;
  void run() override;
  void run_on_device() override;
  void read_output(size_t index, std::span<std::byte> bytes) override;
  void start() override { submit(); }
  Buffer* input_buffer(size_t index) override { return &buffer_for(inputs_.at(index), 0); }
  Buffer* output_buffer(size_t index) override { return &buffer_for(outputs_.at(index), 0); }
  std::string description() const override { return recording_->description(); }

  // For these buffers as its inputs and then its outputs. They and the executable must outlive the recording.
  std::unique_ptr<Recording> record(std::span<const std::shared_ptr<Buffer>> ports);

  // One for each of the program's dispatches, so that any part of them can be recorded and timed.
  const std::vector<Launch>& launches() const { return launches_; }

 private:
  struct Block {
    MemoryKind kind;
    size_t bytes;
    std::shared_ptr<Buffer> buffer;  // Other programs may have the same weights.
  };

  struct PortUse {
    size_t launch;
    size_t binding;
    size_t port;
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
  std::vector<PortUse> lent_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace litefuse

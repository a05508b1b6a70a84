#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "graph/graph.h"

namespace litefuse {

class Buffer;

// A graph that is ready to run. Inputs begin as zeros, and keep their values until they are written again.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual void write_input(size_t index, std::span<const std::byte> bytes) = 0;
  virtual void read_input(size_t index, std::span<std::byte> bytes) = 0;
  // Runs to the end, and has the outputs ready for the host.
  virtual void run() = 0;
  // Runs to the end, and leaves the outputs on the device.
  virtual void run_on_device() = 0;
  virtual void read_output(size_t index, std::span<std::byte> bytes) = 0;
  // As run_on_device, but may return once the run is queued.
  virtual void start() { run_on_device(); }
  // Where a tensor lies on the device, dense and from the first byte on. Null if the host holds it.
  virtual Buffer* input_buffer(size_t /*index*/) { return nullptr; }
  virtual Buffer* output_buffer(size_t /*index*/) { return nullptr; }
  // Of the last run, if runs can differ in it.
  virtual const Shape* output_shape(size_t /*index*/) const { return nullptr; }
  // For people: how it runs.
  virtual std::string description() const = 0;
};

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/control_flow/value.h"

namespace litefuse {

// The outputs by which kernels report an index out of range or a division by zero. Reading them waits for the device,
// so they are collected until the host has to wait anyway.
class FaultFlags {
 public:
  struct Flag {
    std::string message;
    Value words;  // Of int32; all are zero if there was no fault.
  };

  void add(Flag flag);
  void clear() { flags_.clear(); }
  // Throws a RunError with the message of the first flag that is set. It allocates nothing.
  void check();

 private:
  std::vector<Flag> flags_;
  std::vector<int32_t> words_;
};

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <optional>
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
    // Set if it includes the `latest` with this message and index, whose place it then takes.
    std::optional<size_t> index;
  };

  void add(Flag flag);
  // The flag's word, or a zero if none was added.
  const Value& latest(const std::string& message, size_t index) const;
  void clear() { flags_.clear(); }
  // Throws a RunError with the message of the first flag that is set. It allocates nothing.
  void check();

 private:
  std::vector<Flag> flags_;
  std::vector<int32_t> words_;
  Value zero_ = host_value({ElementType::kI32, {1, 1}, zero_bytes(sizeof(int32_t))});
};

}  // namespace litefuse

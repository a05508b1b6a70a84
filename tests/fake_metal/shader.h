#pragma once

#include <string>
#include <vector>

#include "emulator/host_compiler.h"

namespace litefuse::fake_metal {

// A buffer or a texture that a kernel takes.
struct Slot {
  bool is_texture = false;
  size_t index = 0;
  std::string type;  // As declared, as in "texture2d<half, access::read>" or "constant uchar*".
};

struct Shader {
  std::string name;
  std::vector<Slot> slots;  // In the order of the emulator's parameters.
  bool takes_shared_memory = false;
  uint64_t max_threads = 1024;
  emulator::HostLibrary library;
};

// Of a source with one kernel. Throws a RunError with the compiler's message.
Shader compile_shader(const std::string& source);

}  // namespace litefuse::fake_metal

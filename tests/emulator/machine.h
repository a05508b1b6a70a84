#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "emulator/faults.h"
#include "emulator/services.h"
#include "ir/kernel.h"
#include "target/target.h"

namespace litefuse::emulator {

constexpr std::byte kPoison{0xFF};  // NaN in half and in float.

struct Memory {
  std::vector<std::byte> bytes;
  bool written_by_kernel = false;
  bool read_as_constant = false;
};

// The part of a Memory that one parameter may touch.
struct Window {
  Memory* memory = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
  std::array<int64_t, 3> extent = {};  // Of a texture, whose texels fill the window.
};

struct Grid {
  std::string name;
  EntryPoint entry = nullptr;
  int64_t workgroups = 1;
  int threads = 1;
  int64_t shared_bytes = 0;
  std::vector<Window> parameters;
  int cluster = 1;
  std::vector<ir::TensorMap> tensor_maps;
};

// Runs grids with a fiber for each thread. Groups, warps and lanes take their turns in shuffled order, and each goes
// as far as it can, so that a missing barrier gives a wrong number.
class Machine {
 public:
  explicit Machine(const Target& target, MmaSums sums = MmaSums::kFloat);
  ~Machine();

  // Throws a RunError, with the line of the kernel's text, if a thread breaks a rule of the device.
  void run(const Grid& grid);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace litefuse::emulator

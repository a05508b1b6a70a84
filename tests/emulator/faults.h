#pragma once

#include <cstdint>

namespace litefuse::emulator {

enum class MmaSums : uint8_t {
  kFloat,
  kHalf,            // Each instruction's own sum is kept in fp16, as Mesa emulates it on Intel's integrated GPUs.
  kOnesComplement,  // As on RDNA3: -1 + 3 * 8 + 8 * 4 is 55.0000038.
};

// How an emulated device departs from a good one. A limit of 0 is none.
struct Faults {
  const char* name = "";
  MmaSums sums = MmaSums::kFloat;
  bool divides_by_reciprocal = false;
  bool splits_fma = false;
  bool truncates_texels = false;
  bool drops_nan = false;
  bool lacks_int64 = false;
  int max_buffers = 0;
  int max_written_images = 0;
  int max_threads = 0;  // It reports more, and refuses such kernels only once they are compiled.
};

}  // namespace litefuse::emulator
